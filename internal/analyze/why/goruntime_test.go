package why

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/model"
)

func TestWorkOnGosOwnStackIsNamedPlainly(t *testing.T) {
	const cut = "continues on another stack"
	for names, want := range map[string]string{
		"runtime.(*mheap).allocSpan runtime.(*mheap).alloc.func1 runtime.systemstack":         "[allocating memory] < [Go runtime]",
		"runtime.(*mheap).allocManual runtime.copystack runtime.newstack runtime.morestack":   "[growing the stack] < [Go runtime]",
		"runtime.scanobject runtime.gcDrainN runtime.gcAssistAlloc.func2 runtime.systemstack": "[collecting garbage] < [Go runtime]",
		"runtime.goschedImpl runtime.gopreempt_m runtime.newstack runtime.morestack":          "[scheduling] < [Go runtime]",
		"runtime.gentraceback runtime.callers.func1 runtime.systemstack":                      "runtime.callers.func1 < [Go runtime]",
		"runtime.systemstack":         "runtime.systemstack < [Go runtime]",
		"compress runtime.asmcgocall": "compress < runtime.asmcgocall" + cut,
	} {
		stack := new(shapes).of(model.NewStack(stackOf(names).Frames(), cut), "main.handle", true).stack
		var shown []string
		for _, frame := range stack.Frames() {
			shown = append(shown, frame.Func)
		}
		if got := strings.Join(shown, " < ") + string(stack.Status()); got != want {
			t.Errorf("%s: %s", names, got)
		}
	}
}
