package view

import (
	"bytes"
)

// shownStacks is how many rows of --by stack are printed as text, unless Top says how many. Each takes many lines.
const shownStacks = 20

func (r *ranking) byStack() bool { return r.view.options.ByStack() }

// writeWithStacks copies a table, and puts each row's stack under it.
func (r *ranking) writeWithStacks(page *bytes.Buffer, table []byte, t *tally, rows []rankedRow) {
	lines := bytes.Split(table, []byte("\n"))
	page.Write(lines[0])
	for i, row := range rows {
		if i > 0 {
			page.WriteByte('\n')
		}
		page.WriteByte('\n')
		page.Write(lines[1+i])
		page.Write(r.appendRowStack(nil, t, row))
	}
	page.WriteByte('\n')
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
