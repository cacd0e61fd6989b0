package export

import (
	"cmp"
	_ "embed" // the page's parts
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/text"
)

var (
	//go:embed page/page.html
	pageMarkup string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/flame.js
	flameScript string
	//go:embed page/page.js
	pageScript string
)

const (
	// Each function keeps its share of maxSlowest calls, but at least one and at most maxSlowestEach.
	maxSlowest, maxSlowestEach = 10_000, 25
	maxSlowText                = 300
)

// page is one HTML file. The run goes into it only as JSON, which its script shows only as text.
type page struct {
	*tree
	funcs    []*funcStats
	keep     int
	timeline timeline
	line     []byte
}

type funcStats struct {
	// calls counts those that were timed.
	hits, calls, untimed, unfinished, approximate uint64
	total, self                                   time.Duration
	selfAtMost                                    bool
	durations                                     view.Histogram
	// slowest is in order, the slowest first.
	slowest []slowCall
}

type slowCall struct {
	Duration time.Duration `json:"duration"`
	At       uint64        `json:"at"`
	Thread   string        `json:"thread"`
	Args     string        `json:"args"`
	Result   string        `json:"result"`
	From     string        `json:"from"`
}

func newPage(r *run) *page {
	funcs := len(r.table.Funcs)
	return &page{tree: newTree(r), funcs: make([]*funcStats, funcs), keep: min(max(maxSlowest/max(funcs, 1), 1), maxSlowestEach)}
}

func (p *page) statsOf(hit *model.Hit) *funcStats {
	if p.funcs[hit.Probe.Func] == nil {
		p.funcs[hit.Probe.Func] = new(funcStats)
	}
	return p.funcs[hit.Probe.Func]
}

func (p *page) sinceStart(time uint64) uint64 { return time - min(time, p.progress.Start()) }

func (p *page) Hit(hit *model.Hit, within *calls.Call) error {
	f := p.statsOf(hit)
	switch {
	case p.approximate(hit):
		f.approximate++
		return p.tree.Hit(hit, within) // and not in the timeline, whose counts are exact
	case hit.Probe.Tail:
		f.untimed++
	default:
		f.hits++
	}
	p.timeline.at(p.sinceStart(hit.Time)).Events++
	return p.tree.Hit(hit, within)
}

func (p *page) Lost(loss model.Loss) error {
	p.timeline.at(p.sinceStart(loss.Time)).Gaps++
	return nil
}

func (p *page) Call(c *calls.Call) error {
	f := p.statsOf(&c.Entry)
	p.timeline.at(p.sinceStart(c.Entry.Time)).Events++
	switch {
	case c.Outcome == calls.Untimed:
		f.untimed++
		return p.tree.Call(c)
	case c.Outcome.Unfinished():
		f.unfinished++
		return p.tree.Call(c)
	}
	f.calls++
	f.total += c.Own
	f.self += c.Self
	f.selfAtMost = f.selfAtMost || c.SelfAtMost
	f.durations.Add(c.Duration)
	if len(f.slowest) < p.keep || c.Duration > f.slowest[p.keep-1].Duration {
		f.slowest = f.slowest[:min(len(f.slowest), p.keep-1)]
		at := len(f.slowest)
		for at > 0 && f.slowest[at-1].Duration < c.Duration {
			at--
		}
		f.slowest = slices.Insert(f.slowest, at, p.describe(c))
	}
	return p.tree.Call(c)
}

func (p *page) describe(c *calls.Call) slowCall {
	take := func(b []byte) string {
		p.line = b[:0]
		return string(shorten(b, maxSlowText))
	}
	entry := &c.Entry
	slow := slowCall{Duration: c.Duration, At: p.sinceStart(entry.Time)}
	line := append(appendInt(append(text.AppendEscaped(p.line, commOf(entry)), '['), entry.Tid), ']')
	if entry.Goroutine != 0 {
		line = appendHex(append(line, " goroutine "...), entry.Goroutine)
	}
	slow.Thread, line = take(line), line[:0]
	for i := range entry.Probe.Values {
		line = appendArg(line, &entry.Probe.Values[i], &entry.Slots)
	}
	slow.Args = take(line)
	slow.Result = take(appendResults(p.line, c.Exit))
	if len(entry.Stack) > 1 {
		slow.From = take(appendStack(p.line, entry.Stack[1:]))
	} else {
		slow.From = take(text.AppendEscaped(p.line, entry.Caller.Name))
	}
	return slow
}

