package lasting

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/attach/shell"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/source/savedtext"
	"github.com/uprobe/uprobe/tracefs"
)

// maxNamedFuncs is how many functions get events of their own in a script that prints them. More would be slow to remove.
const maxNamedFuncs = maxEvents / 2

// ScriptOptions say what the events of a one-run script carry.
type ScriptOptions struct {
	Group string
	// Tally, if set, leaves out the values that no filter needs, and adds what pairs a call's ends.
	Tally shell.Tally
	// Callers adds the return address.
	Callers bool
	// Unshared is for a kernel without immediate values.
	Unshared bool
}

// Scripted is a run's probes in events like those that `add` makes.
type Scripted struct {
	shell.Events
	// Loose says that the kernel cannot apply the filter at some probe, whose every hit is recorded.
	Loose bool
	Notes diag.List
}

// scripter sorts probes into events.
type scripter struct {
	Scripted
	opts      ScriptOptions
	functions map[*target.Site]scriptedFunc
	// tags number the functions from 1. The kernel cannot print a constant string in a uprobe.
	tags   map[scriptedFunc]int
	events map[scriptedKey]int
	// members has the definitions of each event.
	members [][]pack.Definition
	// eventNames are those that are taken, and explained those that the legend has, with any tag.
	eventNames, explained map[string]bool
	omitted               []string
}

type scriptedFunc struct {
	file        *target.File
	name        string
	approximate bool
}

// scriptedKey is equal for probes that can share an event. The function has no name if several may.
type scriptedKey struct {
	function          scriptedFunc
	role              model.Role
	tail              bool
	stackShift        int64
	signature, filter string
}

// ScriptEvents lays placed probes out for a script, whose output is the kernel's text.
func ScriptEvents(placed []place.Probe, opts ScriptOptions) (*Scripted, error) {
	s := &scripter{
		opts: opts, functions: scriptedFuncs(placed, opts.Tally), tags: map[scriptedFunc]int{}, events: map[scriptedKey]int{},
		eventNames: map[string]bool{}, explained: map[string]bool{},
	}
	s.Layout = &pack.Layout{Group: opts.Group, Probes: placed}
	for i := range placed {
		if function := s.functions[placed[i].Site]; s.tags[function] == 0 {
			s.tags[function] = len(s.tags) + 1
		}
	}
	s.Tagged = !opts.Unshared && (opts.Tally != "" || len(s.tags) > maxNamedFuncs)
	for i := range placed {
		if err := s.add(&placed[i]); err != nil {
			return nil, fmt.Errorf("cannot probe %s: %w", place.Describe(placed[i].Site), err)
		}
	}
	s.Layout.Definitions = slices.Concat(s.members...)
	slices.Sort(s.omitted)
	for _, sentence := range slices.Compact(s.omitted) {
		s.Notes.Add(diag.Notef("%s", sentence))
	}
	if count := len(s.Layout.Events); count > maxEvents {
		s.Notes.Add(diag.Notef("The script has %d events, and the kernel takes about 100 ms to remove each.", count).
			WithHint("Functions with the same values share one; --no-args leaves the values out."))
	}
	return &s.Scripted, nil
}

// scriptedFuncs returns the function that each site counts toward. Namesakes in several files get their file's name too.
func scriptedFuncs(placed []place.Probe, tally shell.Tally) map[*target.Site]scriptedFunc {
	functions := map[*target.Site]scriptedFunc{}
	firstFile, namesakes := map[string]*target.File{}, map[string]bool{}
	for i := range placed {
		p := &placed[i]
		approximate := functions[p.Site].approximate || p.IsApproximate() || tally == shell.Latency && mayMispair(p)
		function := scriptedFunc{p.Site.File, p.FuncName(), approximate}
		functions[p.Site] = function
		if firstFile[function.name] == nil {
			firstFile[function.name] = function.file
		}
		namesakes[function.name] = namesakes[function.name] || firstFile[function.name] != function.file
	}
	for site, function := range functions {
		if namesakes[function.name] {
			function.name = filepath.Base(function.file.Path()) + ":" + function.name
			functions[site] = function
		}
	}
	return functions
}

// mayMispair reports whether a call that was unwound could get the return of a later one, whose entry the filter dropped.
func mayMispair(p *place.Probe) bool {
	if p.Role != model.RoleEntry || p.Values.Filter == nil {
		return false
	}
	program, err := p.Site.File.Code()
	return err != nil || program.MayUnwind(p.Site.Func) != ""
}

