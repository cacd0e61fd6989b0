package export

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/modeltest"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

type probe = modeltest.Fetched

// script is a run to export.
type script struct {
	table    *model.Table
	names    modeltest.Names
	records  []*model.Record
	notes    []string
	limit    uint64
	grouping aggregate.Grouping
	why      bool
	min      time.Duration
}

const damageNote = "the recording is truncated after byte 99"

func (s *script) add(p probe) { s.records = append(s.records, p.Record()) }

// enter and exit take microseconds, and a depth that stands for the stack pointer.
func (s *script) enter(micros uint64, tid, fn, depth int, n int64) {
	s.add(probe{Time: micros * 1000, CPU: tid % 2, Tid: tid, Probe: 2 * fn, SP: uint64(1<<20 - 64*depth), N: n})
}

func (s *script) exit(micros uint64, tid, fn, depth int, n int64) {
	s.add(probe{Time: micros * 1000, CPU: tid % 2, Tid: tid, Probe: 2*fn + 1, SP: uint64(1<<20 - 64*depth), N: n})
}

// nested has two threads, a loss, a call that the loss leaves unfinished, and a damaged end.
func nested() *script {
	const outer, inner = 0, 1
	s := &script{table: modeltest.Pairs("outer", "ns::inner"), notes: []string{damageNote}}
	s.enter(1000, 100, outer, 0, 1)
	s.enter(1100, 100, inner, 1, 2)
	s.enter(1150, 101, inner, 0, 3)
	s.exit(1300, 100, inner, 1, -20)
	s.exit(1550, 101, inner, 0, 30)
	s.exit(2000, 100, outer, 0, 10)
	s.enter(3000, 100, outer, 0, 4)
	s.records = append(s.records, &model.Record{Time: 4000_000, CPU: 1, Lost: 7})
	return s
}

// hostile are names and strings that some reader would like to run, split or convert.
var hostile = []string{
	"=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(1)", "\t=1", "a;=1+1", "007", "1/2", "TRUE", "mar1", `a,"b"`,
	"</script><script>window.hacked=1</script>", "<img src=x onerror=window.hacked=1>", "<!--<script>", "/*data*/",
	"a;b 12\nc 3", "f 12", "#f", "\x1b[2J\x07", "\u202egpj", "\xff\xfe", "%s%n\\", "héllo",
}

// hostileRun uses each as the name of a function, a value, a thread and a caller, and as a string.
func hostileRun() *script {
	s := &script{table: modeltest.Pairs(hostile...), names: modeltest.Names{}, notes: hostile}
	text := modeltest.Points("").Probes[0]
	for i, word := range hostile {
		entry := &s.table.Probes[2*i]
		entry.Fields, entry.Values = text.Fields, slices.Clone(text.Values)
		entry.Values[0].Name, s.table.Funcs[i].Path, s.names[uint64(i+1)] = word, word, word
		s.add(probe{Time: uint64(1000 + 10*i), Tid: 100 + i, Probe: 2 * i, Comm: word, S: word, Caller: uint64(i+1)<<12 + 8})
		s.add(probe{Time: uint64(1005 + 10*i), Tid: 100 + i, Probe: 2*i + 1, Comm: word})
	}
	return s
}

// export returns the file's content and the lines for stderr.
func (s *script) export(t testing.TB, format Format) (content, stderr string) {
	t.Helper()
	var out bytes.Buffer
	e := New(bufio.NewWriter(&out), Options{Format: format, Title: "<i>run</i>", Grouping: s.grouping, Why: s.why, Min: s.min})
	sink, err := pipeline.New(s.table, s.names, e, s.limit)
	if err != nil {
		t.Fatal(err)
	}
	defer e.Release()
	for _, record := range s.records {
		if err := sink.Record(record); err != nil && !errors.Is(err, model.ErrEnough) {
			t.Fatal(err)
		}
	}
	if err := sink.Close(model.End{}); err != nil {
		t.Fatal(err)
	}
	lines, err := e.Finish(s.notes)
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), strings.Join(lines, "\n")
}

func (s *script) file(t testing.TB, format Format) string {
	t.Helper()
	content, _ := s.export(t, format)
	return save(t, "run."+string(format), content)
}

func save(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// consume runs a real reader, which must not complain, and returns its output with runs of spaces made one.
func consume(t *testing.T, tool string, args ...string) string {
	t.Helper()
	got := testkit.Run(t, exec.Command(testkit.NeedTool(t, tool), args...)).OK(t)
	if got.Stderr != "" {
		t.Errorf("%s complains: %s", tool, got.Stderr)
	}
	var b strings.Builder
	for line := range strings.Lines(got.Stdout) {
		b.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	return b.String()
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.4000s", part, text)
		}
	}
}

func wantEqual(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%.4000s\nwant:\n%.4000s", got, want)
	}
}

func wantInert(t *testing.T, text string) {
	t.Helper()
	if i := strings.IndexAny(text, "\x1b\x07\t\r\u202e\ufffd"); i >= 0 {
		t.Errorf("a terminal would act on %q", text[i:min(i+20, len(text))])
	}
}

func TestEveryFormatReportsLossesAndKeepsTextInert(t *testing.T) {
	for _, format := range Formats {
		_, stderr := nested().export(t, format)
		wantText(t, stderr, "Exported 3 calls in 3.00ms, 1 unfinished, 7 lost", "open when events were lost")
		if content, _ := hostileRun().export(t, format); !format.Binary() {
			wantInert(t, content)
		}
		limited := nested()
		limited.limit = 1
		_, stderr = limited.export(t, format)
		wantText(t, stderr, "Exported 1 call ", "2 unfinished", "stops at -n 1")
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, os.ErrInvalid }

func TestEveryFormatReportsAFailedWrite(t *testing.T) {
	for _, format := range Formats {
		e := New(bufio.NewWriterSize(fullDisk{}, 16), Options{Format: format})
		sink, err := pipeline.New(nested().table, modeltest.NoNames{}, e, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, record := range nested().records {
			_ = sink.Record(record) // even a caller that goes on must hear of it
		}
		_ = sink.Close(model.End{})
		if _, err := e.Finish(nil); !errors.Is(err, os.ErrInvalid) {
			t.Errorf("%s: %v", format, err)
		}
		e.Release()
	}
}

func BenchmarkExport(b *testing.B) {
	for _, format := range Formats {
		b.Run(string(format), func(b *testing.B) {
			e := New(bufio.NewWriter(io.Discard), Options{Format: format, SpoolDir: b.TempDir()})
			sink, err := pipeline.New(nested().table, modeltest.NoNames{}, e, 0)
			if err != nil {
				b.Fatal(err)
			}
			defer e.Release()
			b.ReportAllocs()
			var record model.Record
			for i := 0; b.Loop(); i++ {
				probe{Time: uint64(i) * 1500, Tid: 100, Probe: i % 2, N: int64(i)}.Fill(&record)
				if err := sink.Record(&record); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
