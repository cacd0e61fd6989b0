// Package export writes a saved run in the formats of other tools. docs/exports.md describes them.
package export

import (
	"bufio"
	"fmt"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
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

// Binary reports whether the format would garble a terminal.
func (f Format) Binary() bool { return f == Pprof || f == TraceDat }

// Options describes an export.
type Options struct {
	Format Format
	// Title names the run, usually by its file.
	Title string
	// Limit ends the run after this many hits or finished calls.
	Limit uint64
	// Started and ProbeCost are zero if unknown.
	Started   time.Time
	ProbeCost time.Duration
	// SpoolDir is where tracedat keeps its pages until the end; "" is the system's temporary folder.
	SpoolDir string
}

// run is what every format knows.
type run struct {
	Options
	w        *bufio.Writer
	table    *model.Table
	follower *calls.Follower
	// labels are the functions' names, escaped, and with their file where two are alike.
	labels []string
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
	calls.Totals
	headline string
	// warnings are the ways in which the file is less than the whole truth.
	warnings []string
}

// Exporter is a [model.Sink]. The file is whole only after [Exporter.Finish].
type Exporter struct {
	*calls.Follower
	run     *run
	counter counter
}

// New starts an export. The caller must Release it.
func New(w *bufio.Writer, table *model.Table, names model.Names, options Options) (*Exporter, error) {
	e := &Exporter{run: &run{Options: options, w: w, table: table}, counter: counter{limit: options.Limit}}
	r, label := e.run, view.Labeller(table.Funcs)
	for fn := range table.Funcs {
		r.labels = append(r.labels, text.Escape(label(fn)))
	}
	var err error
	if r.follower, err = calls.NewFollower(table, names, &e.counter, calls.Options{Symbols: true}); err != nil {
		return nil, err
	}
	e.Follower = r.follower
	switch options.Format {
	case Pprof:
		e.counter.encoder = pprofEncoder{newTree(r)}
	case Folded:
		e.counter.encoder = foldedEncoder{newTree(r)}
	case HTML:
		e.counter.encoder = newPage(r)
	case Chrome:
		e.counter.encoder = newChrome(r)
	case CSV:
		e.counter.encoder = newSheet(r)
	case TraceDat:
		e.counter.encoder, err = newTraceDat(r)
	default:
		err = fmt.Errorf("there is no format %q", options.Format)
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

// Finish follows Close. It writes the rest of the file, with the notes on the state of
// the source, and returns the closing lines for stderr, which leave those notes out.
func (e *Exporter) Finish(notes []string) ([]string, error) {
	end, shown := closing{Totals: e.Totals()}, e.counter.shown
	end.headline = end.Headline(end.Exact(shown))
	own := append(end.Warnings(), e.counter.caveats()...)
	if e.counter.full() {
		own = append(own, fmt.Sprintf("The export stops at -n %d", shown))
	}
	for _, line := range slices.Concat(notes, own) {
		end.warnings = append(end.warnings, text.Escape(line))
	}
	if err := e.counter.finish(end); err != nil {
		return nil, err
	}
	return append([]string{"Exported " + end.headline}, own...), e.run.w.Flush()
}

// Release frees the spool, if the format has one.
func (e *Exporter) Release() {
	if dat, ok := e.counter.encoder.(*traceDat); ok {
		dat.pages.close()
	}
}

// counter counts what the trace view would, and ends the run at the limit.
type counter struct {
	encoder
	shown, limit uint64
}

func (c *counter) full() bool { return c.limit != 0 && c.shown >= c.limit }

func (c *counter) took(err error) error {
	if c.shown++; err == nil && c.full() {
		return model.ErrEnough
	}
	return err
}

func (c *counter) Hit(hit *model.Hit, within *calls.Call) error {
	return c.took(c.encoder.Hit(hit, within))
}

func (c *counter) Call(call *calls.Call) error {
	err := c.encoder.Call(call)
	if call.Outcome.Unfinished() {
		return err
	}
	return c.took(err)
}