func (s *scripter) add(p *place.Probe) error {
	function := s.functions[p.Site]
	probe, filter := s.definition(p)
	key := scriptedKey{function: function, role: p.Role, tail: p.Tail, signature: signature(probe), filter: filter}
	if s.opts.Tally == shell.Latency {
		key.stackShift = p.StackShift
	}
	if s.Tagged {
		key.function.name = ""
	}
	index, exists := s.events[key]
	if !exists || s.opts.Unshared {
		index = s.newEvent(p, key)
	}
	probe.Event = s.Layout.Events[index].Event
	s.members[index] = append(s.members[index], pack.Definition{Probe: probe, File: p.Site.File.File, Members: []*place.Probe{p}})
	s.explain(p, probe)
	probe.Path = "/" // DefineOn copes with any
	return probe.Validate()
}

func (s *scripter) definition(p *place.Probe) (probe tracefs.Probe, filter string) {
	shown := *p
	shown.Values = s.values(p)
	probe, filter, err := readableProbe(&shown, false)
	s.omitted = append(s.omitted, shown.Values.Unreadable()...)
	var constants []string
	if s.opts.Unshared {
		constants = dropImmediates(&probe)
	}
	for _, name := range constants {
		s.omitted = append(s.omitted, constantOmitted(name))
	}
	if err != nil || firstTested(filter, constants) != "" {
		s.Loose, filter = true, ""
		if p.Guard != nil {
			filter = guardFilter(p.Guard)
		}
	}
	// What awk reads comes first, where no traced string can imitate it.
	var own []tracefs.Arg
	if s.Tagged {
		own = append(own, tracefs.Arg{Name: savedtext.TagArg, Fetch: `\` + strconv.Itoa(s.tags[s.functions[p.Site]]), Type: "u16"})
	}
	if s.opts.Tally == shell.Latency {
		own = append(own, shell.PairingArgs(p)...)
	}
	probe.Args = append(own, probe.Args...)
	if s.opts.Callers && p.Caller != nil {
		probe.Args = append(probe.Args, tracefs.Arg{Name: "return_address", Fetch: p.Caller.String()})
	}
	return probe, filter
}

// values returns what is to be recorded of all that the probe reads.
func (s *scripter) values(p *place.Probe) *compile.Compiled {
	if s.opts.Tally != "" && p.Values.Filter == nil {
		return &compile.Compiled{}
	}
	values := *p.Values
	values.Values = slices.Clip(values.Values)
	for _, after := range values.After {
		if after.When != nil {
			after.Value = value.Value{Name: after.Name, Kind: value.Missing, Reason: "valid only after some calls"}
		}
		values.Values = append(values.Values, after.Value)
	}
	return &values
}

func (s *scripter) newEvent(p *place.Probe, key scriptedKey) (index int) {
	name := eventName(p, "", s.Tagged)
	if key.function.approximate { // so that each line says so
		name = "approximate_" + name
	}
	const numberRoom = len("_20000")
	name = freeName(s.eventNames, name[:min(len(name), tracefs.MaxName-numberRoom)])
	event := tracefs.Event{Group: s.opts.Group, Name: name}
	s.events[key] = len(s.members)
	s.members = append(s.members, nil)
	s.Layout.Events = append(s.Layout.Events, pack.SharedEvent{Event: event, Filter: key.filter, Return: p.KernelReturn})
	if key.stackShift != 0 {
		s.Shifts = append(s.Shifts, shell.Shift{Event: name, Bytes: key.stackShift})
	}
	return s.events[key]
}

// explain adds the probe to the legend, unless one of its event and function is there.
func (s *scripter) explain(p *place.Probe, probe tracefs.Probe) {
	function := s.functions[p.Site]
	meaning := savedtext.Meaning{Event: probe.Event.Name, Role: p.Role, Tail: p.Tail, Approximate: function.approximate, Func: function.name}
	if s.Tagged {
		meaning.Event += "/" + strconv.Itoa(s.tags[function])
	}
	for i, arg := range probe.Args {
		if i > 0 && strings.HasPrefix(arg.Type, "x8[") && probe.Args[i-1].Name == arg.Name+"_len" {
			meaning.Texts = append(meaning.Texts, arg.Name)
		}
	}
	if !s.explained[meaning.Event] {
		s.explained[meaning.Event] = true
		s.Legend = append(s.Legend, meaning)
	}
}

// freeName takes the first of NAME, NAME_2 and so on that is not taken.
func freeName(taken map[string]bool, wanted string) string {
	name := wanted
	for n := 2; taken[name]; n++ {
		name = wanted + "_" + strconv.Itoa(n)
	}
	taken[name] = true
	return name
}
