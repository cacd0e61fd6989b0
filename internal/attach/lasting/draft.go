package lasting

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model"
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
	Name  string
	Named bool
	File  *elfsym.File
	Sites []DraftSite
	// Leaves marks p: probes on a function's exits.
	Leaves bool
	Filter string
	// Unguarded says that the user wants no guard for its file.
	Unguarded bool
}

// DraftSite is one probe of a draft.
type DraftSite struct {
	// Probe lacks its Event.
	tracefs.Probe
	Func string
	// Approximate says that its hits are not known to equal calls.
	Approximate bool
	// TailJump says that it is on an exit by a jump to another function.
	TailJump bool
}

func draftSite(probe tracefs.Probe, placed *place.Probe) DraftSite {
	return DraftSite{Probe: probe, Func: placed.Site.Name, Approximate: placed.IsApproximate(), TailJump: placed.Tail}
}

// probes returns the draft's definitions in an event.
func (d *Draft) probes(name tracefs.Event) []tracefs.Probe {
	probes := make([]tracefs.Probe, len(d.Sites))
	for i, site := range d.Sites {
		probes[i] = site.Probe
		probes[i].Event = name
	}
	return probes
}

// Drafts sorts placed probes into events with readable arguments. With a name, they share as few as they can.
func Drafts(placed []place.Probe, name string) (drafts []*Draft, notes []string, err error) {
	funcs := map[string]bool{}
	for i := range placed {
		funcs[placed[i].Site.Name] = true
	}
	shared := len(funcs) > maxSeparateFuncs || name != "" && len(funcs) > 1
	type key struct {
		file                    *elfsym.File
		name, signature, filter string
	}
	byKey := map[key]*Draft{}
	for i := range placed {
		p := &placed[i]
		probe, filter, err := readableProbe(p, shared)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot probe %s: %w", place.Describe(p.Site), err)
		}
		notes = append(notes, p.Values.Unreadable()...)
		if filter != "" && p.Guard == nil && (p.Role == model.RoleEntry || p.Role == model.RoleExit) {
			notes = append(notes, "The kernel filters entries and returns apart, so the other end of every call is still recorded; `uprobe trace` filters whole calls.")
		}
		if p.Guard != nil && len(p.Guard.Masks()) == 0 {
			notes = append(notes, fmt.Sprintf("The jump at offset %s fires even when its target lies inside %s; `uprobe trace` tells the two apart.", p.Offset, p.Site.Name))
		}
		k := key{p.Site.File.File, eventName(p, name, shared), signature(probe), filter}
		if byKey[k] == nil {
			named := name != "" && !slices.ContainsFunc(drafts, func(d *Draft) bool { return d.Name == k.name })
			byKey[k] = &Draft{Name: k.name, Named: named, File: k.file, Leaves: leaves(p) && !p.KernelReturn, Filter: filter}
			drafts = append(drafts, byKey[k])
		}
		byKey[k].Sites = append(byKey[k].Sites, draftSite(probe, p))
	}
	if name != "" && !slices.ContainsFunc(drafts, func(d *Draft) bool { return d.Name == name }) {
		drafts[0].Name = name // returns alone need no suffix
	}
	return drafts, slices.Compact(slices.Sorted(slices.Values(notes))), nil
}

func leaves(p *place.Probe) bool { return p.Role == model.RoleExit || p.Role == model.RoleReturn }

func readableProbe(p *place.Probe, shared bool) (probe tracefs.Probe, filter string, err error) {
	probe = tracefs.Probe{Return: p.KernelReturn, Path: p.Site.File.Path(), Offset: uint64(p.Offset), RefCounter: p.Semaphore()}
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

// EventName returns the name that a probe's event gets unless it is shared or taken.
func EventName(p *place.Probe) string { return eventName(p, "", false) }

func eventName(p *place.Probe, chosen string, shared bool) string {
	name := chosen
	switch {
	case chosen == "" && shared:
		name = deriveName(p.Site.File.Path(), "funcs")
	case chosen == "":
		name = deriveName(p.Site.File.Path(), p.Site.Name)
	}
	switch {
	case p.Tail:
		return name + "_tail"
	case leaves(p):
		return name + "_ret"
	}
	return name
}

// deriveName returns a legal event name for a function in a file: bash_main, libc_malloc.
func deriveName(path, function string) string {
	file, _, _ := strings.Cut(filepath.Base(path), ".so")
	name := identifier(identifier(file, maxFileInName)+" "+function, tracefs.MaxName-suffixRoom)
	if name == "" || name[0] <= '9' {
		name = "_" + name
	}
	return name
}

// funcTag is how an event that several functions share names one.
func funcTag(function string) string { return cmp.Or(identifier(function, maxFuncArg), "_") }

// identifier turns each run of other characters into one underscore.
func identifier(s string, limit int) string {
	words := strings.FieldsFunc(s, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
	s = strings.Join(words, "_")
	return s[:min(len(s), limit)]
}
