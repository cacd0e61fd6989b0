package lasting

import (
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/tracefs"
)

const (
	// maxSeparateFuncs is how many functions get an event each. More share one, as each takes about 200 ms to remove.
	maxSeparateFuncs = 16
	// funcArg names the function in an event that several share.
	funcArg       = "func"
	maxFuncArg    = 60
	maxFileInName = 20
	// suffixRoom is kept free in a derived name for "_ret" and a number.
	suffixRoom = 9
)

// Draft is an event to be added.
type Draft struct {
	// Name is a wish unless Named: another is chosen if it is taken.
	Name   string
	Named  bool
	File   *elfsym.File
	Probes []DraftProbe
	// Leaves marks p: probes on a function's exits.
	Leaves bool
	Filter string
	// Unguarded says that the user wants no guard for its file.
	Unguarded bool
}

// DraftProbe is one probe of a draft.
type DraftProbe struct {
	// Probe lacks its Event.
	tracefs.Probe
	Func string
	// Approximate says that its hits are not known to equal calls.
	Approximate bool
	// TailJump says that it is on an exit by a jump to another function.
	TailJump bool
}

func draftProbe(probe tracefs.Probe, placed *place.Probe) DraftProbe {
	return DraftProbe{Probe: probe, Func: placed.Site.Name, Approximate: placed.IsApproximate(), TailJump: placed.Tail}
}

// definitions returns the draft's probes as they are defined in an event.
func (d *Draft) definitions(name tracefs.Event) []tracefs.Probe {
	probes := make([]tracefs.Probe, len(d.Probes))
	for i, probe := range d.Probes {
		probes[i] = probe.Probe
		probes[i].Event = name
	}
	return probes
}

// Drafts sorts placed probes into events with readable arguments. With a name, they share as few as they can.
func Drafts(placed []place.Probe, name string) (drafts []*Draft, notes diag.List, err error) {
	funcs := map[string]bool{}
	for i := range placed {
		funcs[placed[i].Site.Name] = true
	}
	shared := len(funcs) > maxSeparateFuncs || name != "" && len(funcs) > 1
	type key struct {
		file                    *elfsym.File
		name, signature, filter string
	}
	var caveats []string
	byKey := map[key]*Draft{}
	for i := range placed {
		p := &placed[i]
		probe, filter, err := readableProbe(p, shared)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot probe %s: %w", place.Describe(p.Site), err)
		}
		caveats = append(caveats, caveatsOf(p, filter)...)
		k := key{p.Site.File.File, eventName(p, name, shared), signature(probe), filter}
		if byKey[k] == nil {
			named := name != "" && !slices.ContainsFunc(drafts, func(d *Draft) bool { return d.Name == k.name })
			byKey[k] = &Draft{Name: k.name, Named: named, File: k.file, Leaves: isExit(p) && !p.KernelReturn, Filter: filter}
			drafts = append(drafts, byKey[k])
		}
		byKey[k].Probes = append(byKey[k].Probes, draftProbe(probe, p))
	}
	if name != "" && !slices.ContainsFunc(drafts, func(d *Draft) bool { return d.Name == name }) {
		drafts[0].Name = name // returns alone need no suffix
	}
	slices.Sort(caveats)
	for _, caveat := range slices.Compact(caveats) {
		notes = append(notes, diag.Notef("%s", caveat))
	}
	return drafts, notes, nil
}

// caveatsOf says where the kernel's own text for a probe shows less, or more, than a run would.
func caveatsOf(p *place.Probe, filter string) []string {
	caveats := p.Values.Unreadable()
	isPaired := p.Role == model.RoleEntry || p.Role == model.RoleExit
	if filter != "" && p.Guard == nil && isPaired {
		caveats = append(caveats, "The kernel filters entries and returns apart, "+
			"so the other end of every call is still recorded; `uprobe trace` filters whole calls.")
	}
	if p.Guard != nil && len(p.Guard.Masks()) == 0 {
		caveats = append(caveats, fmt.Sprintf("The jump at offset %s fires even when its target lies inside %s; "+
			"`uprobe trace` tells the two apart.", p.Offset, p.Site.Name))
	}
	return caveats
}

func isExit(p *place.Probe) bool { return p.Role == model.RoleExit || p.Role == model.RoleReturn }

// readableProbe returns the definition and the kernel filter for a probe whose hits are read as text.
func readableProbe(p *place.Probe, shared bool) (probe tracefs.Probe, filter string, err error) {
	probe = tracefs.Probe{Return: p.KernelReturn, Path: p.Site.File.DiskPath(), Offset: uint64(p.Offset), RefCounter: p.Semaphore()}
	if shared {
		probe.Args = append(probe.Args, tracefs.Arg{Name: funcArg, Fetch: `\"` + funcTag(p.Site.Name) + `"`})
	}
	filter, err = p.Values.ReadableFilter()
	for _, arg := range p.Values.Readable() {
		probe.Args = append(probe.Args, tracefs.Arg{Name: arg.Name, Fetch: arg.Fetch, Type: arg.Type})
	}
	probe = withPointers(probe, p)
	if p.Guard != nil {
		probe.Args = append(probe.Args, tracefs.Arg{Name: "jump", Fetch: p.Guard.From.String()})
		filter = bothFilters(guardFilter(p.Guard), filter)
	}
	return probe, filter, err
}

// bothFilters returns a kernel filter that passes what both do. Either may be empty.
func bothFilters(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return "(" + first + ") && (" + second + ")"
}

// guardFilter passes the flag values for which a conditional jump is taken.
func guardFilter(g *flow.Guard) string {
	if len(g.Masks()) == 0 {
		return ""
	}
	var cases []string
	for index := range 1 << len(g.Masks()) {
		// Bit i of index says whether mask i is set, and Truth has a bit for each such combination.
		if g.Truth>>index&1 == 0 {
			continue
		}
		var terms []string
		for i, mask := range g.Masks() {
			term := fmt.Sprintf("(jump & %d)", mask)
			if index>>i&1 == 0 {
				term = "!" + term
			}
			terms = append(terms, term)
		}
		cases = append(cases, "("+strings.Join(terms, " && ")+")")
	}
	return strings.Join(cases, " || ")
}

// signature is what the probes of one event have in common.
func signature(p tracefs.Probe) string {
	s := fmt.Sprint(p.Return)
	for _, arg := range p.Args {
		s += " " + arg.Name + ":" + arg.Type
	}
	return s
}
