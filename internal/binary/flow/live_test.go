package flow

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/tracefs"
)

// shapeCalls is CALLS in shapes.c.
const shapeCalls = 12

func buildShapes(command string) *testkit.Fixture {
	return testkit.Script("shapes", command+` -rdynamic -o "$OUT" "$@"`, "testdata/shapes.c", "testdata/shapes.S")
}

var (
	shapes      = buildShapes("$CC -O2")
	shapeBuilds = map[string]*testkit.Fixture{
		"gcc":         shapes,
		"unoptimised": buildShapes("$CC -O0"),
		"stripped":    buildShapes("$CC -O2 -s -fno-plt"),
		"clang":       buildShapes("$CLANG -Os").Needs("clang"),
		"fixed":       buildShapes("$CC -O2 -fno-pie -no-pie -fcf-protection").Only("amd64"),
		"386":         buildShapes("i686-linux-gnu-gcc -O2 -static").Needs("i686-linux-gnu-gcc").Only("amd64"),
	}
	goBuilds = map[string]*testkit.Fixture{
		"current":  goProgram,
		"stripped": testkit.Go("testdata/goprog", "-ldflags=-s -w"),
		"386":      testkit.Script("goprog", `GOARCH=386 CGO_ENABLED=0 go build -o "$OUT" "$1"`, "testdata/goprog/main.go").Only("amd64"),
		"1.19": testkit.Script("goprog", `cp "$1" "$DIR"; cd "$DIR"; GOROOT= GOFLAGS= GO111MODULE=off CGO_ENABLED=0 /usr/lib/go-1.19/bin/go build -o "$OUT" main.go`,
			"testdata/goprog/main.go").Needs("/usr/lib/go-1.19/bin/go"),
	}
	libcUser = testkit.Script("strings", `$CC -O1 -fno-builtin -o "$OUT" "$1" -Wl,-rpath,'$ORIGIN'; cp "$($CC -print-file-name=libc.so.6)" "$DIR"`, "testdata/strings.c")
)

// watch is a probe whose hits are collected under a label.
type watch struct {
	label string
	Point
	guard *Guard
	value fetch.Expr
}

// hit has the SP of its function's entry.
type hit struct{ sp, value uint64 }

func (g *Guard) leaves(word, bias uint64) bool {
	if g.Masks() == nil {
		return !slices.ContainsFunc(g.Inside, func(r [2]uint64) bool { return r[0] <= word-bias && word-bias < r[1] })
	}
	index := 0
	for i, mask := range g.Masks() {
		index |= int(min(word&mask, 1)) << i
	}
	return g.Truth>>index&1 != 0
}

func apply(t *testing.T, change tracefs.Change) {
	t.Helper()
	if err := change.Apply(); err != nil {
		t.Fatal(err)
	}
}

var hitLine = regexp.MustCompile(`\(0x(\w+)\) site=(\d+) sp=0x(\w+) value=0x(\w+)`)

