package target

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

const sources = "../../../elfsym/testdata/"

func plainWith(flags ...string) *testkit.Fixture {
	return testkit.C(sources+"plain.c", append([]string{sources + "namesake.c", "-O2"}, flags...)...)
}

var (
	plain  = plainWith("-g", "-no-pie")
	clones = testkit.C(sources+"clones.c", "-O2", "-g")
	cxx    = testkit.CXX(sources+"names.cc", "-O2")
)

func resolve(t *testing.T, opts Options, operands ...string) *Set {
	t.Helper()
	set, err := Resolve(operands, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { set.Close() })
	return set
}

// wantSites compares each site's "kind name", with "?" after an optional one and "%" after a return.
func wantSites(t *testing.T, set *Set, want ...string) {
	t.Helper()
	var got []string
	for _, s := range set.Sites {
		got = append(got, s.Kind.String()+" "+s.Name+map[bool]string{true: "?"}[s.Optional]+map[bool]string{true: "%"}[s.Return])
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got sites %q, want %q", got, want)
	}
}

func wantNote(t *testing.T, set *Set, part string) {
	t.Helper()
	if !strings.Contains(strings.Join(set.Notes.Lines(), "\n"), part) {
		t.Errorf("got notes %q, want one with %q", set.Notes, part)
	}
}

func wantFailure(t *testing.T, opts Options, part string, operands ...string) (isSyntax bool) {
	t.Helper()
	_, err := Resolve(operands, opts)
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("%q: got error %v, want one with %q", operands, err, part)
	}
	return errors.As(err, new(*SyntaxError))
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func rename(t *testing.T, from, to string) string {
	t.Helper()
	if err := os.Rename(from, to); err != nil {
		t.Fatal(err)
	}
	return to
}

func TestEveryFormReachesTheSamePlace(t *testing.T) {
	path := plain.Path(t)
	dump := testkit.Run(t, exec.Command(testkit.NeedTool(t, "objdump"), "-dF", "--disassemble=work", path)).OK(t).Stdout
	m := regexp.MustCompile(`0*([0-9a-f]+) <work> \(File Offset: (0x[0-9a-f]+)\):`).FindStringSubmatch(dump)
	address, offset := "0x"+m[1], m[2]
	for _, operands := range [][]string{
		{path, "work"}, {path + ":work"}, {path, "wor?"}, {path, "work+0"}, {path, offset}, {path, "@" + address},
		{path, "work", "work", offset, "work_alias", "work*"},
	} {
		set := resolve(t, Options{}, operands...)
		if len(set.Sites) != 1 {
			t.Fatalf("%q: got %+v, want one site", operands, set.Sites)
		}
		if s := set.Sites[0]; s.Kind != Entry || s.Name != "work" {
			t.Errorf("%q: got %+v, want the entry of work", operands, s)
		}
		if got := set.Sites[0].Offset.String(); got != offset {
			t.Errorf("%q: the offset is %s, want %s", operands, got, offset)
		}
		if got := set.Sites[0].Address.String(); got != address {
			t.Errorf("%q: the address is %s, want %s", operands, got, address)
		}
	}
	wantFailure(t, Options{}, "write @"+address, path, address)
}

func TestLiteralSites(t *testing.T) {
	path := plain.Path(t)
	start := resolve(t, Options{}, path, "main").Sites[0].Offset
	set := resolve(t, Options{}, path, "main+4", (start + 4).String())
	wantSites(t, set, "inside main+0x4")
	if s := set.Sites[0]; !s.Literal || s.Offset != start+4 || s.Func.Name != "main" {
		t.Errorf("got %+v", s)
	}
	wantFailure(t, Options{}, "past the end", path, "work+0x1000")
	wantFailure(t, Options{}, "ambiguous", path, "hidden+4")
	wantFailure(t, Options{}, "no %return", path, "main+4%return")
	wantFailure(t, Options{}, "did you mean main", path, "mian+4")
	wantFailure(t, Options{}, "not in an executable segment", path, "@0x7f0000001000")

	stripped := plainWith("-no-pie", "-s").Path(t)
	wantSites(t, resolve(t, Options{}, stripped, (start+4).String()), "inside "+(start+4).String())
	wantSites(t, resolve(t, Options{}, stripped, start.String()+"%return"), "entry "+start.String()+"%")
}

func TestOneSiteAnOffset(t *testing.T) {
	path := plain.Copy(t)
	link := path + ".link"
	if err := os.Link(path, link); err != nil {
		t.Fatal(err)
	}
	set := resolve(t, Options{}, path+":work*", link+":work_alias", path+":work%return", path+":hidden", path+":twin_*")
	wantSites(t, set, "entry work_alias", "entry work%", "entry hidden", "entry hidden", "entry twin_a?", "entry twin_b?")
	wantNote(t, set, "work is shown as work_alias")
	wantNote(t, set, "2 sites for hidden: hidden at 0x")
}

