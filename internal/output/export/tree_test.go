package export

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/modeltest"
	"github.com/uprobe/uprobe/internal/text"
)

func withStacks(table *model.Table) *model.Table {
	table.Stacks, table.Formats = true, append(table.Formats, modeltest.StackFormat())
	return table
}

// walked is the root of the stacks that the kernel walked.
const walked = "[incomplete stack: unchecked walk of frame pointers];"

// addStacked takes the pages of the function and of its callers, of which the kernel's walk skips the first.
func (s *script) addStacked(p probe, pages ...uint64) {
	p.Caller = pages[1]<<12 + 8
	walk := []uint64{pages[0]<<12 + 8}
	for _, page := range pages[2:] {
		walk = append(walk, page<<12+8)
	}
	s.records = append(s.records, p.Record(), modeltest.Stack(p.Time, p.Tid, walk...))
}

func TestFoldedWeighsSelfTime(t *testing.T) {
	content, _ := nested().export(t, Folded)
	wantEqual(t, content, "ns::inner 400000\nouter 800000\nouter;ns::inner 200000\n")
}

func TestFoldedCountsHitsByStack(t *testing.T) {
	s := &script{table: withStacks(modeltest.Points("f")), names: modeltest.Names{1: "f", 2: "g", 3: "main"}}
	s.addStacked(probe{Time: 1}, 1, 2, 3)
	s.addStacked(probe{Time: 2}, 1, 2, 3)
	s.addStacked(probe{Time: 3}, 1, 9, 3)
	s.records = append(s.records, &model.Record{Time: 4, Lost: 5})
	content, _ := s.export(t, Folded)
	wantEqual(t, content, walked+"main;0x9008;f 1\n"+walked+"main;g;f 2\n[lost events] 5\n")
}

func TestCallsStayInsideTheirCallersWhateverTheStackShows(t *testing.T) {
	s := &script{table: withStacks(modeltest.Pairs("outer", "inner")), names: modeltest.Names{1: "outer", 2: "inner", 3: "main", 4: "a", 5: "b"}}
	s.addStacked(probe{Time: 0, SP: 900}, 1, 3)
	s.addStacked(probe{Time: 10, Probe: 2, SP: 800}, 2, 5, 4, 1, 3)
	s.add(probe{Time: 11, Probe: 3, SP: 800})
	s.addStacked(probe{Time: 20, Probe: 2, SP: 800}, 2, 5, 3) // no frame pointers in a and outer
	s.add(probe{Time: 22, Probe: 3, SP: 800})
	s.add(probe{Time: 100, Probe: 1, SP: 900})
	content, _ := s.export(t, Folded)
	wantEqual(t, content, walked+"main;outer 97\n"+walked+"main;outer;a;b;inner 1\n"+walked+"main;outer;b;inner 2\n")
}

// flamegraph.pl takes a number before the weight for a second weight.
var foldedLine = regexp.MustCompile(`^([^# ].*?)( \d+(?:\.\d*)?)? (\d+)\n$`)

func TestFoldedNamesCannotAddFramesOrWeight(t *testing.T) {
	content, _ := hostileRun().export(t, Folded)
	for line := range strings.Lines(content) {
		match := foldedLine.FindStringSubmatch(line)
		if match == nil {
			t.Fatalf("not a folded line: %q", line)
		}
		path, secondWeight, weight := match[1], match[2], match[3]
		if strings.Count(path, ";") != 1 {
			t.Errorf("want a caller and a function: %q", line)
		}
		if secondWeight != "" {
			t.Errorf("the name ends in what passes for a weight: %q", line)
		}
		if weight != "5" {
			t.Errorf("want the weight 5: %q", line)
		}
	}
	if lines := strings.Count(content, "\n"); lines != len(hostile) {
		t.Errorf("got %d lines for %d calls", lines, len(hostile))
	}
}

func foldedTotal(content string) (total int) {
	for line := range strings.Lines(content) {
		n, _ := strconv.Atoi(line[strings.LastIndexByte(line, ' ')+1 : len(line)-1])
		total += n
	}
	return total
}

func TestAFullTreeKeepsEveryEvent(t *testing.T) {
	const hits = 40_000
	s := &script{table: withStacks(modeltest.Points("f"))}
	for i := range uint64(hits) {
		s.addStacked(probe{Time: i}, 1, 2, 10+i)
	}
	content, stderr := s.export(t, Folded)
	wantText(t, stderr, "went under [other stacks]")
	wantText(t, content, "[other stacks];f ")
	if total := foldedTotal(content); total != hits {
		t.Errorf("%d hits of %d are left", total, hits)
	}
}

func TestDeepRecursionKeepsItsTime(t *testing.T) {
	const depth = 1000
	s := &script{table: modeltest.Pairs("f")}
	for i := range depth {
		s.enter(uint64(i), 100, 0, i, 0)
	}
	for i := range depth {
		s.exit(uint64(depth+i), 100, 0, depth-1-i, 0)
	}
	content, stderr := s.export(t, Folded)
	wantText(t, stderr, "744 events deeper than 256 frames")
	if got, want := foldedTotal(content), (2*depth-1)*1000; got != want {
		t.Errorf("the lines add up to %d ns, want %d", got, want)
	}
	if lines := strings.Count(content, "\n"); lines != aggregate.MaxTreeDepth {
		t.Errorf("%d lines, want %d", lines, aggregate.MaxTreeDepth)
	}
}

func TestPprofReadsIt(t *testing.T) {
	pprof := func(s *script, args ...string) string {
		return consume(t, "go", append(append([]string{"tool", "pprof", "-nodefraction=0"}, args...), s.file(t, Pprof))...)
	}
	wantText(t, pprof(nested(), "-top", "-unit=us"), "Type: time", "7 lost", damageNote,
		"800us 57.14% 57.14% 1000us 71.43% outer\n", "600us 42.86% 100% 600us 42.86% ns::inner\n")
	wantText(t, pprof(nested(), "-top", "-sample_index=calls"), "2 66.67% 66.67% 2 66.67% ns::inner\n")
	wantText(t, pprof(nested(), "-top", "-sample_index=unfinished"), "1 100% 100% 1 100% outer\n")

	hits := &script{table: withStacks(modeltest.Points("f")), names: modeltest.Names{2: "g", 3: "main"}}
	hits.addStacked(probe{Time: 1}, 1, 2, 3)
	wantText(t, pprof(hits, "-traces"), "Type: calls", "1 f\ng\nmain\n")

	traces := pprof(hostileRun(), "-traces")
	wantInert(t, traces)
	for _, word := range hostile {
		wantText(t, traces, "5ns "+text.Escape(word)+"\n")
	}
}
