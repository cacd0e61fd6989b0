package export

import (
	"fmt"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/modeltest"
)

const tooSmall model.StackStatus = "stack copy too small"

func unwound(table *model.Table) *model.Table {
	table.Stacks = true
	return table
}

// addUnwound adds a hit with a stack as a recording has it. See [modeltest.Unwound] for the frames.
func (s *script) addUnwound(p probe, status model.StackStatus, frames ...string) {
	s.records = append(s.records, p.RecordWith(modeltest.Unwound(status, frames...)))
}

// sourced has two calls from different lines of one function, one of them inlined, and a cut stack.
func sourced() *script {
	s := &script{table: unwound(modeltest.Points("f"))}
	s.addUnwound(probe{Time: 1}, model.StackWhole, "f:3", "g:10:inlined", "main:20")
	s.addUnwound(probe{Time: 2}, model.StackWhole, "f:3", "g:11:inlined", "main:20")
	s.addUnwound(probe{Time: 3}, tooSmall, "f:3", "h")
	return s
}

func TestFoldedPutsCutStacksUnderARootThatSaysSo(t *testing.T) {
	content, _ := sourced().export(t, Folded)
	wantEqual(t, content, "[incomplete stack: stack copy too small];h;f 1\nmain;g;f 2\n")
}

func TestRowsEndACutStackWithItsReason(t *testing.T) {
	for _, format := range []Format{CSV, Chrome, TraceDat} {
		content, _ := sourced().export(t, format)
		wantText(t, content, "f <- g <- main", "f <- h <- ... (stack copy too small)")
	}
}

func TestPprofHasLinesAndInlinedCalls(t *testing.T) {
	traces := consume(t, "go", "tool", "pprof", "-traces", "-lines", sourced().file(t, Pprof))
	wantText(t, traces,
		"1 f /src/app.c:3\ng /src/app.c:10 (inline)\nmain /src/app.c:20\n",
		"1 f /src/app.c:3\ng /src/app.c:11 (inline)\nmain /src/app.c:20\n",
		"h /bin/app\n[incomplete stack: stack copy too small]")
}

func TestPathsInsideACall(t *testing.T) {
	for name, c := range map[string]struct {
		status model.StackStatus
		stack  []string
		want   string
	}{
		"whole":               {model.StackWhole, []string{"inner", "b", "a", "outer:7", "main"}, "main;outer;a;b;inner"},
		"after a tail call":   {model.StackWhole, []string{"inner", "b", "a", "main"}, "main;outer;a;b;inner"},
		"cut beyond the call": {tooSmall, []string{"inner", "b", "a", "outer"}, "main;outer;a;b;inner"},
		"cut before the call": {
			tooSmall, []string{"inner", "b"}, "main;outer;[incomplete stack: stack copy too small];b;inner",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &script{table: unwound(modeltest.Pairs("outer", "inner"))}
			s.addUnwound(probe{Time: 0, SP: 900, Caller: 8}, model.StackWhole, "outer:5", "main")
			s.addUnwound(probe{Time: 10, Probe: 2, SP: 800, Caller: 16}, c.status, c.stack...)
			s.add(probe{Time: 11, Probe: 3, SP: 800})
			s.add(probe{Time: 100, Probe: 1, SP: 900})
			content, _ := s.export(t, Folded)
			wantEqual(t, content, "main;outer 99\n"+c.want+" 1\n")
		})
	}
}

func TestPprofHasTheLineAtWhichATracedCallCalls(t *testing.T) {
	s := &script{table: unwound(modeltest.Pairs("outer", "inner"))}
	s.addUnwound(probe{Time: 0, SP: 900}, model.StackWhole, "outer:5", "main:20")
	s.addUnwound(probe{Time: 10, Probe: 2, SP: 800}, model.StackWhole, "inner:1", "outer:7", "main:20")
	s.add(probe{Time: 11, Probe: 3, SP: 800})
	s.add(probe{Time: 100, Probe: 1, SP: 900})
	traces := consume(t, "go", "tool", "pprof", "-traces", "-lines", s.file(t, Pprof))
	wantText(t, traces, "1ns inner /src/app.c:1\nouter /src/app.c:7\nmain /src/app.c:20\n")
}

func TestAStackDeeperThanTheTreeKeepsItsInnerFrames(t *testing.T) {
	frames := []string{"f"}
	for i := range 2 * aggregate.MaxTreeDepth {
		frames = append(frames, fmt.Sprint("up", i))
	}
	s := &script{table: unwound(modeltest.Points("f"))}
	s.addUnwound(probe{Time: 1}, model.StackWhole, frames...)
	content, _ := s.export(t, Folded)
	wantText(t, content, "[incomplete stack: deeper than 256 frames];up253;up252;", ";up1;up0;f 1\n")
	if depth := strings.Count(content, ";") + 1; depth != aggregate.MaxTreeDepth {
		t.Errorf("the path has %d frames, want %d", depth, aggregate.MaxTreeDepth)
	}
}

func TestFramesAndStatusesStayText(t *testing.T) {
	s := &script{table: unwound(modeltest.Points("f"))}
	for i, word := range hostile {
		frames := []model.Frame{{Func: "f"}, {Func: word, Path: word, File: word, Line: 1}}
		stack := model.NewStack(frames, model.StackStatus(word))
		s.records = append(s.records, probe{Time: uint64(i)}.RecordWith(stack))
	}
	for _, format := range Formats {
		if content, _ := s.export(t, format); !format.Binary() {
			wantInert(t, content)
		}
	}
	wantInert(t, consume(t, "go", "tool", "pprof", "-raw", s.file(t, Pprof)))
}
