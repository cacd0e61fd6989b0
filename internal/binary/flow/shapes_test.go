package flow

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var shapesARM64 = buildShapes("aarch64-linux-gnu-gcc -O2").Needs("aarch64-linux-gnu-gcc")

func openShapes(t *testing.T, machine string) *Program {
	t.Helper()
	if machine == "arm64" {
		return open(t, shapesARM64.Path(t))
	}
	testkit.NeedArch(t, machine)
	return open(t, shapes.Path(t))
}

// says reports whether text holds want, or both are empty.
func says(text, want string) bool {
	return strings.Contains(text, want) && (text == "") == (want == "")
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func TestCheck(t *testing.T) {
	for machine, cases := range map[string][]struct {
		name        string
		offset      elfsym.Address
		want        string
		uncheckable bool
	}{
		"amd64": {
			{"shape_pushes", 0, "", false},
			{"shape_pushes", 4, "", false},
			{"shape_pushes", 1, "inside the instruction `endbr64` at shape_pushes, and a probe there would crash the program; try shape_pushes or shape_pushes+0x4", false},
			{"shape_locked", 0, "lock prefix; try shape_locked+0x8", false},
			{"shape_exchange", 0, "mistakes this exchange", false},
			{"vector_first", 0, "VEX", false},
			{"vector_first", 4, "VEX", false},
			{"vector_first", 13, "`vzeroupper`", false},
			{"vector_first", 16, "", false},
			{"refused", 1, "system call", false},
			{"refused", 3, "every element", false},
			{"refused", 5, "trap flag", false},
			{"refused", 6, "system call", false},
			{"refused", 8, "changes a segment", false},
			{"refused", 10, "segment or notrack prefix", false},
			{"refused", 15, "XOP", false},
			{"refused", 21, "trap of its own", false},
			{"restartable", 1, "restartable sequence", false},
			{"restartable", 4, "", false},
			{"unknown_inside", 0, "", false},
			{"unknown_inside", 3, "not a known instruction", true},
			{"holds_data", 3, "padding or data", true},
		},
		"arm64": {
			{"shape_signed", 0, "", false},
			{"shape_signed", 2, "multiple of 4", false},
			{"shape_signed", 4, "", false},
			{"shape_signed", 20, "`autiasp`", false},
			{"shape_literal", 0, "relative to the instruction", false},
			{"shape_literal", 12, "holds a constant", false},
			{"shape_exclusive", 4, "", false},
			{"shape_exclusive", 8, "refuses an exclusive", false},
			{"shape_exclusive", 12, "retry for ever; try shape_exclusive+0x4 or shape_exclusive+0x14", false},
			{"authenticates", 16, "pointer authentication", false},
			{"refused", 4, "system call", false},
			{"refused", 8, "hint", false},
			{"refused", 12, "system register", false},
			{"refused", 16, "relative to the instruction", false},
			{"refused", 20, "trap of its own", false},
		},
	} {
		t.Run(machine, func(t *testing.T) {
			p := openShapes(t, machine)
			for _, c := range cases {
				err := p.Check(symbol(t, p, c.name).Address + c.offset)
				if !says(message(err), c.want) || errors.Is(err, ErrUncheckable) != c.uncheckable {
					t.Errorf("%s+%d: got %v, want %q (uncheckable: %t)", c.name, c.offset, err, c.want, c.uncheckable)
				}
			}
		})
	}
}

func TestEntry(t *testing.T) {
	cheap := Needs{Cheap: true}
	for machine, cases := range map[string][]struct {
		name    string
		needs   Needs
		offset  elfsym.Address
		shift   int64
		problem string
	}{
		"amd64": {
			{"shape_pushes", Needs{}, 0, 0, ""},
			{"shape_pushes", Needs{Cheap: true, Memory: true, Registers: []string{"%di"}}, 13, 24, ""},
			{"shape_pushes", Needs{Cheap: true, EntrySP: true}, 0, 0, ""},
			{"shape_pushes", Needs{Cheap: true, Registers: []string{"%flags"}}, 0, 0, ""},
			{"vector_first", Needs{Memory: true, Registers: []string{"%si"}, EntrySP: true}, 10, 0, ""},
			{"clobbers", Needs{Cheap: true, Registers: []string{"%si"}}, 2, 0, ""},
			{"clobbers", Needs{Cheap: true, Registers: []string{"%dx"}}, 0, 0, ""},
			{"stores", cheap, 3, 0, ""},
			{"stores", Needs{Cheap: true, Memory: true}, 0, 0, ""},
			{"shape_inner_loop", cheap, 0, 0, ""},
			{"shape_table_loop", cheap, 0, 0, ""},
			{"shape_entered", cheap, 0, 0, ""},
			{"unknown_inside", cheap, 0, 0, ""},
			{"loop_first", Needs{}, 0, 0, "head of a loop"},
			{"shape_locked", Needs{Memory: true}, 0, 0, "memory that may be needed changes"},
			{"unsafe_loop", Needs{}, 0, 0, "a jump lands"},
		},
		"arm64": {
			{"shape_signed", cheap, 12, 32, ""},
			{"shape_signed", Needs{Cheap: true, EntrySP: true}, 0, 0, ""},
			{"shape_signed", Needs{Cheap: true, Registers: []string{"%x30"}}, 0, 0, ""},
			{"shape_literal", Needs{}, 4, 0, ""},
			{"shape_literal", Needs{Registers: []string{"%x1"}}, 0, 0, "a register that is needed changes"},
			{"shape_entered", cheap, 0, 0, ""},
		},
	} {
		t.Run(machine, func(t *testing.T) {
			p := openShapes(t, machine)
			for _, c := range cases {
				fn := symbol(t, p, c.name)
				point, err := p.Entry(fn, c.needs)
				moved := point.Address - fn.Address
				if !says(message(err)+point.Caveat, c.problem) || err == nil && (moved != c.offset || point.StackShift != c.shift || (point.Why != "") != (moved != 0)) {
					t.Errorf("%s with %+v: moved %d to %+v, %v", c.name, c.needs, moved, point, err)
				}
			}
		})
	}
}

func TestRelocatedInstructionsAreRefused(t *testing.T) {
	library := testkit.Script("libtext.so", `echo 'int n; int get(void) { return n; }' |
		i686-linux-gnu-gcc -O2 -fno-pic -shared -Wl,-z,notext -o "$OUT" -x c -`).Needs("i686-linux-gnu-gcc")
	p := open(t, library.Path(t))
	if err := p.Check(symbol(t, p, "get").Address); !says(message(err), "the loader changes it") {
		t.Error(err)
	}
}

func TestExits(t *testing.T) {
	for machine, cases := range map[string][]struct {
		name    string
		offsets []elfsym.Address
		problem string
	}{
		"amd64": {
			{"never_returns", nil, ""},
			{"holds_data", []elfsym.Address{2}, ""},
			{"loop_first", []elfsym.Address{3, 5}, ""},
			{"unknown_inside", nil, "not a known instruction"},
		},
		"arm64": {
			{"never_returns", nil, ""},
			{"shape_literal", []elfsym.Address{8}, ""},
			{"shape_veneer", []elfsym.Address{12}, ""},
			{"authenticates", []elfsym.Address{12}, ""},
		},
	} {
		t.Run(machine, func(t *testing.T) {
			p := openShapes(t, machine)
			for _, c := range cases {
				fn := symbol(t, p, c.name)
				exits, err := p.Exits(fn)
				var offsets []elfsym.Address
				for _, exit := range exits {
					offsets = append(offsets, exit.Address-fn.Address)
				}
				if !says(message(err), c.problem) || !slices.Equal(offsets, c.offsets) {
					t.Errorf("%s: exits at %v, %v", c.name, offsets, err)
				}
			}
		})
	}
}

func TestSharedExitsAreSaid(t *testing.T) {
	for _, machine := range []string{"amd64", "arm64"} {
		p := openShapes(t, machine)
		for name, want := range map[string]string{"shape_entered": "jump into its middle", "shape_enters": "", "shape_cold": ""} {
			if exits, err := p.Exits(symbol(t, p, name)); err != nil || !says(exits[0].Caveat, want) {
				t.Errorf("%s on %s: %+v, %v", name, machine, exits, err)
			}
		}
	}
}

func TestColdPartsAreFoundWithoutSymbols(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	for _, build := range []string{"gcc", "stripped", "386"} {
		p := open(t, shapeBuilds[build].Path(t))
		for name, want := range map[string]int{"shape_cold": 2, "shape_cold_case": 2, "shape_tail": 1} {
			if parts := len(p.analyse(p.regionOf(symbol(t, p, name))).parts); parts != want {
				t.Errorf("%s: %s has %d parts, want %d", build, name, parts, want)
			}
		}
	}
}

func TestWhatACallCanReach(t *testing.T) {
	for _, machine := range []string{"amd64", "arm64"} {
		t.Run(machine, func(t *testing.T) {
			p := openShapes(t, machine)
			for _, c := range []struct {
				name, unwinds, forbids string
				recursive              bool
			}{
				{"shape_frame", "", "", false},
				{"shape_cold_case", "", "", false},
				{"measures", "", "", false},
				{"ping", "", "", true},
				{"prints", "it calls printf", "", false},
				{"shape_pointer_tail", "through a pointer", "", false},
				{"who_called", "", "it reads its return address", false},
				{"asks_who_called", "", "it jumps to who_called, which reads", false},
				{"_start", "calls", "without a return address", false},
			} {
				fn := symbol(t, p, c.name)
				unwinds, forbids, recursive := p.MayUnwind(fn), p.ForbidsReturnProbe(fn), p.Recursive(fn)
				if !says(unwinds, c.unwinds) || !says(forbids, c.forbids) || recursive != c.recursive {
					t.Errorf("%s: may unwind %q, forbids %q, recursive %t", c.name, unwinds, forbids, recursive)
				}
			}
			if why := p.ForbidsReturnProbe(symbol(t, p, "shape_variable_array")); why != "" {
				t.Errorf("a variable-length array: %s", why)
			}
		})
	}
}

func TestReturnProbesInTheCLibrary(t *testing.T) {
	for _, path := range []string{libc, libc386, libcARM64} {
		p := open(t, path)
		for name, forbidden := range map[string]bool{
			"_setjmp": true, "vfork": true, "getcontext": true, "swapcontext": true, "dlopen": true, "dlsym": true,
			"malloc": false, "puts": false, "qsort": false, "read": false,
		} {
			if why := p.ForbidsReturnProbe(symbol(t, p, name)); (why != "") != forbidden {
				t.Errorf("%s in %s: %q", name, path, why)
			}
		}
		if why := p.MayUnwind(symbol(t, p, "qsort")); why == "" {
			t.Errorf("qsort in %s is said not to unwind", path)
		}
	}
}

func TestUnwinds(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	for _, c := range []struct {
		path, want string
		loads      bool
	}{
		{bash, "imports __longjmp_chk", true},
		{libc, "", false},
		{libcUser.Path(t), "", false},
		{libstdcxx, "imports _Unwind_", false},
		{"/usr/lib/x86_64-linux-gnu/libgcc_s.so.1", "holds _Unwind_RaiseException", false},
		{rustProgram.Path(t), "imports", false},
		{shapes.Path(t), "may switch stacks near switches_stack", false},
		{testkit.C("testdata/strings.c", "-static", "-s").Path(t), "exception handlers", true},
		{goProgram.Path(t), "Go runtime", false},
	} {
		file := open(t, c.path).file
		if why, loads := Unwinds(file), LoadsCode(file); !says(why, c.want) || loads != c.loads {
			t.Errorf("%s: unwinds %q, loads code %t", c.path, why, loads)
		}
	}
}

func TestGoroutineRegister(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	for _, build := range []string{"current", "stripped", "1.19"} {
		p := open(t, goBuilds[build].Path(t))
		for name, want := range map[string]bool{
			"main.descend": true, "main.choose": true, "runtime.usleep": true, "runtime.notesleep": true, "runtime.mallocgc": true,
			"runtime.sigtramp": false, "runtime.systemstack": false,
		} {
			fn := symbol(t, p, name)
			if got := p.HasGoroutine(fn); got != (want && fn.Suffix != ".abi0") {
				t.Errorf("%s: %s%s: %t", build, name, fn.Suffix, got)
			}
		}
	}
	if p := open(t, libc); p.HasGoroutine(symbol(t, p, "malloc")) {
		t.Error("C has a goroutine")
	}
}

func TestImplementations(t *testing.T) {
	// In a fixed program, the linker replaces an exported IFUNC with its stub.
	for _, build := range []string{"gcc", "unoptimised", "stripped", "clang", "386"} {
		t.Run(build, func(t *testing.T) {
			p := open(t, shapeBuilds[build].Path(t))
			found, notes, err := p.Implementations(symbol(t, p, "chosen"))
			if err != nil || len(notes) != 0 || len(found) != 2 {
				t.Fatal(found, notes, err)
			}
			for _, fn := range found {
				if fn.Size == 0 || !strings.HasSuffix(fn.Name, "_choice") && build != "stripped" {
					t.Errorf("got %+v", fn)
				}
			}
		})
	}
}

func TestEveryImplementationInTheCLibraryHasAnEntry(t *testing.T) {
	for path, wantNotes := range map[string]map[string]string{
		libc:      {"memcpy": "__memcpy_chk, __memmove_chk, memmove", "strlen": "", "time": "vDSO", "strspn": ""},
		libc386:   {"memcpy": "__memcpy_chk"},
		libcARM64: {"strlen": ""},
	} {
		p := open(t, path)
		for _, ifunc := range p.symbols() {
			if ifunc.Kind != elfsym.IFunc || ifunc.Local {
				continue
			}
			found, notes, err := p.Implementations(ifunc)
			if err != nil {
				t.Errorf("%s: %v", path, err)
			}
			var sentences []string
			for _, note := range notes {
				sentences = append(sentences, note.Sentence)
			}
			if want, ok := wantNotes[ifunc.Name]; ok && !says(strings.Join(sentences, " "), want) {
				t.Errorf("%s in %s: notes %q", ifunc.Name, path, sentences)
			}
			delete(wantNotes, ifunc.Name)
			for _, fn := range found {
				if _, err := p.Entry(fn.Symbol, Needs{Registers: p.arch.C.Args, Memory: true}); err != nil {
					t.Errorf("%s in %s: %v", ifunc.Name, path, err)
				}
			}
		}
		if len(wantNotes) > 0 {
			t.Errorf("%s lacks %v", path, wantNotes)
		}
	}
}

func TestOtherMachines(t *testing.T) {
	for _, triple := range []string{"arm-linux-gnueabihf", "riscv64-linux-gnu", "powerpc64le-linux-gnu", "s390x-linux-gnu"} {
		t.Run(triple, func(t *testing.T) {
			p := open(t, "/usr/"+triple+"/lib/libc.so.6")
			fn := symbol(t, p, "malloc")
			if point, err := p.Entry(fn, Needs{Cheap: true}); err != nil || point.Address != fn.Address || p.Check(fn.Address) != nil {
				t.Errorf("the entry is %+v, %v", point, err)
			}
			if err := p.Check(fn.Address + 1); err == nil || errors.Is(err, ErrUncheckable) {
				t.Errorf("an odd address: %v", err)
			}
			if _, err := p.Exits(fn); !errors.Is(err, ErrUncheckable) || !errors.Is(p.Check(fn.Address+8), ErrUncheckable) || p.MayUnwind(fn) == "" {
				t.Error("something is claimed of code that is not decoded")
			}
		})
	}
}
