package elfsym

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// pointerLibrary builds a library with runs of relative relocations, gaps between them, and symbolic ones.
// Beside it is a copy without section headers.
func pointerLibrary(flags string) *testkit.Fixture {
	return testkit.Script("lib.so", `echo '
		static char own[400]; extern char other[]; void imported(void); void call(void) { imported(); }
		void *run[150] = {[0 ... 99] = own + 3, [120] = own + 300, other, other + 9, other - 9, [149] = own};' |
		clang -fPIC -nostdlib -shared -fuse-ld=lld `+flags+` -o "$OUT" -x c -
		llvm-objcopy --strip-sections "$OUT" "$OUT.bare"`).Needs("clang", "ld.lld", "llvm-objcopy")
}

var readelfRelocation = regexp.MustCompile(`(?m)^([0-9a-f]{8,16}) +[0-9a-f]+ R_\w+(?: +[0-9a-f]+ +(\w+))?(?: +([-+]?) ?([0-9a-f]+))? *$`)

func relocationsByReadelf(t *testing.T, path string) (lines []string) {
	t.Helper()
	listing := testkit.Run(t, exec.Command(testkit.NeedTool(t, "llvm-readelf"), "-r", path)).OK(t).Stdout
	for _, match := range readelfRelocation.FindAllStringSubmatch(listing, -1) {
		at, _ := strconv.ParseUint(match[1], 16, 64)
		addend, _ := strconv.ParseInt(match[3]+match[4], 16, 64) // 0 where there is none
		lines = append(lines, fmt.Sprintf("%#x %s %d", at, match[2], addend))
	}
	slices.Sort(lines)
	return lines
}

func relocationsOf(t *testing.T, path string) (lines []string, err error) {
	t.Helper()
	file, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	err = file.EachRelocation(func(r Relocation) {
		name, _ := file.DynamicSymbol(r.Symbol)
		lines = append(lines, fmt.Sprintf("%v %s %d", r.At, name, int64(r.Addend)))
	})
	slices.Sort(lines)
	return lines, err
}

func TestRelocationsAgreeWithReadelf(t *testing.T) {
	const inSource = 106
	for _, machine := range []string{"x86_64", "i686", "aarch64_be"} {
		for _, packing := range []string{"none", "relr", "android", "android+relr,--use-android-relr-tags"} {
			t.Run(machine+"/"+packing, func(t *testing.T) {
				path := pointerLibrary("--target=" + machine + "-linux-gnu -Wl,--pack-dyn-relocs=" + packing).Path(t)
				want := relocationsByReadelf(t, path)
				if len(want) != inSource {
					t.Fatalf("readelf shows %d relocations", len(want))
				}
				for _, path := range []string{path, path + ".bare"} {
					got, err := relocationsOf(t, path)
					if err != nil {
						t.Error(err)
					}
					if !slices.Equal(got, want) {
						t.Errorf("%s:\ngot  %q\nwant %q", path, got, want)
					}
				}
			})
		}
	}
}

func TestDamagedPackedRelocationsAreAnError(t *testing.T) {
	original, err := os.ReadFile(pointerLibrary("--target=x86_64-linux-gnu -Wl,--pack-dyn-relocs=android").Path(t))
	if err != nil {
		t.Fatal(err)
	}
	for start, want := range map[string]string{
		"APS9":                     "unknown format",
		"APS2\xff\xff\xff\xff\x0f": "more relocations than",
		"APS2\xff\x07":             "cut short",
	} {
		damaged := slices.Clone(original)
		copy(damaged[strings.Index(string(original), "APS2"):], start)
		path := filepath.Join(t.TempDir(), "lib.so")
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := relocationsOf(t, path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", start, err, want)
		}
	}
}

func TestSupportsShadowStack(t *testing.T) {
	// Older compilers do not know the Guarded Control Stack, so the notes are spelt out.
	for _, c := range []struct {
		machine, property, bits string
		want                    bool
	}{
		{"x86_64", "0xc0000002", "3", true},
		{"x86_64", "0xc0000002", "1", false},
		{"aarch64", "0xc0000000", "7", true},
		{"aarch64", "0xc0000000", "3", false},
	} {
		library := testkit.Script("lib.so", `echo '.section .note.gnu.property, "a", %note; .p2align 3
			.long 4, 16, 5; .asciz "GNU"; .long `+c.property+`, 4, `+c.bits+`, 0' |
			clang --target=`+c.machine+`-linux-gnu -nostdlib -shared -fuse-ld=lld -o "$OUT" -x assembler -`).Needs("clang", "ld.lld")
		file, err := Open(library.Path(t))
		if err != nil {
			t.Fatal(err)
		}
		if got := file.SupportsShadowStack(); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
		file.Close()
	}
}
