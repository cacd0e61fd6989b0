package decode

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model"
)

// body is a function whose exits are probed.
type body struct {
	file  int
	start uint64
}

// followedBodies returns the functions that a call can be followed through.
func followedBodies(probes []model.Probe) map[body]bool {
	bodies := map[body]bool{}
	for i := range probes {
		probe := &probes[i]
		// A function that never returns has an entry and no exits.
		if probe.Role == model.RoleJump || probe.Role == model.RoleRet || probe.Result != 0 {
			bodies[body{probe.File, probe.Body}] = true
		}
	}
	return bodies
}

// Landing works out where the thread goes from a [model.RoleJump] probe. It is for use while a [Handler] has the hit.
func (d *Decoder) Landing(hit *model.Hit) model.Landing {
	probe := hit.Probe
	at, jump := &d.layout.probes[hit.ProbeID], probe.Jump
	loadBias := hit.Body - probe.Body
	switch {
	case jump.To != 0:
		return model.Landing{Followed: d.bodies[body{probe.File, jump.To}], Body: jump.To + loadBias, AtEntry: !jump.Middle}
	case jump.Field == "":
		return model.Landing{}
	}
	target := d.layout.read(hit.Slots.Data, &at.jumpTarget) & at.addressMask
	if jump.Unbound != 0 && target == jump.Unbound+loadBias {
		return model.Landing{Followed: true, AtEntry: true}
	}
	followed := d.bodies[body{probe.File, target - loadBias}] || slices.Contains(jump.Abroad, target%model.PageSize)
	return model.Landing{Followed: followed, Body: target, AtEntry: true}
}

// resultPlace is a function's result probe together with the probe at which one of its calls returned.
type resultPlace struct{ result, probe int }

// maxResultPlaces bounds the cache of their layouts, which has a place for every pair that a run meets.
const maxResultPlaces = 1 << 16

// ReadAs turns a hit at a [model.RoleRet] or [model.RoleJump] probe into the end of one call, by that call's result probe.
// A chain of tail calls ends at one instruction, so the same hit may be read several times.
// It is for use while a [Handler] has the hit.
func (d *Decoder) ReadAs(hit *model.Hit, result int) {
	probe := &d.table.Probes[result]
	hit.Probe, hit.ProbeID, hit.Slots.At = probe, result, d.resultReads(result)
	hit.Slots.Memory = probe.Memory
	if d.captures != nil {
		d.captures.join(hit, d.probe)
	}
	d.applyFilter(hit)
}

// resultReads finds the reads of a result probe in the current record. One that the probe does not make is at -1.
func (d *Decoder) resultReads(result int) []int {
	place := resultPlace{result, d.probe}
	if reads, known := d.resultLayouts[place]; known {
		return reads
	}
	current := &d.table.Probes[d.probe]
	var reads []int
	for _, number := range d.table.Probes[result].SharedReads {
		offset := -1
		if i := slices.Index(current.SharedReads, number); i >= 0 {
			offset = d.layout.probes[d.probe].reads[i]
		}
		reads = append(reads, offset)
	}
	if len(d.resultLayouts) == maxResultPlaces {
		clear(d.resultLayouts)
	}
	d.resultLayouts[place] = reads
	return reads
}
