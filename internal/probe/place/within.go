package place

import (
	"errors"

	"github.com/uprobe/uprobe/internal/model"
)

// checkWithin refuses a run in which no hit could be seen to be inside the enclosing sites.
func (p *Placement) checkWithin(opts Options) error {
	if !opts.Within {
		return nil
	}
	// Both are by whether the code has a goroutine.
	enclosing, traced := map[bool]bool{}, map[bool]bool{}
	for i := range p.Probes {
		switch probe := &p.Probes[i]; {
		case probe.Role != model.RoleEntry && probe.Role != model.RoleHit && probe.Role != model.RoleReturn:
		case probe.Site.Hidden:
			enclosing[probe.Goroutine] = true
		default:
			traced[probe.Goroutine] = true
			if probe.Site.Within && probe.Role == model.RoleEntry {
				enclosing[probe.Goroutine] = true
			}
		}
	}
	meet := enclosing[true] && traced[true] || enclosing[false] && traced[false]
	switch {
	case len(traced) == 0:
		return errors.New("none of the sites can be probed")
	case !enclosing[true] && !enclosing[false]:
		return errors.New("nothing that --within names can be followed to its end")
	case !meet:
		return errors.New("--within cannot join Go code with other code, as only Go code tells which goroutine runs it")
	}
	return nil
}
