package view

import (
	"bufio"
	"bytes"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	// Finished trees are printed every tick, and the start of an unfinished one after some patience.
	tickNS       = 100e6
	patienceNS   = 1e9
	maxHeldBytes = 1 << 20
)

// tracks holds the lines of a graph back for a moment, so that threads do not interleave line by line.
type tracks struct {
	w      *bufio.Writer
	format *format
	byKey  map[uint64]*track
	// order is that of the tracks' first lines.
	order []*track
	// held is the length of all the tracks' lines.
	held int
	// tick numbers the last tick that was printed.
	tick uint64
	// current is the heading that was printed last.
	current []byte
}

// track holds the lines of one thread or goroutine.
type track struct {
	key            uint64
	heading, lines []byte
	// whole is the length of the finished trees in lines; since is when the rest began.
	whole int
	since uint64
}

// add takes lines of the thread that made a hit. They may finish a tree.
func (ts *tracks) add(hit *model.Hit, lines []byte, finishes bool, now uint64) error {
	if err := ts.advance(now); err != nil {
		return err
	}
	key := hit.Track
	t := ts.byKey[key]
	if t == nil {
		t = &track{key: key, heading: ts.heading(hit)}
		ts.byKey[key] = t
		ts.order = append(ts.order, t)
	}
	if t.whole == len(t.lines) {
		t.since = now
	}
	t.lines = append(t.lines, lines...)
	if finishes {
		t.whole = len(t.lines)
	}
	ts.held += len(lines)
	if ts.held > maxHeldBytes {
		return ts.flushAll()
	}
	return nil
}

func (ts *tracks) heading(hit *model.Hit) []byte {
	if hit.Goroutine == 0 {
		return append(ts.format.appendTask(nil, hit), '\n')
	}
	heading := text.AppendEscaped(nil, hit.Comm())
	if hit.Pid != 0 {
		heading = appendBracketed(heading, hit.Pid)
	}
	return append(appendHex(append(heading, " goroutine "...), hit.Goroutine), '\n')
}

func (ts *tracks) advance(now uint64) error {
	if now/tickNS <= ts.tick {
		return nil
	}
	ts.tick = now / tickNS
	return ts.flush(func(t *track) bool { return ts.tick*tickNS >= t.since+patienceNS })
}

func (ts *tracks) flushAll() error { return ts.flush(func(*track) bool { return true }) }

// flush prints every finished tree, and the rest of the tracks that are overdue.
func (ts *tracks) flush(overdue func(*track) bool) error {
	var waiting []*track
	for _, t := range ts.order {
		if overdue(t) {
			t.whole = len(t.lines)
		}
		if err := ts.print(t); err != nil {
			return err
		}
		ts.held -= t.whole
		t.lines = t.lines[t.whole:]
		t.whole = 0
		if len(t.lines) > 0 {
			waiting = append(waiting, t)
		} else {
			delete(ts.byKey, t.key)
		}
	}
	ts.order = waiting
	return nil
}

func (ts *tracks) print(t *track) error {
	if t.whole == 0 {
		return nil
	}
	if !bytes.Equal(ts.current, t.heading) {
		ts.current = t.heading
		if _, err := ts.w.Write(t.heading); err != nil {
			return err
		}
	}
	_, err := ts.w.Write(t.lines[:t.whole])
	return err
}
