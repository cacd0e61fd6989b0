package export

import (
	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	// Each function keeps its share of maxSlowest calls, but at least one and at most maxSlowestEach.
	maxSlowest     = 10_000
	maxSlowestEach = 25
	// maxSlowText bounds each text of such a call.
	maxSlowText = 300
)

// page adds a run up for one HTML file: by path, by function and by time. html_data.go writes it.
type page struct {
	run      *run
	paths    *treeEncoder
	funcs    *aggregate.Table[slowCall]
	timeline aggregate.Timeline
	// slowestEach is how many calls each function keeps.
	slowestEach int
}

func newPage(r *run) (*page, error) {
	paths, err := newTreeEncoder(r)
	if err != nil {
		return nil, err
	}
	share := maxSlowest / max(len(r.table.Funcs), 1)
	p := &page{run: r, paths: paths, slowestEach: min(max(share, 1), maxSlowestEach)}
	p.funcs = aggregate.NewTable(r.table, aggregate.Query[slowCall]{Slowest: p.slowestEach, Describe: r.describe})
	return p, nil
}

func (r *run) sinceStart(time uint64) uint64 { return time - min(time, r.progress.Start()) }

func (p *page) Hit(hit *model.Hit, within *calls.Call) error {
	p.funcs.AddHit(hit)
	// The timeline's counts are exact.
	if !p.run.approximate(hit) {
		p.timeline.AddEvent(p.run.sinceStart(hit.Time))
	}
	return p.paths.Hit(hit, within)
}

func (p *page) Call(c *calls.Call) error {
	p.funcs.AddCall(c)
	p.timeline.AddEvent(p.run.sinceStart(c.Entry.Time))
	return p.paths.Call(c)
}

func (p *page) Lost(loss model.Loss) error {
	p.timeline.AddGap(p.run.sinceStart(loss.Time))
	return nil
}

func (p *page) Start(c *calls.Call) error { return p.paths.Start(c) }
func (p *page) Leave(c *calls.Call) error { return p.paths.Leave(c) }
func (p *page) caveats() []string         { return p.paths.caveats() }

func (r *run) describe(into *slowCall, c *calls.Call) {
	// keep takes text that was appended to the scratch buffer, and leaves that empty.
	keep := func(appended []byte) string {
		r.scratch = appended[:0]
		return string(shorten(appended, maxSlowText))
	}
	entry := &c.Entry
	into.At = r.sinceStart(entry.Time)
	into.Thread = keep(appendThread(r.scratch, entry))
	into.Args = keep(appendArgList(r.scratch, entry))
	into.From = keep(appendCallers(r.scratch, entry))
	into.Unfinished = c.Outcome.Unfinished()
	if into.Unfinished {
		into.Duration, into.Result = c.Lasted, ""
		return
	}
	into.Duration = c.Duration
	into.Result = keep(appendAfter(appendResults(r.scratch, c.Exit), c.Exit))
}

// appendThread appends comm[tid], and the goroutine if there is one.
func appendThread(dst []byte, hit *model.Hit) []byte {
	dst = text.AppendEscaped(dst, commOf(hit))
	dst = append(appendInt(append(dst, '['), hit.Tid), ']')
	if hit.Goroutine != 0 {
		dst = appendHex(append(dst, " goroutine "...), hit.Goroutine)
	}
	return dst
}

func appendArgList(dst []byte, hit *model.Hit) []byte {
	for i := range hit.Probe.Values {
		dst = appendArg(dst, &hit.Probe.Values[i], &hit.Slots)
	}
	return dst
}

// appendCallers appends the stack above a hit, or failing that its caller.
func appendCallers(dst []byte, hit *model.Hit) []byte {
	if frames := hit.Stack.Frames(); len(frames) > 1 {
		return appendStack(dst, model.NewStack(frames[1:], hit.Stack.Status()))
	}
	return text.AppendEscaped(dst, hit.Caller.Func)
}
