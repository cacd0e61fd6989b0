package view

import (
	"bytes"
)

// shownStacks is how many rows of --by stack are printed as text, unless Top says how many. Each takes many lines.
const shownStacks = 20

func (r *ranking) byStack() bool { return r.view.options.ByStack() }

// withStacks splits a table into its titles and, for each row, its line with its stack under it.
func (r *ranking) withStacks(table []byte, t *tally, rows []rankedRow) (titles []byte, blocks [][]byte) {
	lines := bytes.Split(table, []byte("\n"))
	for i, row := range rows {
		block := r.appendRowStack(bytes.Clone(lines[1+i]), t, row)
		blocks = append(blocks, append(block, '\n'))
	}
	return append(bytes.Clone(lines[0]), '\n'), blocks
}

// appendRowStack goes on from the name of a row's function, which it does not repeat. It does not end its last line.
func (r *ranking) appendRowStack(dst []byte, t *tally, row rankedRow) []byte {
	if row.sums.Other {
		return append(dst, "  "+otherLabel...)
	}
	stack := t.table.Stack(row.sums.Key)
	frames := stack.Frames()
	if len(frames) > 0 && frames[0].Func == r.view.table.Funcs[row.sums.Func].Name {
		dst = appendSource(dst, frames[0])
		frames = frames[1:]
	}
	return appendFrameLines(dst, rowIndent, frames, statusOf(stack))
}
