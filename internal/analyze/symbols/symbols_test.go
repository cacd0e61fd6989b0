package symbols

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func open(t *testing.T, path string) *elfsym.File {
	t.Helper()
	file, err := elfsym.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func find(t *testing.T, file *elfsym.File, name string) (elfsym.Symbol, elfsym.Offset) {
	t.Helper()
	functions, err := file.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	offset, err := file.Offset(functions[0].Address)
	if err != nil {
		t.Fatal(err)
	}
	return functions[0], offset
}

func TestAgreesWithAddr2line(t *testing.T) {
	for name, program := range map[string]*testkit.Fixture{
		"gcc -O0": testkit.C("testdata/inlines.c", "-g", "-O0"),
		"gcc -O2": testkit.C("testdata/inlines.c", "-g", "-O2"),
		"DWARF 4": testkit.C("testdata/inlines.c", "-gdwarf-4", "-O2"),
		"clang":   testkit.Clang("testdata/inlines.c", "-g", "-O2"),
	} {
		t.Run(name, func(t *testing.T) {
			file := open(t, program.Path(t))
			function, start := find(t, file, "outer")
			var resolver Resolver
			var got []string
			deepest := 0
			cmd := exec.Command(testkit.NeedTool(t, "addr2line"), "-fis", "-e", file.Path())
			for i := range function.Size {
				cmd.Args = append(cmd.Args, (function.Address + elfsym.Address(i)).String())
				frames := resolver.Frames(file, start+elfsym.Offset(i))
				deepest = max(deepest, len(frames))
				for depth, frame := range frames {
					got = append(got, fmt.Sprintf("%s %s:%d", frame.Func, filepath.Base(frame.File), frame.Line))
					if frame.Inlined != (depth < len(frames)-1) {
						t.Fatalf("wrongly marked as inlined or not: %v", frames)
					}
				}
			}
			if deepest != 3 {
				t.Errorf("the deepest inlining has %d frames", deepest)
			}
			// Each frame has a line with its name, and one that starts with FILE:LINE.
			var want []string
			for pair := range slices.Chunk(strings.Split(strings.TrimSpace(testkit.Run(t, cmd).OK(t).Stdout), "\n"), 2) {
				want = append(want, pair[0]+" "+strings.Replace(strings.Fields(pair[1])[0], ":?", ":0", 1))
			}
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("frame %d: got %s, want %s", i, got[i], want[i])
				}
			}
			if len(got) != len(want) {
				t.Errorf("got %d frames, want %d", len(got), len(want))
			}
		})
	}
}

func TestStrippedFunctionIsNamedByItsStart(t *testing.T) {
	function, start := find(t, open(t, testkit.C("testdata/inlines.c", "-O2").Path(t)), "outer")
	stripped := open(t, testkit.C("testdata/inlines.c", "-O2", "-s").Path(t))
	want := []Frame{{Func: fmt.Sprintf("inlines+%#x", uint64(start)), Path: stripped.Path()}}
	var resolver Resolver
	for i := range elfsym.Offset(function.Size) {
		if got := resolver.Frames(stripped, start+i); !slices.Equal(got, want) {
			t.Fatalf("at +%d: got %v, want %v", i, got, want)
		}
	}
}

func TestGoAgreesWithItsRuntime(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	file := open(t, self)
	function, start := find(t, file, "strings.Map")
	entry := reflect.ValueOf(strings.Map).Pointer()
	var resolver Resolver
	inlined := 0
	for i := range uintptr(function.Size - 1) {
		var want []Frame
		// The runtime takes return addresses, and expands inlining only if another address follows.
		for calls := runtime.CallersFrames([]uintptr{entry + i + 1, 0}); ; {
			call, _ := calls.Next()
			if call.Line == 0 {
				break
			}
			want = append(want, Frame{call.Function, file.Path(), call.File, call.Line, call.Func == nil})
		}
		if got := resolver.Frames(file, start+elfsym.Offset(i)); want != nil && !slices.Equal(got, want) {
			t.Fatalf("at +%d: got %v, want %v", i, got, want)
		}
		inlined += max(len(want)-1, 0)
	}
	if inlined == 0 {
		t.Error("nothing was inlined")
	}
}