// observe runs a program with and without probes in p, a private copy, and requires the same output.
func observe(t *testing.T, p *Program, program string, watches []watch) map[string][]hit {
	t.Helper()
	want, err := exec.Command(program).Output()
	if errors.Is(err, syscall.ENOEXEC) {
		testkit.SkipExpected(t, "the kernel does not run 32-bit programs")
	} else if err != nil {
		t.Fatal(err)
	}
	event := tracefs.Event{Group: testkit.PrivateName(), Name: "watch"}
	var probes []tracefs.Probe
	for i, w := range watches {
		offset, err := p.file.Offset(w.Address)
		if err != nil {
			t.Fatal(err)
		}
		value := `\0`
		if w.guard != nil {
			value = w.guard.From.String()
		} else if w.value.Base != "" {
			value = w.value.String()
		}
		probes = append(probes, tracefs.Probe{Event: event, Path: p.file.Path(), Offset: uint64(offset), Args: []tracefs.Arg{
			{Name: "site", Fetch: `\` + strconv.Itoa(i), Type: "u16"},
			{Name: "sp", Fetch: p.arch.SP, Type: "x64"},
			{Name: "value", Fetch: value, Type: fmt.Sprint("x", 8*p.arch.WordSize)},
		}})
	}
	fs := tracefs.At(testkit.Tracefs)
	instance := fs.Instance(event.Group)
	apply(t, instance.Create())
	t.Cleanup(func() {
		if err := errors.Join(instance.Remove().Apply(), fs.Remove(event).Apply()); err != nil {
			t.Error(err)
		}
	})
	apply(t, fs.Define(probes...))
	apply(t, instance.Enable(event, true))
	if got := testkit.Run(t, exec.Command(program)).OK(t).Stdout; got != string(want) {
		t.Errorf("under probes the program printed\n%s\nand not\n%s", got, want)
	}
	trace, err := os.ReadFile(instance.Path("trace"))
	if err != nil {
		t.Fatal(err)
	}
	hits := map[string][]hit{}
	for _, m := range hitLine.FindAllStringSubmatch(string(trace), -1) {
		site, _ := strconv.Atoi(m[2])
		ip, _ := strconv.ParseUint(m[1], 16, 64)
		sp, _ := strconv.ParseUint(m[3], 16, 64)
		value, _ := strconv.ParseUint(m[4], 16, 64)
		if w := watches[site]; w.guard == nil || w.guard.leaves(value, ip-uint64(w.Address)) {
			hits[w.label] = append(hits[w.label], hit{sp + uint64(w.StackShift), value})
		}
	}
	return hits
}

// watchCall watches fn's plain entry, its cheapest, the cheapest that keeps its first argument, and its exits.
func watchCall(t *testing.T, p *Program, fn elfsym.Symbol, registers []string) (watches []watch) {
	t.Helper()
	argument := fetch.Expr{Base: p.arch.SP}.Load(int64(p.arch.WordSize))
	keep := Needs{Memory: true}
	if len(registers) > 0 {
		argument, keep = fetch.Expr{Base: registers[0]}, Needs{Registers: registers[:1]}
	}
	cheaply := keep
	cheaply.Cheap = true
	for label, needs := range map[string]Needs{" plain": keep, " keeping": cheaply, " cheap": {Cheap: true}} {
		point, err := p.Entry(fn, needs)
		if err != nil || point.Caveat != "" {
			t.Fatalf("%s: %+v, %v", fn.Name, point, err)
		}
		value, _ := argument.Rebase(p.arch.SP, -point.StackShift)
		watches = append(watches, watch{label: fn.Name + label, Point: point, value: value})
	}
	exits, err := p.Exits(fn)
	if err != nil {
		t.Fatalf("%s: %v", fn.Name, err)
	}
	for _, exit := range exits {
		watches = append(watches, watch{label: fn.Name + " exit", Point: exit.Point, guard: exit.Guard})
	}
	return watches
}

func TestLiveEachCallEntersAndLeavesOnce(t *testing.T) {
	testkit.OnKernels(t, "5.10", "arm64")
	testkit.NeedTracing(t)
	for name, fixture := range shapeBuilds {
		t.Run(name, func(t *testing.T) {
			p := open(t, fixture.Copy(t))
			functions, err := p.file.Lookup("shape_*")
			if err != nil || len(functions) < 12 {
				t.Fatal(len(functions), err)
			}
			var watches []watch
			for _, fn := range functions {
				watches = append(watches, watchCall(t, p, fn, p.arch.C.Args)...)
			}
			hits := observe(t, p, p.file.Path(), watches)
			for _, fn := range functions {
				for _, label := range []string{" plain", " keeping", " cheap", " exit"} {
					got, want := hits[fn.Name+label], shapeCalls
					if fn.Name+label == "shape_entered exit" {
						want *= 2 // shape_enters leaves through it too
					}
					if len(got) != want {
						t.Errorf("%s%s: %d hits, want %d", fn.Name, label, len(got), want)
						continue
					}
					for n, h := range got {
						if h.sp != hits[fn.Name+" plain"][0].sp || (label == " plain" || label == " keeping") && h.value != uint64(n) {
							t.Errorf("%s%s: call %d has %+v, and the first entry %+v", fn.Name, label, n, h, hits[fn.Name+" plain"][0])
						}
					}
				}
			}
		})
	}
}

func TestLiveGoCallsCountOnceWhileStacksGrow(t *testing.T) {
	testkit.OnKernels(t, "nobtf", "arm64")
	testkit.NeedTracing(t)
	// Half the calls of faults panic.
	want := map[string][2]int{
		"main.descend": {804, 804}, "main.wide": {4, 4}, "main.recovers": {8, 8}, "main.faults": {8, 4}, "main.choose": {40, 40},
	}
	for name, fixture := range goBuilds {
		t.Run(name, func(t *testing.T) {
			p := open(t, fixture.Copy(t))
			var watches []watch
			for name := range want {
				watches = append(watches, watchCall(t, p, symbol(t, p, name), p.arch.Go.Args)...)
			}
			watches = append(watches, watch{label: "symbol", Point: Point{Address: symbol(t, p, "main.descend").Address}})
			hits := observe(t, p, p.file.Path(), watches)
			for name, counts := range want {
				got := [4]int{len(hits[name+" plain"]), len(hits[name+" keeping"]), len(hits[name+" cheap"]), len(hits[name+" exit"])}
				if got != [4]int{counts[0], counts[0], counts[0], counts[1]} {
					t.Errorf("%s: three entries and the exits have %v hits, want %v", name, got, counts)
				}
			}
			if len(hits["symbol"]) <= want["main.descend"][0] {
				t.Error("no stack grew, so nothing was proved")
			}
		})
	}
}

func TestLiveImplementationsSeeEachCallOnce(t *testing.T) {
	testkit.NeedTracing(t)
	program := libcUser.Copy(t)
	p := open(t, strings.TrimSuffix(program, "strings")+"libc.so.6")
	// The program passes this as the last argument, which tells its calls from the library's own.
	const marker, calls = 0x7b, 20
	lastArgument := map[string]int{"memcpy": 2, "memset": 2, "memchr": 2, "strchr": 1, "strncmp": 2}
	var watches []watch
	for name, index := range lastArgument {
		ifunc := symbol(t, p, name)
		if ifunc.Kind != elfsym.IFunc {
			delete(lastArgument, name)
			continue
		}
		implementations, _, err := p.Implementations(ifunc)
		if err != nil {
			t.Fatal(err)
		}
		for _, fn := range implementations {
			point, err := p.Entry(fn.Symbol, Needs{Registers: p.arch.C.Args[:3], Memory: true, Cheap: true})
			if err != nil {
				t.Fatal(err)
			}
			watches = append(watches, watch{label: name, Point: point, value: fetch.Expr{Base: p.arch.C.Args[index]}})
		}
	}
	if len(lastArgument) < 2 {
		t.Fatal("the C library has too few IFUNCs")
	}
	hits := observe(t, p, program, watches)
	for name := range lastArgument {
		if got := len(slices.DeleteFunc(hits[name], func(h hit) bool { return h.value != marker })); got != calls {
			t.Errorf("%s: %d calls, want %d", name, got, calls)
		}
	}
}