func TestPlainGlobHasNoNotes(t *testing.T) {
	set := resolve(t, Options{}, plain.Path(t), "twin_*")
	if len(set.Sites) != 2 || len(set.Notes) > 0 {
		t.Errorf("got %d sites and the notes %q", len(set.Sites), set.Notes)
	}
}

func TestExactNameWins(t *testing.T) {
	path := cxx.Path(t)
	wantSites(t, resolve(t, Options{}, path+":shop::Cart::operator*", path+":shop::Cart::operator+"),
		"entry shop::Cart::operator*(int)", "entry shop::Cart::operator+(int)")
}

func TestLongestPrefixIsTheFile(t *testing.T) {
	short := plain.Copy(t)
	long := rename(t, cxx.Copy(t), short+":shop")
	wantSites(t, resolve(t, Options{}, long+":shop::risky", short+":work"), "entry shop::risky(int)", "entry work")
	wantSites(t, resolve(t, Options{}, long, "shop::risky"), "entry shop::risky(int)")
}

func TestMistakesInOperands(t *testing.T) {
	path := plain.Path(t)
	for _, c := range []struct {
		operands []string
		want     string
		syntax   bool
	}{
		{nil, "name a file and a function", true},
		{[]string{path}, "name a function after", true},
		{[]string{path + ":"}, "empty", true},
		{[]string{path + ":work", "main"}, "main is not BINARY:SITE", true},
		{[]string{path, "w*+4"}, "glob", true},
		{[]string{path + "x", "main"}, "no such file", false},
		{[]string{path + "x:a::b"}, path + "x: no such file", false},
		{[]string{filepath.Dir(path) + ":main"}, "is a folder", false},
		{[]string{path, "usdt:a:b"}, "no USDT probes", false},
		{[]string{cxx.Path(t), "names.cc:9"}, "no DWARF", false},
		{[]string{clones.Path(t), "checked.cold"}, "never called", false},
	} {
		if isSyntax := wantFailure(t, Options{}, c.want, c.operands...); isSyntax != c.syntax {
			t.Errorf("%q: a syntax error: %v, want %v", c.operands, isSyntax, c.syntax)
		}
	}
	wantFailure(t, Options{DebugDirs: []string{path}}, "not a folder", path, "main")
}

func TestTargetsFile(t *testing.T) {
	path := rename(t, plain.Copy(t), filepath.Join(t.TempDir(), "a #1: b"))
	list := filepath.Join(t.TempDir(), "list")
	clean := fmt.Sprintf("# probes\n\n%[1]s:work\n  %[1]s : main%%return\t# why\n'%[1]s:twin_*'\n", path)
	var wide strings.Builder
	for _, c := range []byte(clean) {
		wide.Write([]byte{c, 0})
	}
	for _, content := range []string{
		clean,
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"\xff\xfe" + wide.String(),
		strings.ReplaceAll(clean, ":work", ":\x1b[01;31m\x1b[Kwork\x1b[m"),
	} {
		wantSites(t, resolve(t, Options{TargetsFile: write(t, list, content)}, path, "far_away"),
			"entry far_away", "entry work", "entry main%", "entry twin_a?", "entry twin_b?")
	}
	for content, want := range map[string]string{
		clean + path + ":worq":            "list, line 6: ",
		"\nwork":                          "line 2: work is not BINARY:SITE",
		"libc:open\rlibc:close\r":         "neither LF nor CRLF",
		"# nothing\n":                     "lists no targets",
		"\x7fELF":                         "not a text file",
		"\n" + strings.Repeat("x", 1<<17): "line 2: it is longer than",
	} {
		wantFailure(t, Options{TargetsFile: write(t, list, content)}, want)
	}
}

func TestClonesAndParts(t *testing.T) {
	path := clones.Path(t)
	set := resolve(t, Options{}, path, "scaled")
	wantSites(t, set, "entry scaled")
	wantNote(t, set, "other arguments than the source says: scaled.constprop")

	set = resolve(t, Options{NoInlines: true}, path, "split")
	wantSites(t, set, "entry split")
	wantNote(t, set, "not covered: split.part.0")
	wantSites(t, resolve(t, Options{}, path, "split"), "entry split", "inlined split?")
	wantSites(t, resolve(t, Options{}, path, "spl*"), "entry split?")
	if s := resolve(t, Options{}, path, "split.part.0").Sites; len(s) != 1 || s[0].Func.Linkage != "split.part.0" {
		t.Errorf("got %+v", s)
	}
}

