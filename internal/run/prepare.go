package run

import (
	"slices"

	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/attach/route"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// Notes are what the user should know of how the sites were found and placed. They hold even if that failed.
type Notes struct {
	Found, Placed diag.List
	// Skipped are the sites that a pattern matched and that cannot be probed.
	Skipped []place.Skip
}

// Skips returns a note for each of the first limit skipped sites, and one for the rest.
func (n Notes) Skips(limit int) diag.List {
	return (&place.Placement{Skipped: n.Skipped}).SkipNotes(limit)
}

// UserError says that the scope's user is unknown.
type UserError struct{ error }

func (e UserError) Unwrap() error { return e.error }

// Prepare works out a run from files and from the facts that it is handed. The caller closes the plan.
func Prepare(spec Spec, facts host.Facts) (*Plan, Notes, error) {
	plan, err := newPlan(spec, facts)
	if err != nil {
		return nil, Notes{}, err
	}
	if err := plan.addNeededValues(); err != nil {
		return nil, Notes{}, err
	}
	placed, notes, err := Place(plan.spec, facts)
	if err != nil {
		return nil, notes, err
	}
	plan.sites, plan.missing = placed.Sites, placed.Missing
	if err := plan.complete(placed.Probes); err != nil {
		plan.Close()
		return nil, notes, err
	}
	return plan, notes, nil
}

// PrepareProbes is [Prepare] for probes that the caller has placed itself, and whose files it keeps open.
func PrepareProbes(spec Spec, probes []place.Probe, facts host.Facts) (*Plan, error) {
	plan, err := newPlan(spec, facts)
	if err != nil {
		return nil, err
	}
	return plan, plan.complete(probes)
}

func newPlan(spec Spec, facts host.Facts) (*Plan, error) {
	resolve := ResolveScope
	if spec.Needs.Heap {
		resolve = resolveHeapScope
	}
	scope, err := resolve(spec.Scope, facts)
	if err != nil {
		return nil, err
	}
	spec.Scope = scope
	plan := &Plan{spec: spec, facts: facts, packing: spec.packOptions(facts)}
	plan.packing.Heap = spec.Needs.Heap
	if !spec.Scope.HasCommand() || spec.Scope.KeepUser {
		return plan, nil
	}
	user, err := launch.ChooseUser(spec.Scope.User)
	if err != nil {
		return nil, UserError{err}
	}
	plan.user = user
	return plan, nil
}

// addNeededValues adds the values that the output groups by or adds up to those that are read.
func (p *Plan) addNeededValues() error {
	// The lists are still the caller's, so appending must copy them.
	values := &p.spec.Values
	values.Args, values.OfResults = slices.Clip(values.Args), slices.Clip(values.OfResults)
	p.valueNames = map[string]string{}
	for _, needed := range p.spec.Needs.Values {
		name, isResult, err := values.AddKey(needed.Flag, needed.Text)
		if err != nil {
			return err
		}
		p.valueNames[needed.Text] = name
		if isResult {
			p.spec.Follow = max(p.spec.Follow, FollowFunctions)
		}
	}
	return nil
}

// complete lays the probes out as events, and chooses the route.
func (p *Plan) complete(probes []place.Probe) (err error) {
	if probes, err = p.withGoScheduler(probes); err != nil {
		return err
	}
	name := owner.NewName()
	if p.spec.KernelText {
		name = scriptName(name)
	}
	if p.layout, err = p.pack(probes, name, p.packing); err != nil {
		return err
	}
	if err := p.spec.checkTimed(&p.layout.Table); err != nil {
		return err
	}
	if !p.spec.KernelText { // only an instance has text
		p.route = route.Choose(route.Request{
			Scope: p.spec.Scope, User: p.user, Files: p.layout.Files(), Host: p.facts,
			Samples: p.sampling().StackBytes > 0 || p.needsLocalIDs(), Cgroups: p.spec.Needs.ExactCgroups,
		})
	}
	return p.checkStates()
}

// Placed is a spec's sites and their probes.
type Placed struct {
	// Sites holds the files open, and is the caller's to close.
	Sites  *target.Set
	Probes []place.Probe
	// Missing says why for each site of [Spec.Binary] that was named exactly and has no probe.
	Missing []error
}

// Place is the first half of [Prepare]. It is all that probes which outlive a run need.
func Place(spec Spec, facts host.Facts) (Placed, Notes, error) {
	if spec.Needs.Heap {
		return placeAllocators(spec, facts)
	}
	sites, missing, err := Find(spec, facts)
	if err != nil {
		return Placed{}, Notes{}, err
	}
	if err := addCallees(sites, spec, facts); err != nil {
		sites.Close()
		return Placed{}, Notes{}, err
	}
	notes := Notes{Found: sites.Notes}
	options := spec.PlaceOptions(facts)
	if spec.Binary == nil {
		options.Follow = options.Follow || spec.Values.Ret != "" || len(spec.Values.After) > 0 || spec.Values.FiltersResults()
		options.Linker = sites.Linker(spec.TargetOptions(facts))
	}
	placement, refused, err := placeSites(sites, options, spec.Binary != nil)
	if err != nil {
		sites.Close()
		return Placed{}, notes, err
	}
	notes.Placed, notes.Skipped = placement.Notes, placement.Skipped
	return Placed{Sites: sites, Probes: placement.Probes, Missing: append(missing, refused...)}, notes, nil
}

// placeSites places all the sites, or with each as many as it can, and joins those that belong together.
func placeSites(sites *target.Set, options place.Options, each bool) (placement *place.Placement, refused []error, err error) {
	if err := place.CheckSpans(sites.Sites, options); err != nil {
		return nil, nil, err
	}
	if options.Follow {
		sites.ShareWithin()
	}
	if each {
		placement, refused, err = placeEach(sites.Sites, options)
	} else {
		placement, err = place.Place(sites.Sites, options)
	}
	if err != nil {
		return nil, nil, err
	}
	return placement, refused, placement.JoinSpans(sites.Sites, options)
}

// Find turns a spec's names into sites, which the caller closes. Only [Spec.Binary] can have missing ones.
func Find(spec Spec, facts host.Facts) (sites *target.Set, missing []error, err error) {
	for _, pid := range spec.Scope.Pids {
		if err := facts.CheckProcess(pid); err != nil {
			return nil, nil, err
		}
	}
	if spec.Binary != nil {
		return spec.Binary.Resolve(spec.TargetOptions(facts))
	}
	sites, err = target.Resolve(spec.Operands, spec.TargetOptions(facts))
	return sites, nil, err
}
