package export

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/modeltest"
)

// marked has an untimed call and an approximate hit inside a call of 1 ms.
func marked() *script {
	const outer, jumper, copied = 0, 1, 2
	s := &script{table: modeltest.Pairs("outer", "jumper", "copied")}
	s.table.Probes[2*jumper+1].Tail = true
	s.table.Probes[2*copied].Role, s.table.Funcs[copied].Approximate = model.RoleHit, true
	s.enter(1000, 100, outer, 0, 1)
	s.enter(1100, 100, jumper, 1, 2)
	s.exit(1200, 100, jumper, 1, 99)
	s.enter(1300, 100, copied, 1, 3)
	s.exit(2000, 100, outer, 0, 10)
	return s
}

func TestMarksInFolded(t *testing.T) {
	got, stderr := marked().export(t, Folded)
	wantEqual(t, got, "outer;[self or untimed calls] 1000000\nouter;jumper (untimed) 0\n")
	wantText(t, stderr, "Exported 2 calls and 1 approximate hit in 1.00ms, 1 untimed")

	nothingTimed := marked()
	nothingTimed.records = nothingTimed.records[1:4]
	got, _ = nothingTimed.export(t, Folded)
	wantEqual(t, got, "[approximate];copied (approximate) 1\njumper (untimed) 1\n")
}

func TestMarksInCSV(t *testing.T) {
	wantText(t, marked().columns(t, "type", "func", "ret", "duration_ns", "self_ns", "note"), `call|jumper||||untimed: tail call
approximate|copied||||
call|outer|10|1000000||self_ns: at most 1000000
`)
}

func TestMarksInChrome(t *testing.T) {
	got, _ := marked().export(t, Chrome)
	wantText(t, got,
		`{"ph":"i","name":"jumper (untimed)","pid":100,"tid":100,"s":"t","ts":1100.000,"args":{"n":2}}`,
		`{"ph":"i","name":"copied (approximate)"`)
}

func TestMarksInTraceDat(t *testing.T) {
	wantText(t, consume(t, "trace-cmd", "report", "-i", marked().file(t, TraceDat)),
		"uprobe_untimed: func=jumper entered_ns=1100000", "func=copied (approximate)")
}

func TestMarksInPprof(t *testing.T) {
	content, _ := marked().export(t, Pprof)
	parsed, err := profile.Parse(strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]int64{}
	for _, sample := range parsed.Sample {
		for i, value := range sample.Value {
			if value != 0 {
				got[parsed.SampleType[i].Type+" "+sample.Location[0].Line[0].Function.Name] += value
			}
		}
	}
	want := map[string]int64{
		"calls outer": 1, "calls jumper": 1, "untimed jumper": 1,
		"time " + aggregate.UnsplitFrame: 1e6, "approximate copied (approximate)": 1,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNoFormatPassesACallWithoutResultThroughAFilter(t *testing.T) {
	const outer, jumper = 0, 1
	s := marked()
	s.table.FiltersResults, s.records = true, nil
	s.enter(1000, 100, outer, 0, 1)
	s.enter(1100, 100, jumper, 1, 2)
	s.exit(1200, 100, jumper, 1, 99)
	s.enter(1300, 100, jumper, 1, 3) // left by a longjmp
	s.exit(2000, 100, outer, 0, 10)
	for _, format := range []Format{Chrome, Folded, CSV} {
		if got, _ := s.export(t, format); strings.Contains(got, "jumper") {
			t.Errorf("%s has the call:\n%s", format, got)
		}
	}
	if got := consume(t, "trace-cmd", "report", "-i", s.file(t, TraceDat)); strings.Contains(got, "jumper") {
		t.Errorf("tracedat has the call:\n%s", got)
	}
}
