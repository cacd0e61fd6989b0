package pipeline

import (
	"errors"

	"github.com/uprobe/uprobe/internal/analyze/decode"
	"github.com/uprobe/uprobe/internal/model"
)

// surroundingsStage gives each hit its cgroup, and the names of the addresses among its values.
type surroundingsStage struct {
	// Handler is the next stage.
	decode.Handler
	all     *stages
	names   model.Surroundings
	cgroups bool
	// addresses has those of each probe, or is nil if their names are not needed.
	addresses [][]int
	// setting is that of the current hit.
	setting model.Setting
}

// addSurroundings puts that stage first after the decoder, if the output needs it.
func (s *stages) addSurroundings(table *model.Table, names model.Names, needs model.Needs) error {
	surroundings, known := names.(model.Surroundings)
	switch {
	case !known && needs.Cgroups:
		return errors.New("these events have no cgroups; those of `uprobe record` do")
	case !known, !needs.Cgroups && !needs.Globals:
		return nil
	}
	stage := &surroundingsStage{Handler: s.afterDecoder, all: s, names: surroundings, cgroups: needs.Cgroups}
	if needs.Globals {
		for i := range table.Probes {
			stage.addresses = append(stage.addresses, table.Probes[i].AddressValues())
		}
	}
	s.afterDecoder = stage
	return nil
}

func (s *surroundingsStage) Hit(hit *model.Hit) error {
	s.setting = model.Setting{Globals: s.setting.Globals[:0]}
	hit.Setting = &s.setting
	if hit.Rejected {
		return s.Handler.Hit(hit)
	}
	if s.cgroups {
		s.setting.Cgroup = s.names.Cgroup(hit.RawTid, hit.Time, s.all.record.Cgroup)
	}
	if s.addresses != nil {
		s.nameGlobals(hit)
	}
	return s.Handler.Hit(hit)
}

func (s *surroundingsStage) nameGlobals(hit *model.Hit) {
	for _, index := range s.addresses[hit.ProbeID] {
		address, read := hit.Probe.Values[index].Number(&hit.Slots)
		if !read || address < model.PageSize {
			continue
		}
		if name := s.names.Global(hit.RawTid, hit.Time, address); name != "" {
			s.setting.Globals = append(s.setting.Globals, model.Global{Address: address, Name: name})
		}
	}
}
