package debuginfo

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func build(compiler, after string) *testkit.Fixture {
	recipe := compiler + ` -O2 -w -ffunction-sections -Wl,--gc-sections -o "$OUT" "$1" "$2"; cd "$DIR"; ` + after
	return testkit.Script("shapes", recipe, "testdata/first.c", "testdata/second.c", "testdata/shapes.h")
}

var (
	plain  = build("$CC -g", "")
	shared = build("$CC -g", "cp shapes twin; dwz -m common shapes twin").Needs("dwz")
	split  = build("$CC -g -gsplit-dwarf", "rm *.dwo")
	gofmt  = testkit.Script("gofmt", `CGO_ENABLED=0 go build -o "$OUT" cmd/gofmt`)
	builds = map[string]*testkit.Fixture{
		"gcc":       plain,
		"dwz":       shared,
		"dwz-5":     build("$CC -g", "cp shapes twin; dwz -5 -m common shapes twin").Needs("dwz"),
		"dwarf4":    build("$CC -gdwarf-4", ""),
		"dwarf64":   build("$CC -g -gdwarf64", ""),
		"lto":       build("$CC -g -flto", ""),
		"zlib-gnu":  build("$CC -g -gz=zlib-gnu", ""),
		"zstd":      build("$CC -g", "objcopy --compress-debug-sections=zstd shapes"),
		"separate":  build("$CC -g", "objcopy --only-keep-debug shapes shapes.debug; objcopy -g --add-gnu-debuglink=shapes.debug shapes"),
		"clang":     build("$CLANG -g", "").Needs("clang"),
		"clang-lld": build("$CLANG -gdwarf-4 -fuse-ld=lld", "").Needs("clang", "ld.lld"),
		"c++":       build("$CXX -g -fdebug-types-section", "").Needs("g++"),
	}
)

func open(t testing.TB, path string) *Data {
	t.Helper()
	f, err := elfsym.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	d, err := New(f)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func entryOf(t *testing.T, d *Data, name string) elfsym.Address {
	t.Helper()
	found, err := d.program.Lookup(name)
	if err != nil || len(found) == 0 {
		t.Fatalf("looking up %s: %v", name, err)
	}
	return found[0].Address
}

func TestEveryWayOfBuilding(t *testing.T) {
	for name, fixture := range builds {
		t.Run(name, func(t *testing.T) {
			d, area := open(t, fixture.Path(t)), "area"
			if name == "c++" {
				area = "geo::area"
			}
			copies, err := d.InlinesNamed(area)
			var described []string
			for _, c := range copies {
				scope, err := d.Scope(c.Address, &c)
				if err != nil || len(scope.Params) != 2 {
					t.Fatalf("%+v: %+v, %v", c, scope, err)
				}
				h := scope.Params[1]
				caller, _, _ := strings.Cut(c.Caller, "(")
				described = append(described, fmt.Sprint(caller, " ", h.Type.Name, " ", h.Name))
				if caller == "main" {
					described = append(described, h.Location.String())
				}
			}
			slices.Sort(described)
			if want := []string{"constant 2", "constant 3", "main int h", "main int h", "other int h"}; err != nil || !slices.Equal(described, want) {
				t.Errorf("the copies of area are %q, %v; want %q", described, err, want)
			}
			if lines, err := d.Line("testdata/shapes.h", 10); err != nil || len(lines) != 3 {
				t.Errorf("the line in area starts at %v, %v; want one place in each copy", lines, err)
			}
			if global, err := d.Global("shared_total", entryOf(t, d, "main")); err != nil || global == nil || global.Type.Name != "int" {
				t.Errorf("the global in another unit is %+v, %v", global, err)
			}
		})
	}
}

func TestLinesAgreeWithGDB(t *testing.T) {
	gdb := testkit.NeedTool(t, "gdb")
	path := testkit.C("testdata/first.c", "testdata/second.c", "-g").Path(t)
	breakpoints := func(spec string) (addresses []string) {
		out := testkit.Run(t, exec.Command(gdb, "-nx", "-batch", "-ex", "break "+spec, "-ex", "info breakpoints", path)).OK(t).Stdout
		for _, m := range regexp.MustCompile(` y +0x0+([0-9a-f]+)`).FindAllStringSubmatch(out, -1) {
			addresses = append(addresses, "0x"+m[1])
		}
		return addresses
	}
	d := open(t, path)
	for _, line := range []int{5, 7, 15, 17, 18} {
		got, err := d.Line("first.c", line)
		if want := breakpoints(fmt.Sprint("first.c:", line)); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("line %d starts at %v, %v; gdb says %v", line, got, err, want)
		}
	}
}

