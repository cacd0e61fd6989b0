package view

import (
	"bufio"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/heap"
	"github.com/uprobe/uprobe/internal/output/envelope"
)

// Leaks is the view of the blocks that are outstanding. [NewLeaks] makes it, as it takes other events than the rest.
const Leaks Kind = "leaks"

// NewLeaks returns an output that prints the outstanding blocks of at least an age, at each interval and at the end.
// Of the options it uses JSON, Interval, Top and Room.
func NewLeaks(w *bufio.Writer, options Options, older time.Duration) *heap.Output {
	return heap.NewOutput(heap.Options{Older: older, Interval: options.Interval, Show: func(s *heap.Snapshot) error {
		if options.JSON {
			writeLeaksJSON(w, s, options.Top)
		} else {
			w.WriteString(leaksText(s, options))
		}
		return w.Flush() // which reports any error of the writes
	}})
}

// writeLeaksJSON writes a line for each stack, and after a loss one that says how much is withheld.
func writeLeaksJSON(w *bufio.Writer, s *heap.Snapshot, top int) {
	rows := s.Rows
	if top > 0 {
		rows = rows[:min(top, len(rows))]
	}
	var line []byte
	for _, row := range rows {
		line = envelope.AppendNumber(line[:0], `{"bytes":`, row.Bytes)
		line = envelope.AppendNumber(line, `,"count":`, row.Count)
		line = envelope.AppendNumber(line, `,"oldest_ns":`, row.Oldest)
		line = appendStackJSON(line, row.Stack)
		if s.AtExit {
			line = append(line, `,"at_exit":true`...)
		}
		if s.Incomplete() {
			line = append(line, `,"at_least":true`...)
		}
		w.Write(append(envelope.AppendPeriod(line, s.Time, s.Time-s.Since), "}\n"...))
	}
	if !s.Incomplete() {
		return
	}
	line = envelope.Open(line[:0], envelope.Lost)
	line = envelope.AppendIfKnown(line, `,"count":`, s.Run.Lost+s.Run.Unreadable, s.Run.UnsizedGaps == 0)
	line = envelope.AppendNumber(line, `,"withheld_blocks":`, s.Withheld.Count)
	line = envelope.AppendNumber(line, `,"withheld_bytes":`, s.Withheld.Bytes)
	line = envelope.AppendNumber(line, `,"untracked_blocks":`, s.Untracked.Count+s.Unseen)
	w.Write(append(envelope.AppendPeriod(line, s.Time, s.Time-s.Since), "}\n"...))
}
