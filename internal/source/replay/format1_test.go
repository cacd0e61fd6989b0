package replay_test

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/output/export"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/source/replay"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

// oldRecording is a file in testdata/format1, and what its program did.
type oldRecording struct {
	// events counts hits and calls, and untimed those among them that left by a jump.
	events, untimed int
	// approximate counts the further hits that are in inlined copies.
	approximate int
	// shows has parts of the text of the trace view, in order.
	shows []string
}

var jumpsShown = []string{
	"forward(n=0) = -1  ", "around(n=0) = 0  ", "forward(n=1)  untimed (tail call)\n", "around(n=1) = 3  ",
	"forward(n=2)  untimed (tail call)\n", "forward(n=3)  untimed (tail call)\n", "around(n=3) = 7  ",
}

var oldRecordings = map[string]oldRecording{
	"kernel":    {events: 11, shows: []string{"leaf(n=0) = 0  ", "outer(n=0) = 1  ", "outer(n=3) = 7  "}},
	"exits":     {events: 8, untimed: 3, shows: jumpsShown},
	"guards":    {events: 8, untimed: 3, shows: jumpsShown},
	"returns":   {events: 4, shows: []string{"forward(...) = -1\n", "forward(...)  untimed (tail call)\n"}},
	"stacks":    {events: 4, shows: []string{"outer(n=0)\n", " outer\n", " main\n", "outer(n=3)\n"}},
	"filter":    {events: 1, shows: []string{"forward(n=0) = -1  "}},
	"arguments": {events: 2, shows: []string{"outer(n=2) = 5  ", "outer(n=3) = 7  "}},
	"inlined":   {events: 1, approximate: 2, shows: []string{"twice(n=1)  approximate\n", "twice(n=2)  approximate\n", "twice(n=3)\n"}},
	"strings":   {events: 1, shows: []string{`greet(name="world", at={x=3, y=4})`}},
	"deep":      {events: 1, shows: slices.Concat([]string{" bottom\n"}, slices.Repeat([]string{" descend\n"}, 13), []string{" main\n"})},
	"pending":   {events: 14, shows: []string{"bottom(n=0) = 0  ", " bottom\n", " descend\n", " descend\n", "descend(n=12) = 0  ", " main\n"}},
	"go":        {events: 3, shows: []string{"main.split(n=0) = (0, true)  ", "main.split(n=2) = (1, true)  "}},
}

func openOld(t *testing.T, name string) *replay.Source {
	t.Helper()
	encoded, err := os.ReadFile(filepath.Join("testdata/format1", name+".rec.gz.base64"))
	if err != nil {
		t.Fatal(err)
	}
	content, err := base64.StdEncoding.DecodeString(string(encoded))
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	source, err := replay.Open(t.Context(), file, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(source.Close)
	return source
}

func replayWhole(t *testing.T, source *replay.Source, output pipeline.Output) calls.Totals {
	t.Helper()
	sink, err := source.Pipeline(output, 0)
	if err != nil {
		t.Fatal(err)
	}
	if err := source.Replay(sink); err != nil {
		t.Fatal(err)
	}
	if len(source.Notes) > 0 {
		t.Errorf("the recording is not whole: %q", source.Notes)
	}
	return sink.Totals()
}

func showOld(t *testing.T, name string, options view.Options) (string, view.Summary) {
	t.Helper()
	source := openOld(t, name)
	options.Stack = source.Table.Stacks && options.Kind == view.Trace
	var out strings.Builder
	v := view.New(bufio.NewWriter(&out), options)
	replayWhole(t, source, v)
	return out.String(), v.Summary()
}

func TestFormat1InTheTraceView(t *testing.T) {
	for name, old := range oldRecordings {
		t.Run(name, func(t *testing.T) {
			text, _ := showOld(t, name, view.Options{Kind: view.Trace})
			rest := text
			for _, part := range old.shows {
				var found bool
				if _, rest, found = strings.Cut(rest, part); !found {
					t.Fatalf("%q is missing or out of order in:\n%s", part, text)
				}
			}
		})
	}
}

func TestFormat1AddsUpInEveryView(t *testing.T) {
	type row struct {
		Type  string
		Count int
		// Untimed is a count in a row of totals, and true in a call's line.
		Untimed json.RawMessage
	}
	for name, old := range oldRecordings {
		kinds := []view.Kind{view.Trace, view.Count}
		if openOld(t, name).Table.Calls {
			kinds = append(kinds, view.Latency, view.Graph)
		}
		for _, kind := range kinds {
			t.Run(name+"/"+string(kind), func(t *testing.T) {
				_, summary := showOld(t, name, view.Options{Kind: kind})
				if !summary.Complete() {
					t.Errorf("events are missing: %q", summary.Lines)
				}
				text, _ := showOld(t, name, view.Options{Kind: kind, JSON: true})
				var events, untimed int
				for _, r := range testkit.JSONLines[row](t, text) {
					n, _ := strconv.Atoi(string(r.Untimed))
					events, untimed = events+r.Count+n, untimed+n
					if kind == view.Trace {
						events++
					}
				}
				if want := old.events + old.approximate; events != want {
					t.Errorf("%d events, want %d:\n%s", events, want, text)
				}
				if timed := kind == view.Latency || kind == view.Graph; timed && untimed != old.untimed {
					t.Errorf("%d untimed calls, want %d:\n%s", untimed, old.untimed, text)
				}
			})
		}
	}
}

func TestFormat1InEveryExport(t *testing.T) {
	for name, old := range oldRecordings {
		for _, format := range export.Formats {
			t.Run(name+"/"+string(format), func(t *testing.T) {
				source := openOld(t, name)
				var out strings.Builder
				e := export.New(bufio.NewWriter(&out), export.Options{Format: format})
				defer e.Release()
				totals := replayWhole(t, source, e)
				lines, err := e.Finish(nil)
				if err != nil {
					t.Fatal(err)
				}
				if want := fmt.Sprintf("Exported %d ", old.events); !strings.HasPrefix(lines[0], want) {
					t.Errorf("%q does not start with %q", lines[0], want)
				}
				if got := totals.Calls[calls.Untimed]; got != uint64(old.untimed) {
					t.Errorf("%d untimed calls, want %d", got, old.untimed)
				}
				// pprof is compressed.
				if fn := source.Table.Funcs[0].Name; format != export.Pprof && !strings.Contains(out.String(), fn) {
					t.Errorf("%s is not in the export", fn)
				}
			})
		}
	}
}

func TestFormat1KeepsItsLosses(t *testing.T) {
	text, summary := showOld(t, "lost", view.Options{Kind: view.Trace})
	if !strings.Contains(text, " LOST ") {
		t.Error("the trace shows no gap")
	}
	if calls := summary.Shown + summary.Lost; calls != 2000 {
		t.Errorf("%d calls were shown or lost, want 2000", calls)
	}
}