func TestInlinedCopiesMatchGDB(t *testing.T) {
	path := clones.Path(t)
	for _, name := range []string{"only_inlined", "both"} {
		out := testkit.Run(t, exec.Command(testkit.NeedTool(t, "gdb"), "-nx", "-batch", "-ex", "break "+name, "-ex", "info breakpoints", path)).OK(t).Stdout
		var want, got []string
		for _, m := range regexp.MustCompile(`0x0*([0-9a-f]+) in `).FindAllStringSubmatch(out, -1) {
			want = append(want, "0x"+m[1])
		}
		set := resolve(t, Options{}, path, name)
		for _, s := range set.Sites {
			got = append(got, s.Address.String())
		}
		if slices.Sort(got); len(got) < 2 || !slices.Equal(got, want) {
			t.Errorf("%s is at %v; gdb says %v", name, got, want)
		}
		wantNote(t, set, "entries but no returns")
	}
	set := resolve(t, Options{}, path, "both%return")
	wantSites(t, set, "entry both%")
	wantNote(t, set, "not covered: both")
	wantNote(t, resolve(t, Options{}, path, "bot?"), "glob does not cover inlined")
	wantFailure(t, Options{}, "only inlined", path, "only_inlined%return")
	wantFailure(t, Options{}, "inlined", path, "only_inl*")
}

func TestInlinedCopiesInEveryKindOfDWARF(t *testing.T) {
	build := func(flags, then string) *testkit.Fixture {
		return testkit.Script("clones", `cp "$1" "$DIR"; cd "$DIR"; $CC -O2 -g `+flags+` clones.c -o clones; `+then, sources+"clones.c").Needs("gcc", "objcopy")
	}
	for name, fixture := range map[string]*testkit.Fixture{
		"version 4": build("-gdwarf-4", ""),
		"zlib-gnu":  build("", "objcopy --compress-debug-sections=zlib-gnu clones"),
		"debuglink": build("", "objcopy --only-keep-debug clones debug; objcopy -S --add-gnu-debuglink=debug clones"),
		"dwz":       build("", "cp clones twin; dwz -m common clones twin").Needs("dwz"),
		"LTO":       build("-flto", ""),
	} {
		t.Run(name, func(t *testing.T) {
			wantSites(t, resolve(t, Options{}, fixture.Path(t), "only_inlined", "both"),
				"inlined only_inlined?", "inlined only_inlined?", "entry both", "inlined both?")
		})
	}
	t.Run("split", func(t *testing.T) {
		path := build("-gsplit-dwarf", "rm *.dwo").Path(t)
		wantNote(t, resolve(t, Options{}, path, "both"), "Inlined copies of both may be missed")
		wantFailure(t, Options{}, ".dwo", path, "only_inlined")
	})
}

func TestFortifiedImportIsStillAnImport(t *testing.T) {
	fortified := testkit.Script("fortified", `echo '#include <string.h>
		int main(int n, char **v) { memcpy(v[0], v[1], n); }' | $CC -O2 -g -D_FORTIFY_SOURCE=2 -xc - -o "$OUT"`).Needs("gcc")
	wantFailure(t, Options{}, "only imports memcpy", fortified.Path(t), "memcpy")
}

func TestUSDTSites(t *testing.T) {
	path := testkit.C(sources+"usdt.c", "-O2").Path(t)
	wantSites(t, resolve(t, Options{}, path+":usdt:shop:sale"), "usdt usdt:shop:sale", "usdt usdt:shop:sale")
	wantSites(t, resolve(t, Options{}, path, "usdt:*:c*"), "usdt usdt:shop:close?")
	wantFailure(t, Options{}, "did you mean usdt:shop:sale", path, "usdt:shop:sael")
	wantFailure(t, Options{}, "write 'usdt:*:sale' for any provider", path, "usdt:sale")
}

func TestCommandDecidesTheFile(t *testing.T) {
	libc, err := elfsym.Find("libc")
	if err != nil {
		t.Fatal(err)
	}
	private := testkit.CopyFile(t, libc)
	program := testkit.Script("own", `echo 'int main(void) {}' | $CC -xc - -Wl,-rpath,'$ORIGIN' -o "$OUT"`).Needs("gcc").Copy(t)
	private = rename(t, private, filepath.Dir(program)+"/libc.so.6")
	set := resolve(t, Options{Scope: model.Scope{Command: []string{program}}}, "libc:malloc", "own:main")
	if got := []string{set.Sites[0].File.Path(), set.Sites[len(set.Sites)-1].File.Path()}; !slices.Equal(got, []string{private, program}) {
		t.Errorf("got %q", got)
	}
}

func TestComplete(t *testing.T) {
	path := cxx.Path(t)
	t.Setenv("PATH", filepath.Dir(path))
	for _, c := range []struct {
		earlier     []string
		typed, want string
	}{
		{nil, "nam", "names"},
		{nil, "libstdc", "libstdc++"},
		{[]string{"names"}, "shop::ris", "shop::risky(int)"},
		{nil, "names:shop::ris", "names:shop::risky(int)"},
		{[]string{"names"}, "_ZN4shop5ris", "_ZN4shop5riskyEi"},
	} {
		if got, _ := Complete(c.earlier, c.typed, Options{}); !slices.Equal(got, []string{c.want}) {
			t.Errorf("%q %q: got %q, want %q", c.earlier, c.typed, got, c.want)
		}
	}
}
