package export

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

// The columns that every sheet starts with.
const (
	colType = iota
	colTime
	colCPU
	colPid
	colTid
	colComm
	colGoroutine
	colPath
	colFunc
	colDuration
	colSelf
	colDepth
	colRet
	colCaller
	colStack
	colCount
	colNote
	fixedColumns
)

var columnNames = [fixedColumns]string{
	"type", "time_ns", "cpu", "pid", "tid", "comm", "goroutine", "path", "func",
	"duration_ns", "self_ns", "depth", "ret", "caller", "stack", "count", "note",
}

const (
	// maxArgColumns keeps a run over hundreds of functions from making every row mostly commas.
	maxArgColumns = 64
	// sharedColumn stands for more_args, the last, which lists the arguments that have no column of their own.
	sharedColumn = 0
)

// layOutColumns returns the cells of the first row, and for each probe the column of each argument.
// Arguments of the same name share a column, unless they are of the same probe.
func layOutColumns(table *model.Table) (titles [][]byte, argColumns [][]int) {
	for _, name := range columnNames {
		titles = append(titles, []byte(name))
	}
	argColumns = make([][]int, len(table.Probes))
	byName := map[string]int{}
	anyShared := false
	for id := range table.Probes {
		probe := &table.Probes[id]
		for _, name := range valueTitles(probe) {
			column, known := byName[name]
			switch {
			case !known && len(byName) < maxArgColumns:
				column = len(titles)
				byName[name] = column
				titles = append(titles, appendTextCell(nil, text.AppendEscaped(nil, name)))
			case !known, slices.Contains(argColumns[id], column):
				column = sharedColumn
				anyShared = true
			}
			argColumns[id] = append(argColumns[id], column)
		}
	}
	if anyShared {
		titles = append(titles, []byte("more_args"))
	}
	return titles, argColumns
}

// valueTitles names a probe's arguments, or at an exit the values that are read beside its results.
func valueTitles(probe *model.Probe) (titles []string) {
	for i := range probe.After {
		titles = append(titles, model.AfterPrefix+probe.After[i].Name)
	}
	for i := 0; !probe.Leaves() && i < len(probe.Values); i++ {
		titles = append(titles, "args."+argName(probe.Values, i))
	}
	return titles
}
