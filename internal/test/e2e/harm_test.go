package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

const harmSources = "../../probe/place/testdata/harm"

var (
	stackPrograms  = testkit.Script("PLAIN", `sh -e "$1/stacks.sh"`, harmSources).Needs("g++")
	nopProgram     = testkit.C(harmSources+"/nops.c", "-O2", "-g").Only("amd64")
	longNopProgram = longNopWith()
	textrelProgram = testkit.Script("textrel", `
		$CC -O2 -fno-pic -mcmodel=large -shared -Wl,-z,notext,-z,pack-relative-relocs -o "$DIR/libtextrel.so" "$1"
		echo 'long *local(void), *global(void); int main(void) { return *local() + *global(); }' |
			$CC -o "$OUT" -x c - -L"$DIR" -ltextrel -Wl,-rpath,'$ORIGIN'`, harmSources+"/textrel.c").Only("amd64")
)

// Each of these programs but PLAIN goes wrong under a kernel return probe on leaf.
func TestLiveReturnsSurviveSignals(t *testing.T) {
	testkit.OnKernels(t, "6.12", "arm64")
	testkit.NeedTracing(t)
	dir := filepath.Dir(stackPrograms.Copy(t))
	const kernel, exits = "kernel return probe;", "the function's own exits;"
	for _, c := range []struct {
		program, method string
		leafReturns     int
		hostOnly        bool
	}{
		{"PLAIN", kernel, 1, false},
		{"SWITCH", exits, 1, false},
		{"THROW", exits, 0, false},
		{"CANCEL", exits, 0, false},
		{"INLINE", exits, 1, false},
		{"IMPORT", exits, 1, true},
		{"SYSCALL", exits, 1, true},
		{"POINTER", exits, 1, true},
		{"DLOPEN", exits, 1, true},
		{"LINKED", exits, 1, true},
		{"STATIC", exits, 1, true},
	} {
		if c.hostOnly && testkit.InGuest() {
			continue // they differ only in how the stack is found, which no kernel affects
		}
		t.Run(c.program, func(t *testing.T) {
			program := filepath.Join(dir, c.program)
			rows, result := runJSON(t, "trace", program, "leaf", "note", "--ret", "s32", "--explain", "--", program)
			if result.OK(t).Stdout != "7 1\n" {
				t.Errorf("the program's output changed: %v", result)
			}
			// A machine with shadow stacks or a filtering kernel rightly gives exits to all.
			if c.method == exits || testkit.InGuest() {
				wantText(t, result.Stderr, c.method)
			}
			returns := 0
			for _, call := range ofType(rows, "call") {
				if call.Func == "leaf" && string(call.Ret) == "7" {
					returns++
				}
			}
			if returns != c.leafReturns {
				t.Errorf("leaf returned 7 %d times, want %d: %+v", returns, c.leafReturns, rows)
			}
		})
	}
}

func TestLiveFiveByteNopsDoNoHarm(t *testing.T) {
	testkit.OnKernels(t, "6.18")
	testkit.NeedTracing(t)
	program := nopProgram.Copy(t)
	rows, result := runJSON(t, "count", program, "padded", "nops.c:16", "nops.c:24", "usdt:nops:mark", "--", program)
	if result.OK(t).Stdout != "84 84 0\n" {
		t.Errorf("the program's output changed: %v", result)
	}
	if len(rows) != 4 {
		t.Errorf("want a row for each site: %+v", rows)
	}
	for site, count := range countsOf(rows) {
		if count != 3 {
			t.Errorf("%s was counted %d times, want 3", site, count)
		}
	}
	rows, _ = runJSON(t, "trace", program, "usdt:nops:mark", "--arg", "n=arg1", "--", program)
	if len(rows) != 3 || string(rows[0].Args["n"]) != "10" {
		t.Errorf("the moved USDT probe read %+v", rows)
	}
}