func TestLineMistakes(t *testing.T) {
	d := open(t, plain.Path(t))
	for _, c := range []struct {
		file string
		line int
		want string
	}{{"first.c", 16, "next line with code is 17"}, {"first.c", 900, "at or after"}, {"irst.c", 17, "did you mean first.c?"}} {
		if _, err := d.Line(c.file, c.line); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s:%d gave %v, want %q", c.file, c.line, err, c.want)
		}
	}
}

func TestDeclaredStructIsFoundInAnotherUnit(t *testing.T) {
	d := open(t, plain.Path(t))

	var declared *Type
	if err := d.ask(func() error {
		e, _ := d.findNamed("hidden", nil, func(e entry) bool { return isNameScope(e.Tag) && !e.Children })
		declared = d.typeAt(e.reference(), 0)
		return nil
	}); err != nil || declared.Kind != Opaque {
		t.Fatalf("%+v, %v", declared, err)
	}
	if defined, err := declared.Defined(); err != nil || len(defined.Members) != 1 || defined.Members[0].Name != "secret" {
		t.Errorf("%+v, %v", defined, err)
	}
}

// The search by bytes must find all that decoding everything does.
func TestNamedSearchMissesNothing(t *testing.T) {
	paths := []string{gofmt.Path(t), builds["lto"].Path(t), shared.Path(t), builds["c++"].Path(t)}
	if libc, err := elfsym.Find("libc"); err == nil && open(t, libc) != nil {
		paths = append(paths, libc)
	}
	for _, path := range paths {
		d := open(t, path)
		all, err := d.Inlines(func(string) bool { return true })
		if err != nil || len(all) == 0 {
			t.Fatalf("%s: %d copies, %v", path, len(all), err)
		}
		byName := map[string][]Inline{}
		for _, c := range all {
			byName[c.Name] = append(byName[c.Name], c)
		}
		names := slices.Sorted(maps.Keys(byName))
		for i := 0; i < len(names); i += 1 + len(names)/15 {
			if got, err := d.InlinesNamed(names[i]); err != nil || !slices.Equal(got, byName[names[i]]) {
				t.Errorf("%s: found %d of the %d copies of %s, %v", path, len(got), len(byName[names[i]]), names[i], err)
			}
		}
	}
}

func TestOneLookupDecodesOneUnit(t *testing.T) {
	d := open(t, gofmt.Path(t))
	if scope, err := d.Scope(entryOf(t, d, "main.processFile"), nil); err != nil || scope.Params[0].Name != "filename" {
		t.Fatalf("%+v, %v", scope, err)
	}
	if searched := slices.DeleteFunc(slices.Clone(d.main.units), func(u *unit) bool { return u.searched == 0 }); len(searched) != 1 {
		t.Errorf("%d of %d units were searched", len(searched), len(d.main.units))
	}
}

func TestLargeSectionIsMappedNotRead(t *testing.T) {
	d := open(t, testkit.Script("padded", `$CC -g -o "$OUT" "$1" "$2"; seq 100000 > "$DIR/pad"; ${CROSS}objcopy --add-section .debug_pad="$DIR/pad" "$OUT"`,
		"testdata/first.c", "testdata/second.c").Path(t))
	s := d.main.elf.Section(".debug_pad")
	if !bytes.Equal(d.main.mapSection(s), must(s.Data())) {
		t.Error("the section is not mapped")
	}
	runtime.KeepAlive(d)
}

func TestWhatIsElsewhereIsNamed(t *testing.T) {
	orphan := shared.Copy(t)
	if err := os.Remove(filepath.Join(filepath.Dir(orphan), "common")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{split.Path(t): "split DWARF", orphan: "dwz moved part of it to common"} {
		d := open(t, path)
		if _, err := d.Scope(entryOf(t, d, "main"), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if err := d.Split(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestClaimedSizeIsNotBelieved(t *testing.T) {
	contents, err := os.ReadFile(builds["zstd"].Path(t))
	if err != nil {
		t.Fatal(err)
	}
	info := func() *elf.Section { return must(elf.NewFile(bytes.NewReader(contents))).Section(".debug_info") }
	for claimed, want := range map[uint64]string{3 << 30: "over the limit", 1 << 19: "cut short"} {
		const sizeField = 8 // in Elf64_Chdr
		binary.LittleEndian.PutUint64(contents[info().Offset+sizeField:], claimed)
		if _, err := expand(info()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("claiming %d bytes gave %v, want %q", claimed, err, want)
		}
	}
}
