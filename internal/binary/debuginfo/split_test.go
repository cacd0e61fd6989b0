package debuginfo

import (
	"bytes"
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

// twins builds the same code twice: as "shapes" with split DWARF, and as "whole" without.
func twins(compiler, after string) *testkit.Fixture {
	recipe := fmt.Sprintf(`set -- "$PWD/$1" "$PWD/$2"; cd "$DIR"
		%[1]s -w -o whole "$1" "$2"; %[1]s -w -gsplit-dwarf -o shapes "$1" "$2"; %[2]s`, compiler, after)
	return testkit.Script("shapes", recipe, "testdata/first.c", "testdata/second.c", "testdata/shapes.h")
}

const (
	packWithGNU  = "${CROSS}dwp -o shapes.dwp *.dwo; rm *.dwo"
	packWithLLVM = "llvm-dwp -o shapes.dwp *.dwo; rm *.dwo"
	// movable keeps the folder of the build out of the program, so that only the files beside a copy are found.
	movable = ` -fdebug-prefix-map="$DIR"=.`
)

var splitBuilds = map[string]*testkit.Fixture{
	"gcc":               twins("$CC -g -O2"+movable, ""),
	"gcc -O0":           twins("$CC -g", ""),
	"gcc 4":             twins("$CC -gdwarf-4 -O2 -ffunction-sections", ""),
	"gcc 4 packed":      twins("$CC -gdwarf-4 -O3"+movable, packWithGNU),
	"gcc 64 compressed": twins("$CC -g -gdwarf64 -gz -O2", ""),
	"gcc moved":         twins("$CC -g -O2", "objcopy --only-keep-debug shapes shapes.debug; objcopy -g --add-gnu-debuglink=shapes.debug shapes").Only("amd64"),
	"g++ type units":    twins("$CXX -g -O2 -fdebug-types-section", "").Needs("g++"),
	"clang":             twins("$CLANG -g -O2 -fsplit-dwarf-inlining", "").Needs("clang"),
	"clang 4":           twins("$CLANG -gdwarf-4 -O2", "").Needs("clang"),
	"clang packed":      twins("$CLANG -g -O2 -ffunction-sections", packWithLLVM).Needs("clang", "llvm-dwp"),
	"clang 4 packed":    twins("$CLANG -gdwarf-4 -O1", packWithLLVM).Needs("clang", "llvm-dwp"),
	"clang++ type units packed": twins("$CLANG -x c++ -g -O2 -fdebug-types-section", packWithLLVM).
		Needs("clang", "llvm-dwp"),
}

// answers words what the DWARF says about every byte of the code, and about each name and line.
func answers(t *testing.T, path string) (all []string) {
	t.Helper()
	d := open(t, path)
	say := func(parts ...any) { all = append(all, fmt.Sprintln(parts...)) }
	sayScope := func(at elfsym.Address, inline *Inline) {
		scope, err := d.Scope(at, inline)
		if say(at, scope == nil, err); scope == nil {
			return
		}
		for _, v := range append(scope.Params, scope.Locals...) {
			target, err := v.Type.Target()
			if say(at, v.Name, v.Type.Name, v.Type.Size, len(v.Type.Members), v.Location, err); target != nil {
				say(target.Name, target.Size, len(target.Members))
			}
		}
	}
	locator, text := d.NewLocator(), d.program.ELF().Section(".text")
	for at := elfsym.Address(text.Addr); at < elfsym.Address(text.Addr+text.Size); at++ {
		sayScope(at, nil)
		say(locator.Positions(at))
	}
	for _, name := range []string{"area", "geo::area"} {
		copies, err := d.InlinesNamed(name)
		say(err)
		for _, c := range copies {
			say(c.Name, c.Caller, c.Address, c.view, c.shared)
			sayScope(c.Address, &c)
		}
	}
	say(d.Line("shapes.h", 10))
	global, err := d.Global("shared_total", entryOf(t, d, "main"))
	if say(err); global != nil {
		say("shared_total", global.Location)
	}
	return all
}

func TestSplitDWARFSaysWhatWholeDWARFDoes(t *testing.T) {
	for name, fixture := range splitBuilds {
		t.Run(name, func(t *testing.T) {
			path := fixture.Path(t)
			got, want := answers(t, path), answers(t, filepath.Join(filepath.Dir(path), "whole"))
			if !strings.HasPrefix(want[len(want)-1], "shared_total") {
				t.Fatalf("the whole DWARF lacks the global: %s", want[len(want)-1])
			}
			hidden := 0
			for i := range want {
				// In version 4, gcc ends some ranges early: see gnuListEntries.
				if i < len(got) && got[i] != want[i] && strings.HasPrefix(name, "gcc 4") && strings.Contains(got[i], OptimisedOut) {
					hidden++
				} else if i >= len(got) || got[i] != want[i] {
					t.Fatalf("answer %d of %d is %q, want %q", i, len(want), got[min(i, len(got)-1)], want[i])
				}
			}
			if hidden > len(want)/100 {
				t.Errorf("%d of %d answers are lost", hidden, len(want))
			}
		})
	}
}

// splitFileOf returns a copy of a program, and the file beside it that has main's entries.
func splitFileOf(t *testing.T, build string) (program, split string) {
	t.Helper()
	program = splitBuilds[build].Copy(t)
	if strings.HasSuffix(build, "packed") {
		return program, program + ".dwp"
	}
	return program, program + "-first.dwo"
}

func write(t *testing.T, path string, contents []byte) {
	t.Helper()
	if err := os.WriteFile(path, contents, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestUnusableSplitDWARFIsNamed(t *testing.T) {
	other := func(build, name string) []byte {
		return must(os.ReadFile(filepath.Join(filepath.Dir(splitBuilds[build].Path(t)), name)))
	}
	stale := other("gcc -O0", "shapes-first.dwo")
	for _, c := range []struct {
		build    string
		contents []byte
		want     string
	}{
		{"gcc", nil, "shapes-first.dwo is missing"},
		{"gcc", stale, "shapes-first.dwo is not used: it is from another build"},
		{"gcc", stale[:len(stale)/2], "shapes-first.dwo is not used: it is a truncated"},
		{"gcc", other("gcc", "whole"), "shapes-first.dwo is not used: it has no units"},
		{"gcc 4 packed", nil, "is missing"},
		{"gcc 4 packed", stale, "shapes.dwp is not used: it lacks the unit"},
	} {
		program, split := splitFileOf(t, c.build)
		if err := os.Remove(split); err != nil {
			t.Fatal(err)
		}
		if c.contents != nil {
			write(t, split, c.contents)
		}
		d := open(t, program)
		main := entryOf(t, d, "main")
		_, scopeErr := d.Scope(main, nil)
		_, lineErr := d.Line("shapes.h", 10)
		for _, err := range []error{scopeErr, lineErr, d.Split()} {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: got %v, want %q", c.build, err, c.want)
			}
		}
		if positions, err := d.NewLocator().Positions(main); positions != nil || err != nil {
			t.Errorf("%s: main is at %v, %v", c.want, positions, err)
		}
	}
}

func TestSplitDWARFIsFoundInADebugFolder(t *testing.T) {
	for _, build := range []string{"gcc", "gcc 4 packed"} {
		program, split := splitFileOf(t, build)
		dir := t.TempDir()
		write(t, filepath.Join(dir, filepath.Base(split)), must(os.ReadFile(split)))
		write(t, split, []byte("a damaged file does not hide the right one"))
		f := must(elfsym.Open(program, elfsym.WithDebugDirs(dir)))
		defer f.Close()
		if err := must(New(f)).Split(); err != nil {
			t.Errorf("%s: %v", build, err)
		}
	}
}

func TestDamagedSplitDWARFIsAnError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, build := range []string{"gcc", "gcc 4 packed"} {
		program, split := splitFileOf(t, build)
		sound, refused := must(os.ReadFile(split)), 0
		for _, s := range must(elf.NewFile(bytes.NewReader(sound))).Sections {
			for i := 0; i < 8 && strings.HasPrefix(s.Name, ".debug_") && s.Size > 0; i++ {
				damaged := bytes.Clone(sound)
				for range 4 {
					damaged[s.Offset+random.Uint64N(s.Size)] = byte(random.Uint32())
				}
				write(t, split, damaged)
				d := open(t, program)
				_, scopeErr := d.Scope(entryOf(t, d, "main"), nil)
				if _, err := d.InlinesNamed("area"); err != nil || scopeErr != nil {
					refused++
				}
			}
		}
		if refused == 0 {
			t.Errorf("%s: no damage was noticed", build)
		}
	}
}