var upsetByTrampoline = map[string]*testkit.Fixture{
	"unwinds in a signal handler":       longNopWith("-DUNWINDS"),
	"dispatches its system calls":       longNopWith("-DDISPATCHES"),
	"dispatches them by way of syscall": longNopWith("-DDISPATCHES_BY_NUMBER"),
	"grows its own heap":                longNopWith("-DGROWS_HEAP"),
}

func longNopWith(flags ...string) *testkit.Fixture {
	return testkit.C(harmSources+"/longnop.c", append(flags, "-O2", "-fcf-protection=none")...).Only("amd64")
}

// The guests' kernels refuse the nop, and newer ones rewrite it. Either way the program and the values must be the same.
func TestLiveTenByteNopIsProbedWhereThatIsSafe(t *testing.T) {
	testkit.OnKernels(t, "6.12", "6.18")
	testkit.NeedTracing(t)
	const onNop = ", on nop"
	program := longNopProgram.Copy(t)
	rows, result := runJSON(t, "count", program, "padded", "--explain", "--", program)
	if result.OK(t).Stdout != "21 21 0\n" || countsOf(rows)["padded"] != 3 {
		t.Errorf("counted %+v: %v", rows, result)
	}
	// A probe on the nop is the kernel's to accept, so a definition by hand says what to expect.
	if want := kernelProbes(t, program, "padded"); strings.Contains(result.Stderr, onNop) != want {
		t.Errorf("the kernel's acceptance of the nop is %t, but: %v", want, result)
	}
	rows, _ = runJSON(t, "trace", program, "padded", "--arg", "n=arg1:s64", "--caller", "--", program)
	for _, row := range rows {
		if string(row.Args["n"]) != "10" || !strings.HasPrefix(row.Caller, "main") {
			t.Errorf("read %+v", row)
		}
	}
	if len(rows) != 3 {
		t.Errorf("want 3 hits: %+v", rows)
	}

	for habit, fixture := range upsetByTrampoline {
		upset := fixture.Copy(t)
		rows, result = runJSON(t, "count", upset, "padded", "--explain", "--", upset)
		if strings.Contains(result.OK(t).Stderr, onNop) || countsOf(rows)["padded"] != 3 {
			t.Errorf("the trampoline could harm a program that %s: %+v, %v", habit, rows, result)
		}
	}
}

// kernelProbes reports whether the kernel lets a probe on a function's first instruction be enabled.
func kernelProbes(t *testing.T, program, function string) bool {
	t.Helper()
	file, err := elfsym.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.Named(function)
	if err != nil {
		t.Fatal(err)
	}
	offset, err := file.Offset(symbols[0].Address)
	if err != nil {
		t.Fatal(err)
	}
	const script = `cd "$1"; mkdir "instances/$2"; echo "p:$2/nop $3" >>uprobe_events
		echo 1 >"instances/$2/events/$2/enable" && echo accepted
		rmdir "instances/$2"; echo "-:$2/nop" >>uprobe_events`
	var result testkit.Result
	_ = steps.WhileMapped(file)(func() error {
		result = shell(t, script, testkit.Tracefs, testkit.PrivateName(), fmt.Sprintf("%s:%s", program, offset))
		return nil
	})
	return result.OK(t).Stdout == "accepted\n"
}

func TestRawDefinitionOnANopIsRefused(t *testing.T) {
	program := nopProgram.Path(t)
	moved := testkit.JSONLines[struct {
		Offset string `json:"offset"`
	}](t, testkit.Uprobe(t, "offset", "--json", program, "padded").OK(t).Stdout)
	result := testkit.Uprobe(t, "add", "--dry-run", "--unchecked", "--raw", "p "+program+":"+moved[0].Offset)
	wantFailure(t, result, 1, "5-byte nop")
}

func TestLiveRelocatedInstructionsDoNoHarm(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := textrelProgram.Copy(t)
	rows, result := runJSON(t, "count", filepath.Join(filepath.Dir(program), "libtextrel.so"), "local", "global", "--", program)
	if result.Status != 42 {
		t.Errorf("the program's status changed: %v", result)
	}
	if counts := countsOf(rows); counts["local"] != 1 || counts["global"] != 1 {
		t.Errorf("got %v", counts)
	}
}
