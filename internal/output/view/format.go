package view

import (
	"bytes"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

// format writes hits and calls. What is the same for every event of a site, thread or stack is escaped only once.
type format struct {
	table         *model.Table
	json          bool
	caller, stack bool
	times         times
	// funcs have the names that the format shows.
	funcs  []model.Func
	sites  []*siteText
	stacks model.StackTexts
	// results is how many each function has, which a tail call's site may not say.
	results map[int]int
	// tasks is a cache, indexed by the low bits of a thread's id.
	tasks [64]taskText
}

type siteText struct {
	// name is the function's; in JSON, all the keys that identify the site.
	name []byte
	args []argText
}

type argText struct {
	// label comes before the value.
	label []byte
	value value.Printer
}

type taskText struct {
	pid, tid   int
	comm, text []byte
}

func newFormat(v *View) *format {
	table, options := v.table, v.options
	f := &format{
		table: table, json: options.JSON, caller: options.Caller, stack: options.Stack, times: v.times(),
		sites: make([]*siteText, len(table.Probes)), results: map[int]int{},
	}
	if f.json {
		f.funcs, f.stacks.Spell = table.Funcs, appendStackJSON
	} else {
		f.funcs, f.stacks.Spell = shortFuncs(table.Funcs), appendStackText
	}
	for i := range table.Probes {
		if site := &table.Probes[i]; site.Leaves() {
			f.results[site.Func] = max(f.results[site.Func], len(site.Values))
		}
	}
	return f
}

// site returns the text of a hit's probe.
func (f *format) site(hit *model.Hit) *siteText {
	if f.sites[hit.ProbeID] == nil {
		f.sites[hit.ProbeID] = f.newSiteText(hit.Probe)
	}
	return f.sites[hit.ProbeID]
}

func (f *format) newSiteText(probe *model.Probe) *siteText {
	site, fn := new(siteText), f.funcs[probe.Func]
	if f.json {
		site.name = envelope.AppendSite(nil, probe.Event, fn.Path, fn.Name)
		site.name = envelope.AppendApproximate(site.name, fn.Approximate)
	} else {
		site.name = text.AppendEscaped(nil, fn.Name)
	}
	for i := range probe.Values {
		arg := &probe.Values[i]
		site.args = append(site.args, argText{label: f.argLabel(arg.Name, i == 0), value: arg.Printer()})
	}
	return site
}

// argLabel returns what comes before an argument's value: a separator and its name.
func (f *format) argLabel(name string, first bool) []byte {
	var label []byte
	switch {
	case first:
	case f.json:
		label = append(label, ',')
	default:
		label = append(label, ", "...)
	}
	switch {
	case f.json:
		return append(text.AppendJSON(label, name), ':')
	case name != "":
		return append(text.AppendEscaped(label, name), '=')
	}
	return label
}

// appendTask appends comm[tid], or in JSON the keys pid, tid and comm.
func (f *format) appendTask(dst []byte, hit *model.Hit) []byte {
	task, comm := &f.tasks[uint(hit.Tid)%uint(len(f.tasks))], hit.Comm()
	if task.text != nil && task.tid == hit.Tid && task.pid == hit.Pid && bytes.Equal(task.comm, comm) {
		return append(dst, task.text...)
	}
	task.pid, task.tid = hit.Pid, hit.Tid
	task.comm = append(task.comm[:0], comm...)
	if f.json {
		task.text = envelope.AppendTask(task.text[:0], hit.Pid, hit.Tid, comm)
	} else {
		task.text = appendBracketed(text.AppendEscaped(task.text[:0], comm), hit.Tid)
	}
	return append(dst, task.text...)
}
