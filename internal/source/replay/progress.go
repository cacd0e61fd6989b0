package replay

import (
	"fmt"
	"io"
	"time"
)

const (
	// Quick work shows no progress at all.
	progressAfter = 500 * time.Millisecond
	progressEvery = 100 * time.Millisecond
)

// Progress is one line of a terminal that says how much has been read.
type Progress struct {
	terminal io.Writer
	due      time.Time
	shown    bool
}

// NewProgress starts the clock.
func NewProgress(terminal io.Writer) *Progress {
	return &Progress{terminal: terminal, due: time.Now().Add(progressAfter)}
}

// Update suits [Open].
func (p *Progress) Update(done, total int64) {
	now := time.Now()
	if now.Before(p.due) {
		return
	}
	p.due, p.shown = now.Add(progressEvery), true
	if total > 0 {
		fmt.Fprintf(p.terminal, "\rreading: %d%%\x1b[K", min(100*done/total, 100))
	} else {
		fmt.Fprintf(p.terminal, "\rreading: %d MB\x1b[K", done>>20)
	}
}

// Clear removes the line, and puts off its return.
func (p *Progress) Clear() {
	if p.shown {
		fmt.Fprint(p.terminal, "\r\x1b[K")
	}
	p.due, p.shown = time.Now().Add(progressAfter), false
}

// Above returns a writer to the same terminal that clears the line first, and keeps it away while a line of its own is unfinished.
func (p *Progress) Above(w io.Writer) io.Writer { return clearingWriter{p, w} }

type clearingWriter struct {
	progress *Progress
	w        io.Writer
}

func (c clearingWriter) Write(b []byte) (int, error) {
	c.progress.Clear()
	if len(b) > 0 && b[len(b)-1] != '\n' {
		c.progress.due = time.Now().Add(time.Hour)
	}
	return c.w.Write(b)
}
