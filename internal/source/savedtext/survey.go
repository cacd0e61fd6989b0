// Package savedtext reads the text of trace, trace_pipe, `trace-cmd report` and `perf script` as a table and records.
//
// It takes two passes: only the whole text tells which events there are, and which are the two ends of a call.
package savedtext

import (
	"fmt"
	"io"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

// Limits on what one text can describe. Lines beyond them are skipped.
const (
	maxEvents     = 10_000
	maxShapes     = 60_000
	maxSlots      = 200_000
	maxNameLength = 200
	// maxPlaces bounds the addresses kept for pairing events, and maxNames the tasks and symbols.
	maxPlaces = 100_000
	maxNames  = 65_536
)

// Text is what a first pass has learnt.
type Text struct {
	table  *model.Table
	events []*event
	byName map[eventName]*event
	// legend is what a script has said of its events, by their names.
	legend      map[string]*Meaning
	legendBytes int
	// probes has one for each event, list of argument names, and their kinds.
	probes map[string]int
	owners []*event
	slots  int
	places map[place]*event
	line   line
	names  names

	// scanned counts what the scanner yielded, which is more than the lines where two share one.
	scanned, hits int
	// unterminated is the number of a last line that has no ending and was used.
	unterminated int
	ticks        bool
	// untyped says that some line was printed under the option fields.
	untyped bool
	skipped [reasons]skips
}

type eventName struct{ group, name string }

type event struct {
	eventName
	id    int
	label string
	// meaning, unless nil, says what the event is, so that nothing need be guessed.
	meaning *Meaning
	// args is how many its last line had.
	args int
	// returns marks a kernel return probe.
	returns bool
	// entry is the event whose calls this one ends; paired marks such an event.
	entry  *event
	paired bool
	fn     int
}

// place is where in a thread an entry probe fired.
type place struct {
	tid     int
	address uint64
}

// Why a line was skipped.
const (
	notTrace = iota
	notProbe
	cutOff
	tooMuch
	reasons
)

type skips struct {
	count, first int
	example      string
}

func (t *Text) skip(reason int, e *events.Event) {
	const exampleLength = 60
	s := &t.skipped[reason]
	s.count++
	if s.count == 1 {
		s.first, s.example = e.Number, fmt.Sprintf("%.*s", exampleLength, strings.TrimSpace(e.Line))
	}
}

// Survey reads clean text to its end. If it returns a Text with an error, the text up to the error can be replayed.
func Survey(r io.Reader) (*Text, error) {
	t := &Text{
		table: &model.Table{Parsed: true}, byName: map[eventName]*event{}, probes: map[string]int{}, places: map[place]*event{},
		legend: map[string]*Meaning{},
		names:  names{pids: map[int]int{}, symbols: map[place]string{}},
	}
	scanner := events.NewScanner(r)
	for scanner.Scan() {
		e := scanner.Event()
		t.scanned++
		switch e.Kind {
		case events.Hit:
			t.surveyHit(e)
		case events.Unparsed:
			t.skip(notTrace, e)
		case events.Comment:
			t.surveyComment(e)
		case events.Frame:
			t.table.Stacks = true
		default:
		}
	}
	if t.hits == 0 && scanner.Err() != nil {
		return nil, scanner.Err()
	}
	if t.hits == 0 && t.skipped != [reasons]skips{} {
		return nil, fmt.Errorf("it is no recording, and holds no probe events as text: %s", t.Notes()[0])
	}
	t.finishTable()
	return t, scanner.Err()
}

func startsWithPlace(e *events.Event) bool { return e.Fields || strings.HasPrefix(e.Body, "(") }

// isProbe tells probes, which print their place first, from tracepoints and the function tracer.
func isProbe(e *events.Event) bool {
	odd := func(r rune) bool { return r <= ' ' || r > '~' }
	return startsWithPlace(e) && e.Name != "" && e.Name != "tracing_mark_write" &&
		len(e.Group)+len(e.Name) <= maxNameLength && !strings.ContainsFunc(e.Name, odd) && !strings.ContainsFunc(e.Group, odd)
}

// looksCut reports a last line that is less than the lines of its event before it.
func (t *Text) looksCut(e *events.Event, known *event) bool {
	if !e.Unterminated {
		return false
	}
	if e.Truncated || !strings.Contains(e.Body, ")") {
		return true
	}
	return known != nil && len(e.Args) < known.args || len(e.Args) > 0 && t.line.looksCut(e.Args[len(e.Args)-1])
}

func (t *Text) surveyHit(e *events.Event) {
	name := t.nameOf(e)
	ev := t.byName[name]
	switch {
	case t.looksCut(e, ev):
		t.skip(cutOff, e)
		t.scanned--
		return
	case ev == nil && !isProbe(e), !startsWithPlace(e):
		t.skip(notProbe, e)
		return
	case ev == nil && len(t.events) == maxEvents:
		t.skip(tooMuch, e)
		return
	case ev == nil:
		name = eventName{strings.Clone(name.group), strings.Clone(name.name)}
		ev = &event{eventName: name, id: len(t.events) + 1, returns: e.Return, meaning: t.legend[name.name]}
		t.byName[ev.eventName], t.events = ev, append(t.events, ev)
	}
	if !t.line.parse(ev, e) || !t.addProbe(ev, e) {
		t.skip(tooMuch, e)
		return
	}
	t.hits++
	t.ticks, ev.args = t.ticks || e.Ticks, len(e.Args)
	t.untyped = t.untyped || e.Fields
	if e.Unterminated {
		t.unterminated = e.Number
	}
	t.pairByAddress(ev, e)
}

func (t *Text) addProbe(ev *event, e *events.Event) bool {
	if _, known := t.probes[string(t.line.shape)]; known {
		return true
	}
	// A long name costs as much memory as several slots.
	cost := len(t.line.words) + len(t.line.shape)/64
	if len(t.probes) == maxShapes || t.slots+cost > maxSlots {
		return false
	}
	t.probes[string(t.line.shape)] = len(t.table.Probes)
	t.table.Probes, t.owners = append(t.table.Probes, t.line.probe(e)), append(t.owners, ev)
	t.slots += cost
	return true
}

// pairByAddress joins a return probe to the probe that fired at its function's address in the same thread.
func (t *Text) pairByAddress(ev *event, e *events.Event) {
	at := place{e.TID, e.Address}
	switch {
	case e.Address == 0 || ev.meaning != nil || ev.paired || ev.entry != nil:
	case !ev.returns:
		if len(t.places) == maxPlaces {
			clear(t.places)
		}
		t.places[at] = ev
	case t.places[at] != nil && !t.places[at].paired:
		ev.entry = t.places[at]
		ev.entry.paired = true
	}
}

// Table describes the records that [Text.Replay] makes.
func (t *Text) Table() *model.Table { return t.table }

// Names knows what the lines replayed so far said about processes and frames.
func (t *Text) Names() model.Names { return &t.names }

// Notes says which lines were skipped, and what else a reader should know.
func (t *Text) Notes() (notes []string) {
	for reason, why := range [reasons]string{
		notTrace: "that did not look like trace output",
		notProbe: "from events that are not probes",
		cutOff:   "cut off by the end of the file",
		tooMuch:  "beyond the limits on events and arguments",
	} {
		if s := t.skipped[reason]; s.count > 0 {
			notes = append(notes, fmt.Sprintf("Skipped %s %s, first at line %d: %s", text.Count(s.count, "line"), why, s.first, s.example))
		}
	}
	if t.unterminated > 0 {
		notes = append(notes, fmt.Sprintf("Line %d has no line ending, so its last value may be cut short", t.unterminated))
	}
	if t.untyped {
		notes = append(notes, "the option fields prints no types, so numbers of 4 or 8 bytes are read as signed and shorter ones as unsigned; "+
			"and it prints no quotes, so a string that holds NAME= is taken for more arguments")
	}
	if t.ticks {
		notes = append(notes, "the trace clock is a counter, so times are its ticks and calls are not timed")
	}
	return notes
}
