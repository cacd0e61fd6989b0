package target

import (
	"path/filepath"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// wantMarks checks, for each name, that it has sites and that all or none of them are approximate.
func wantMarks(t *testing.T, set *Set, want map[string]bool) {
	t.Helper()
	seen := map[string]bool{}
	for _, site := range set.Sites {
		seen[site.Name] = true
		if approximate, listed := want[site.Name]; listed && site.Approximate != approximate {
			t.Errorf("%s at %v: approximate is %t, want %t", site.Name, site.Offset, site.Approximate, approximate)
		}
	}
	for name := range want {
		if !seen[name] {
			t.Errorf("%s has no site", name)
		}
	}
}

func TestFoldedFunctionsAreApproximateAndAliasesAreNot(t *testing.T) {
	for name, c := range map[string]struct {
		flags             []string
		folded, debugInfo bool
	}{
		"folded, with DWARF":    {[]string{"-g", "-Wl,--icf=all"}, true, true},
		"folded, without DWARF": {[]string{"-Wl,--icf=all"}, true, false},
		"not folded":            {[]string{"-g"}, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			flags := append([]string{"-O1", "-ffunction-sections", "-fuse-ld=lld"}, c.flags...)
			path := testkit.C("testdata/shared.c", flags...).Needs("ld.lld").Path(t)
			// Only DWARF can show two ordinary names to be one function.
			for site, want := range map[string]bool{
				"twin": c.folded, "twin_too": c.folded, "keep": !c.debugInfo,
				"fetch": false, "fetch64": false, "__lib_fetch": false, "obtain": false,
			} {
				wantMarks(t, resolve(t, Options{}, path, site), map[string]bool{site: want})
			}
			wantMarks(t, resolve(t, Options{}, path, "*"), map[string]bool{"twin": c.folded, "fetch": false})

			path = testkit.CXX("testdata/shared.cc", flags...).Needs("ld.lld").Path(t)
			set := resolve(t, Options{}, path, "Box::height", "Box::Box")
			wantMarks(t, set, map[string]bool{"Box::height() const": c.folded, "Box::Box(int)": false})
			if c.folded {
				wantNote(t, set, "Box::height() const = Box::width() const")
			}
		})
	}
}

func TestLeftOutInlinedCopiesMakeACountApproximate(t *testing.T) {
	path := testkit.C("testdata/shared.c", "-O2", "-g").Path(t)
	wantMarks(t, resolve(t, Options{}, path, "tin*", "lone1*"), map[string]bool{"tiny": true, "lone1": false})
	wantMarks(t, resolve(t, Options{}, path, "*"), map[string]bool{"tiny": true, "lone1": false, "main": false})
	wantMarks(t, resolve(t, Options{}, path, "tiny%return", "lone1%return"), map[string]bool{"tiny": true, "lone1": false})
	if entry := resolve(t, Options{}, path, "tin*", "tiny").Sites[0]; entry.Approximate {
		t.Error("the entry is approximate, although the full name brings in the copies")
	}

	path = testkit.CXX("testdata/shared.cc", "-O2", "-g").Path(t)
	want := map[string]bool{"add(int)": true, "add(long)": false, "Tally::Tally(int)": true, "Box::Box(int)": false}
	wantMarks(t, resolve(t, Options{}, path, "ad*", "Tally::*", "Box::B*"), want)
	wantMarks(t, resolve(t, Options{}, path, "*"), want)
}

func TestSplitFunctionIsApproximateWithoutItsInlinedHeads(t *testing.T) {
	path := testkit.C(sources+"clones.c", "-O2").Path(t)
	for _, site := range []string{"split", "spl*", "split.part.0"} {
		wantMarks(t, resolve(t, Options{}, path, site, "scaled"), map[string]bool{"split": true, "scaled": false})
	}
}

func TestLibcMarksOnlyWhatIsSharedOrUnseen(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	file, err := Open("libc", Options{})
	if err != nil {
		t.Skip(err)
	}
	defer file.Close()
	if filepath.Base(file.Path()) != "libc.so.6" {
		t.Skip("this is not glibc 2.34 or later")
	}
	for name, want := range map[string]bool{
		"memmove": true, "memcpy": true, "gettimeofday": true,
		"strlen": false, "memset": false, "open": false, "open64": false, "__libc_malloc": false, "fopen": false,
	} {
		set := resolve(t, Options{NoInlines: true, Fallbacks: true}, file.Path(), name)
		wantMarks(t, set, map[string]bool{name: want})
	}
}

func TestStrippedGoFunctionIsApproximateWhereItWasInlined(t *testing.T) {
	build := func(flags string) string {
		return testkit.Script("gosmall", "go build "+flags+` -o "$OUT" "$1"`, "testdata/gosmall/main.go").Path(t)
	}
	want := map[string]bool{"main.both": true, "main.never": false, "main.main": false}
	for _, flags := range []string{"-ldflags=-s", "-ldflags=-w -buildmode=pie"} {
		path := build(flags)
		set := resolve(t, Options{}, path, "main.both", "main.never", "main.main")
		wantMarks(t, set, want)
		wantNote(t, set, "not seen without DWARF (-ldflags=-w or -s): main.both")
		wantMarks(t, resolve(t, Options{}, path, "main.*"), want)
	}
	wantMarks(t, resolve(t, Options{}, build(""), "main.*"), want)
}
