package run

import (
	"errors"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/attach/route"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/allocator"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/text"
)

// Plan is a run that has been worked out in full. Nothing changes it once it is prepared:
// where the kernel does not go along with it, a new one is made.
type Plan struct {
	spec  Spec
	facts host.Facts
	// sites holds the probed files open. It is nil if the caller does.
	sites   *target.Set
	missing []error
	// valueNames has the name of each value in the needs, by its expression.
	valueNames map[string]string
	// user runs the command. Nil means that we do.
	user *launch.User

	packing pack.Options
	layout  *pack.Layout
	route   route.Choice
}

// Probes returns the plan's probes, which are only to be read.
func (p *Plan) Probes() []place.Probe { return p.layout.Probes }

// Missing says why for each site of [Spec.Binary] that was named exactly and has no probe.
func (p *Plan) Missing() []error { return p.missing }

// ValueName returns the name that one of the needs' Values has in hits.
func (p *Plan) ValueName(expression string) string { return p.valueNames[expression] }

// ValueNames returns the name of every value that was asked for, by the text that was typed for it.
func (p *Plan) ValueNames() map[string]string { return p.spec.Values.ValueNames() }

// Close closes the probed files. A run of the plan must be closed first.
func (p *Plan) Close() {
	if p.sites != nil {
		p.sites.Close()
	}
}

// Headline says what is traced, where and for how long.
func (p *Plan) Headline() string {
	functions := p.layout.Table.ShownFuncs()
	what := functions[0].Name
	if len(functions) > 1 {
		what = text.Count(len(functions), "function")
	}
	if p.layout.Table.Heap {
		what = allocator.Describe(&p.layout.Table)
	}
	if probes := len(p.layout.Definitions); probes != len(functions) {
		what += " (" + text.Count(probes, "probe") + ")"
	}
	if p.spec.Within != "" {
		what += " within " + p.spec.Within
	}
	where, until := p.spec.Scope.String(), "; Ctrl-C stops"
	if p.spec.Scope.HasCommand() {
		until = ""
	}
	if p.spec.Duration > 0 {
		until = " for " + p.spec.Duration.String()
	}
	return fmt.Sprintf("Tracing %s in %s%s.", what, where, until)
}

// unshared returns the plan for a kernel without immediate values, where no two probes can share an event.
func (p *Plan) unshared() (*Plan, error) {
	packing := p.packing
	packing.Unshared = true
	return p.repacked(p.layout.Probes, packing)
}

// without returns the plan that leaves out the sites of definitions which the kernel has refused.
// That is an error for a site that was named exactly. The plan is nil if no site is left.
func (p *Plan) without(refused []pack.Definition) (*Plan, diag.List, error) {
	var notes diag.List
	var rest place.Placement
	skipped := map[*target.Site]bool{}
	for _, definition := range refused {
		for _, probe := range definition.Members {
			const reason = "%s: this kernel cannot probe the instruction at offset %s"
			why := fmt.Sprintf(reason, place.Describe(probe.Site), probe.Offset)
			if !probe.Site.Optional {
				return nil, notes, errors.New("cannot probe " + why)
			}
			skipped[probe.Site] = true
			rest.Skipped = append(rest.Skipped, place.Skip{Site: probe.Site})
			notes = append(notes, diag.Notef("Skipped %s.", why))
		}
	}
	isSkipped := func(probe place.Probe) bool { return skipped[probe.Site] }
	rest.Probes = slices.DeleteFunc(slices.Clone(p.layout.Probes), isSkipped)
	if len(rest.Probes) == 0 {
		return nil, notes, nil
	}
	rest.MarkShort()
	plan, err := p.repacked(rest.Probes, p.packing)
	return plan, notes, err
}

// repacked returns a plan that shares this one's name, route and open files.
func (p *Plan) repacked(probes []place.Probe, packing pack.Options) (*Plan, error) {
	layout, err := p.pack(probes, p.layout.Group, packing)
	if err != nil {
		return nil, err
	}
	plan := *p
	plan.packing, plan.layout = packing, layout
	return &plan, nil
}
