package run

import (
	"errors"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/text"
)

// shownUntimed is how many of the functions that cannot be timed are named.
const shownUntimed = 20

// placeEach does what it can at each site. If the options follow calls, it counts those that it cannot time safely.
// Refused says why for each site that was named exactly and cannot be probed at all.
func placeEach(sites []target.Site, options place.Options) (placement *place.Placement, refused []error, err error) {
	wantsTimes := options.Follow
	options.Follow = false
	counter := place.NewPlacer(options)
	options.Follow = true
	timer := place.NewPlacer(options)

	placement = &place.Placement{}
	var untimed diag.List
	for i := range sites {
		site := &sites[i]
		var probes []place.Probe
		var whyUntimed, err error
		switch {
		case !wantsTimes || site.Return:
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
			placement.Skipped = append(placement.Skipped, place.Skip{Site: site, Why: err})
			continue
		case err != nil:
			refused = append(refused, cannotProbe(site, err))
			continue
		case whyUntimed != nil:
			untimed = append(untimed, diag.Notef("Counting %s without timing it: %w.", place.Describe(site), whyUntimed))
		}
		placement.Probes = append(placement.Probes, probes...)
		if len(placement.Probes) > place.MaxProbes {
			tooMany := fmt.Errorf("%s need more than the limit of %d probes", text.Count(len(sites), "site"), place.MaxProbes)
			return nil, nil, diag.Hintf(tooMany, "narrow the pattern")
		}
	}
	if more := len(untimed) - shownUntimed; more > 0 {
		untimed = append(untimed[:shownUntimed], diag.Notef("Counting %d more without timing them.", more))
	}
	placement.MarkShort()
	placement.Probes = timer.FollowTailCalls(placement.Probes)
	placement.Notes = slices.Concat(timer.Notes, counter.Notes, untimed)
	switch {
	case len(placement.Probes) > 0:
		return placement, refused, nil
	case len(refused) > 0:
		return nil, nil, refused[0]
	}
	return nil, nil, cannotProbe(placement.Skipped[0].Site, placement.Skipped[0].Why)
}

func cannotProbe(site *target.Site, why error) error {
	return fmt.Errorf("cannot probe %s: %w", place.Describe(site), why)
}
