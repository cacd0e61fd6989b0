package export

import (
	"cmp"
	_ "embed" // the page's parts
	"encoding/json"
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/sorting"
	"github.com/uprobe/uprobe/internal/text"
)

var (
	//go:embed page/page.html
	pageMarkup string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/flame.js
	flameScript string
	//go:embed page/why.js
	whyScript string
	//go:embed page/page.js
	pageScript string
)

// The run goes into the page only as JSON, which its script shows only as text. These types are what page.js reads.

type pageRun struct {
	Title       string        `json:"title"`
	Started     time.Time     `json:"started,omitzero"`
	Elapsed     time.Duration `json:"elapsed"`
	ProbeCost   time.Duration `json:"probeCost"`
	Lost        uint64        `json:"lost"`
	Gaps        uint64        `json:"unsizedGaps"`
	Warnings    []string      `json:"warnings,omitempty"`
	Timed       bool          `json:"timed"`
	Summed      string        `json:"summed,omitempty"`
	SlowestEach int           `json:"slowestEach"`
	SpanLength  uint64        `json:"spanLength"`
	Spans       []pageSpan    `json:"spans"`
	Heap        *pageHeap     `json:"heap,omitempty"`
	Why         *pageWhy      `json:"why,omitempty"`
}

type pageFunc struct {
	Name        string           `json:"name"`
	Path        string           `json:"path"`
	Hits        uint64           `json:"hits"`
	Calls       uint64           `json:"calls"`
	Untimed     uint64           `json:"untimed"`
	Inflated    uint64           `json:"inflated"`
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

type pageFrame struct {
	Name    string `json:"name"`
	Path    string `json:"path,omitempty"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Inlined bool   `json:"inlined,omitempty"`
}

type slowCall struct {
	Duration time.Duration `json:"duration"`
	At       uint64        `json:"at"`
	Thread   string        `json:"thread"`
	Args     string        `json:"args"`
	Result   string        `json:"result"`
	From     string        `json:"from"`
	// Unfinished says that Duration is only how long the call has lasted.
	Unfinished bool `json:"unfinished,omitempty"`
}

type pageSpan struct {
	Events uint64 `json:"events"`
	Gaps   uint64 `json:"gaps"`
}

// pagePart is what is written at once.
type pagePart interface {
	pageRun | pageFunc | pageFrame | pageFinding | pageTimeline
}

// writeJSON relies on encoding/json to escape <, so that no text can end the script element.
func writeJSON[T pagePart](r *run, v T, after string) error {
	encoded, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return r.write(append(encoded, after...))
}

// writeList writes a member of the page's data. Each list ends in a null, which spares its elements from knowing
// whether they are the last.
func writeList[T pagePart](r *run, name string, list iter.Seq[T]) error {
	r.w.WriteString(`"` + name + `":[`)
	for element := range list {
		if err := writeJSON(r, element, ",\n"); err != nil {
			return err
		}
	}
	return r.write([]byte("null],"))
}

func (p *page) finish(end closing) error {
	rows := slices.Clone(p.funcs.Rows())
	sorting.Sort(rows, func(a, b *aggregate.Row[slowCall]) int { return cmp.Compare(a.Func, b.Func) })
	funcs := func(yield func(pageFunc) bool) {
		for _, row := range rows {
			if !yield(p.funcData(row)) {
				return
			}
		}
	}
	return writePage(p.run, p.runData(end), p.paths.tree, func() error { return writeList(p.run, "funcs", funcs) })
}

// writePage writes the data a piece at a time, as a copy of it all would double the memory.
// writeLists adds those that only this kind of page has.
func writePage(r *run, data pageRun, tree *aggregate.Tree, writeLists func() error) error {
	markup := strings.NewReplacer("/*style*/", pageStyle, "/*script*/", flameScript+whyScript+pageScript).Replace(pageMarkup)
	beforeData, afterData, _ := strings.Cut(markup, "/*data*/")
	w := r.w

	w.WriteString(beforeData + `{"run":`)
	if err := writeJSON(r, data, ",\n"); err != nil {
		return err
	}
	if err := writeLists(); err != nil {
		return err
	}
	w.WriteString(`"frames":[`)
	for _, label := range tree.Labels() {
		if err := writeJSON(r, pageFrame(label), ","); err != nil {
			return err
		}
	}
	w.WriteString("null],\n" + `"nodes":[`)
	for node := range tree.Nodes() {
		fmt.Fprintf(w, "[%d,%d,%d,%d,%d,%d,%d", node.Depth, node.Label,
			exactCount(node), node.Counts.Unfinished, node.Self, untimedCount(node.Counts), node.Counts.Approximate)
		if tree.Summed() != nil {
			fmt.Fprintf(w, `,"%d"`, HTML.sumOf(node)) // a string, as JavaScript would round a large number
		}
		w.WriteString("],")
	}
	w.WriteString("null]}" + afterData)
	return nil
}

// pageData returns what every page has.
func (r *run) pageData(end closing) pageRun {
	return pageRun{
		Title:     text.Escape(r.options.Title),
		Started:   r.options.Started,
		Elapsed:   end.totals.Elapsed(),
		ProbeCost: r.options.ProbeCost,
		Lost:      end.lost(),
		Gaps:      end.totals.UnsizedGaps,
		Warnings:  end.warnings,
	}
}

func (p *page) runData(end closing) pageRun {
	spans, spanLength := p.timeline.Spans(uint64(end.totals.Elapsed()))
	data := p.run.pageData(end)
	data.Timed, data.SlowestEach, data.SpanLength = p.paths.tree.Totals().Timed, p.slowestEach, spanLength
	if summed := p.paths.tree.Summed(); summed != nil {
		data.Summed = text.Escape(summed.ValueName)
	}
	for _, span := range spans {
		data.Spans = append(data.Spans, pageSpan(span))
	}
	return data
}

func (p *page) funcData(row *aggregate.Row[slowCall]) pageFunc {
	durations := &row.Latency.Durations
	data := pageFunc{
		Name:        p.run.labels[row.Func],
		Path:        text.Escape(p.run.table.Funcs[row.Func].Path),
		Hits:        row.Counts.Hits,
		Calls:       row.Counts.Returned,
		Untimed:     untimedCount(row.Counts),
		Inflated:    row.Counts.Inflated,
		Unfinished:  row.Counts.Unfinished,
		Approximate: row.Counts.Approximate,
		Total:       row.Times.Total,
		Self:        row.Times.Self,
		SelfAtMost:  row.Times.SelfAtMost,
		Spread:      durations.Spread(),
		FirstOctave: bits.Len64(uint64(durations.Min)),
	}
	for _, bar := range durations.Bars() {
		data.Octaves = append(data.Octaves, bar.Count)
	}
	for _, call := range row.Latency.Slowest {
		data.Slowest = append(data.Slowest, call.Description)
	}
	return data
}
