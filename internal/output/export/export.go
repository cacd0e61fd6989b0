// Package export writes a run in the formats of other tools. docs/exports.md describes them.
package export

import (
	"bufio"
	"fmt"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/edition"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/text"
)

// Format names a kind of file.
type Format string

// The formats, as --format spells them.
const (
	Pprof    Format = "pprof"
	TraceDat Format = "tracedat"
	Chrome   Format = "chrome"
	Folded   Format = "folded"
	CSV      Format = "csv"
	HTML     Format = "html"
)

// Formats lists them all.
var Formats = []Format{Pprof, TraceDat, Chrome, Folded, CSV, HTML}

// ErrLeftOut is what the small build says. Returning it early lets the linker drop the formats.
var ErrLeftOut = edition.Lacks("--format")

// Binary reports whether the format would garble a terminal.
func (f Format) Binary() bool { return f == Pprof || f == TraceDat }

// FlameGraph reports whether the format adds events up by their stacks.
func (f Format) FlameGraph() bool { return f == Pprof || f == Folded || f == HTML }

// Options describes an export.
type Options struct {
	Format Format
	// Title names the run, usually by its file.
	Title string
	// Started and ProbeCost are zero if unknown.
	Started   time.Time
	ProbeCost time.Duration
	// Grouping splits and weighs a flame graph. It has no Hist.
	Grouping aggregate.Grouping
	// Why exports what calls ran and waited for, in a format that [Format.ShowsStates].
	// Min is then the duration from which a call is slow, as in the why view.
	Why bool
	Min time.Duration
	// SpoolDir is where tracedat keeps its pages until the end; "" is the system's temporary folder.
	SpoolDir string
}

// run is what every format knows.
type run struct {
	options  Options
	w        *bufio.Writer
	table    *model.Table
	progress pipeline.Progress
	// labels are the functions' names, escaped, and with their file where two are alike.
	labels  []string
	stacks  model.StackTexts
	scratch []byte
}

func (r *run) label(hit *model.Hit) string { return r.labels[hit.Probe.Func] }

func (r *run) approximate(hit *model.Hit) bool { return r.table.Funcs[hit.Probe.Func].Approximate }

func (r *run) write(b []byte) error {
	_, err := r.w.Write(b)
	return err
}

// encoder is what differs between the formats.
type encoder interface {
	calls.Consumer
	calls.Starter
	calls.Nester
	// caveats says what of the run the format had to leave out.
	caveats() []string
	finish(closing) error
}

// closing is what is known only at the end.
type closing struct {
	totals   calls.Totals
	headline string
	// warnings are the ways in which the file is less than the whole truth.
	warnings []string
}

// lost returns the number of events that are known to be missing.
func (c closing) lost() uint64 { return c.totals.Lost + c.totals.Unseen + c.totals.Unreadable }

// Exporter is a [pipeline.Output]. The file is whole only after [Exporter.Finish].
type Exporter struct {
	run *run
	// encoder takes the hits and calls. It is nil until the run begins.
	encoder encoder
}

// New returns an export to w. The caller must Release it.
func New(w *bufio.Writer, options Options) *Exporter {
	return &Exporter{run: &run{options: options, w: w, stacks: model.StackTexts{Spell: appendStack}}}
}

// Needs implements [pipeline.Output].
func (e *Exporter) Needs() model.Needs {
	needs := Needs(e.run.options.Grouping)
	needs.States = e.run.options.Why
	return needs
}

// Needs returns all that an export can show. It shows whatever of that a run has.
func Needs(grouping aggregate.Grouping) model.Needs {
	grouped := grouping.Needs()
	return model.Needs{
		Values: grouped.Values, Globals: grouped.Globals, Cgroups: grouped.Cgroups, ExactCgroups: grouped.ExactCgroups,
		Callers: true, Stacks: true, Comms: true, Pids: true, Calls: true, Ages: true, LoneExits: true, ProbeCost: true,
	}
}

// Begin implements [pipeline.Output].
func (e *Exporter) Begin(table *model.Table, progress pipeline.Progress) (err error) {
	if edition.Small {
		return ErrLeftOut
	}
	r, label := e.run, view.Labeller(table.Funcs)
	r.table, r.progress = table, progress
	for fn := range table.Funcs {
		r.labels = append(r.labels, text.Escape(label(fn)))
	}
	if r.options.Why {
		e.encoder, err = newWhyEncoder(r)
		return err
	}
	switch r.options.Format {
	case Pprof, Folded:
		e.encoder, err = newTreeEncoder(r)
	case HTML:
		e.encoder, err = newPage(r)
	case Chrome:
		e.encoder = newChrome(r)
	case CSV:
		e.encoder = newSheet(r)
	case TraceDat:
		e.encoder, err = newTraceDat(r)
	default:
		err = fmt.Errorf("there is no format %q", r.options.Format)
	}
	return err
}

// Hit implements [pipeline.Output].
func (e *Exporter) Hit(hit *model.Hit, within *calls.Call) error { return e.encoder.Hit(hit, within) }

// Call implements [pipeline.Output].
func (e *Exporter) Call(call *calls.Call) error { return e.encoder.Call(call) }

// Lost implements [pipeline.Output].
func (e *Exporter) Lost(loss model.Loss) error { return e.encoder.Lost(loss) }

// Start implements [calls.Starter].
func (e *Exporter) Start(call *calls.Call) error { return e.encoder.Start(call) }

// Leave implements [calls.Nester].
func (e *Exporter) Leave(call *calls.Call) error { return e.encoder.Leave(call) }

// Idle implements [pipeline.Output]. It flushes the writer, for the formats that are written as the run goes.
func (e *Exporter) Idle(uint64) error { return e.run.w.Flush() }

// End implements [pipeline.Output].
func (*Exporter) End() error { return nil }

// Finish follows End. It writes the rest of the file, with the notes on the state of
// the source, and returns the closing lines for stderr, which leave those notes out.
func (e *Exporter) Finish(notes []string) ([]string, error) {
	totals, shown := e.run.progress.Totals(), e.run.progress.Shown()
	end := closing{totals: totals, headline: totals.Headline(totals.Exact(shown))}
	if graph, ok := e.encoder.(*wallClock); ok {
		graph.settle()
		end.headline += "; " + graph.scope()
	}
	own := append(totals.Warnings(), e.encoder.caveats()...)
	if e.run.progress.Full() {
		own = append(own, fmt.Sprintf("The export stops at -n %d", shown))
	}
	for _, line := range slices.Concat(notes, own) {
		end.warnings = append(end.warnings, text.Escape(line))
	}
	if err := e.encoder.finish(end); err != nil {
		return nil, err
	}
	return append([]string{"Exported " + end.headline}, own...), e.run.w.Flush()
}

// Release frees the spool, if the format has one.
func (e *Exporter) Release() {
	if dat, ok := e.encoder.(*traceDat); ok && dat != nil {
		dat.pages.close()
	}
}