// timeline counts events in equal spans of time, which double whenever the run outgrows them.
type timeline struct {
	spans [128]span
	// shift is the log2 of a span's nanoseconds.
	shift int
}

type span struct {
	Events uint64 `json:"events"`
	Gaps   uint64 `json:"gaps"`
}

func (t *timeline) at(sinceStart uint64) *span {
	for sinceStart>>t.shift >= uint64(len(t.spans)) {
		old := t.spans
		t.spans = [len(old)]span{}
		for i, s := range old {
			t.spans[i/2].Events += s.Events
			t.spans[i/2].Gaps += s.Gaps
		}
		t.shift++
	}
	return &t.spans[sinceStart>>t.shift]
}

// pageRun is what page.js reads besides the functions and the tree.
type pageRun struct {
	Title      string        `json:"title"`
	Started    time.Time     `json:"started,omitzero"`
	Elapsed    time.Duration `json:"elapsed"`
	ProbeCost  time.Duration `json:"probeCost"`
	Lost       uint64        `json:"lost"`
	Gaps       uint64        `json:"unsizedGaps"`
	Warnings   []string      `json:"warnings,omitempty"`
	Timed      bool          `json:"timed"`
	SlowestCut int           `json:"slowestEach"`
	SpanLength uint64        `json:"spanLength"`
	Spans      []span        `json:"spans"`
}

type pageFunc struct {
	Name        string           `json:"name"`
	Path        string           `json:"path"`
	Hits        uint64           `json:"hits"`
	Calls       uint64           `json:"calls"`
	Untimed     uint64           `json:"untimed"`
	Unfinished  uint64           `json:"unfinished"`
	Approximate uint64           `json:"approximate"`
	Total       time.Duration    `json:"total"`
	Self        time.Duration    `json:"self"`
	SelfAtMost  bool             `json:"selfAtMost"`
	Spread      [5]time.Duration `json:"spread"`
	FirstOctave int              `json:"firstOctave"`
	Octaves     []uint64         `json:"octaves,omitempty"`
	Slowest     []slowCall       `json:"slowest,omitempty"`
}

// writeJSON relies on encoding/json to escape <, so that no text can end the script element.
func writeJSON[T pageRun | pageFunc | string](p *page, v T, after string) error {
	encoded, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return p.write(append(encoded, after...))
}

func (p *page) finish(end closing) error {
	head, tail, _ := strings.Cut(strings.NewReplacer("/*style*/", pageStyle, "/*script*/", flameScript+pageScript).Replace(pageMarkup), "/*data*/")
	p.timeline.at(uint64(end.Elapsed()))
	last := uint64(end.Elapsed()) >> p.timeline.shift
	p.w.WriteString(head + `{"run":`)
	err := writeJSON(p, pageRun{
		Title: text.Escape(p.Title), Started: p.Started, Elapsed: end.Elapsed(), ProbeCost: p.ProbeCost,
		Lost: end.Lost + end.Unseen + end.Unreadable, Gaps: end.UnsizedGaps, Warnings: end.warnings,
		Timed: p.timed, SlowestCut: p.keep, SpanLength: 1 << p.timeline.shift, Spans: p.timeline.spans[:last+1],
	}, ",\n"+`"funcs":[`)
	// Each list ends in a null, which spares its elements from knowing whether they are the last.
	for fn, f := range p.funcs {
		if f != nil {
			shown := pageFunc{
				Name: p.labels[fn], Path: text.Escape(p.table.Funcs[fn].Path),
				Hits: f.hits, Calls: f.calls, Untimed: f.untimed, Unfinished: f.unfinished, Approximate: f.approximate,
				Total: f.total, Self: f.self, SelfAtMost: f.selfAtMost, Spread: f.durations.Spread(), Slowest: f.slowest,
			}
			shown.FirstOctave, shown.Octaves = f.durations.Octaves()
			err = cmp.Or(err, writeJSON(p, shown, ",\n"))
		}
	}
	p.w.WriteString(`null],"names":[`)
	for _, name := range p.names {
		err = cmp.Or(err, writeJSON(p, name, ","))
	}
	p.w.WriteString("null],\n" + `"nodes":[`)
	p.walk(func(n *node) {
		fmt.Fprintf(p.w, "[%d,%d,%d,%d,%d,%d,%d],", n.depth, n.name, n.count, n.unfinished, n.self, n.untimed, n.approximate)
	})
	p.w.WriteString("null]}" + tail)
	return err
}
