package recording

import "github.com/uprobe/uprobe/internal/model"

// inlinedCaller is the field that version 1 names as the caller of an inlined copy: the probe's own address.
const inlinedCaller = "__probe_ip"

// tableFromVersion1 reads an old table. Its stacks are the kernel's own records, which the pipeline joins as it
// does in a live run, so only the table differs.
func tableFromVersion1(old *wireTable) *model.Table {
	old.Probes = old.Sites
	table := tableFromWire(old)
	markInlinedCopies(table)
	return table
}

// markInlinedCopies makes the hits in inlined copies approximate, as nothing checked then that they equal calls.
// They get a function of their own if theirs has other probes too.
func markInlinedCopies(table *model.Table) {
	funcs := table.Funcs
	var inlined []*model.Probe
	hasOthers := make([]bool, len(funcs))
	for i := range table.Probes {
		switch probe := &table.Probes[i]; {
		case probe.Func < 0 || probe.Func >= len(funcs):
			return // the table will be refused
		case probe.Caller == inlinedCaller:
			inlined = append(inlined, probe)
		default:
			hasOthers[probe.Func] = true
		}
	}
	twins := map[int]int{}
	for _, probe := range inlined {
		if fn := probe.Func; hasOthers[fn] {
			if _, made := twins[fn]; !made {
				twins[fn] = len(table.Funcs)
				table.Funcs = append(table.Funcs, funcs[fn])
			}
			probe.Func = twins[fn]
		}
		table.Funcs[probe.Func].Approximate = true
	}
}
