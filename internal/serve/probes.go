package serve

import (
	"errors"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/text"
)

// shownNotes is how many skipped or untimed functions are named.
const shownNotes = 20

// placement is the probes for one version of a binary.
type placement struct {
	place.Placement
	// refused says why for each site that was named exactly and cannot be probed.
	refused []error
}

// placeSites times what can be timed safely, and counts the rest. No value is ever asked for.
func placeSites(sites []target.Site, cfg *Config) (*placement, error) {
	options := place.Options{Method: cfg.Method, Unchecked: cfg.Unchecked, Cheap: true, Decoded: true, Host: host.This()}
	counter := place.NewPlacer(options)
	options.Follow = true
	timer := place.NewPlacer(options)
	p := &placement{}
	var untimed diag.List
	for i := range sites {
		site := &sites[i]
		var probes []place.Probe
		var whyUntimed, err error
		switch {
		case cfg.CountOnly || site.Return:
		case site.Kind == target.Entry:
			probes, whyUntimed = timer.Site(site)
		case site.Kind == target.Inlined:
			whyUntimed = errors.New("an inlined copy has no return")
		}
		if len(probes) == 0 || whyUntimed != nil {
			probes, err = counter.Site(site)
		}
		switch {
		case err != nil && site.Optional:
			p.Skipped = append(p.Skipped, place.Skip{Site: site, Why: err})
			continue
		case err != nil:
			p.refused = append(p.refused, fmt.Errorf("cannot probe %s: %w", place.Describe(site), err))
			continue
		case whyUntimed != nil:
			untimed = append(untimed, diag.Notef("Counting %s without timing it: %v.", place.Describe(site), whyUntimed))
		}
		if p.Probes = append(p.Probes, probes...); len(p.Probes) > place.MaxProbes {
			return nil, fmt.Errorf("%s need more than the limit of %d probes; narrow the pattern", text.Count(len(sites), "site"), place.MaxProbes)
		}
	}
	if more := len(untimed) - shownNotes; more > 0 {
		untimed = append(untimed[:shownNotes], diag.Notef("Counting %d more without timing them.", more))
	}
	p.Probes = timer.FollowTailCalls(p.Probes)
	p.Notes = slices.Concat(timer.Notes, counter.Notes, untimed)
	switch {
	case len(p.Probes) > 0:
		return p, nil
	case len(p.refused) > 0:
		return nil, p.refused[0]
	}
	return nil, fmt.Errorf("cannot probe %s: %w", place.Describe(p.Skipped[0].Site), p.Skipped[0].Why)
}
