package elfsym_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

// withLibraries has programs that reach libtop and, through it, libdeep.
var withLibraries = testkit.Script("runpath", `cd "$DIR"; mkdir -p own/glibc-hwcaps/x86-64-v2 other
	library() { out=$1; shift; echo 'void f(void) {}' | $CC -shared -xc - -xnone -Wl,--no-as-needed -Wl,-soname,${out##*/} "$@" -o $out; }
	program() { out=$1; shift; echo 'int main(void) {}' | $CC -xc - -xnone -Wl,--no-as-needed own/libtop.so.1 -Wl,-rpath-link,own "$@" -o $out; }
	library own/libdeep.so.2; library own/libtop.so.1 own/libdeep.so.2; library other/libtop.so.2
	cp own/*.so.* other; cp own/libdeep.so.2 own/glibc-hwcaps/x86-64-v2
	program runpath -Wl,--enable-new-dtags,-rpath,'$ORIGIN/own'
	program rpath -Wl,--disable-new-dtags,-rpath,'$ORIGIN/own'`).Needs("gcc")

func realPaths(t *testing.T, paths ...string) []string {
	t.Helper()
	for i := range paths {
		var err error
		if paths[i], err = filepath.EvalSymlinks(paths[i]); err != nil {
			t.Fatal(err)
		}
	}
	slices.Sort(paths)
	return paths
}

func TestLibrariesMatchTheLoader(t *testing.T) {
	dir := filepath.Dir(withLibraries.Path(t))
	for name, c := range map[string]struct {
		program, libraryPath string
		missing              bool
	}{
		"system":                        {program: systemFile(t, "gdb")},
		"RPATH is inherited":            {program: dir + "/rpath"},
		"RPATH beats LD_LIBRARY_PATH":   {program: dir + "/rpath", libraryPath: dir + "/other"},
		"LD_LIBRARY_PATH beats RUNPATH": {program: dir + "/runpath", libraryPath: dir + "/other"},
		"RUNPATH is not inherited":      {program: dir + "/runpath", missing: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("LD_LIBRARY_PATH", c.libraryPath)
			var want []string
			for _, m := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(run(t, "ldd", c.program), -1) {
				want = append(want, m[1])
			}
			got, err := open(t, c.program).Libraries()
			if (err != nil) != c.missing || !slices.Equal(realPaths(t, got...), realPaths(t, want...)) {
				t.Errorf("got %v, %v\nwant %v", got, err, want)
			}
		})
	}
}

func TestLibraryIsChosenByTheProgramsClass(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	testkit.NeedFile(t, "/usr/lib32/libc.so.6")
	for program, want := range map[string]string{"/usr/lib32/libm.so.6": "/usr/lib32/libc.so.6", plain.Path(t): systemFile(t, "libc")} {
		got, err := open(t, program).FindLibrary("libc")
		if err != nil || !slices.Equal(realPaths(t, got), realPaths(t, want)) {
			t.Errorf("%s gets %s, %v; want %s", program, got, err, want)
		}
	}
}

func TestFind(t *testing.T) {
	libc := regexp.MustCompile(`libc\.so\.6 => (\S+)`).FindStringSubmatch(run(t, "ldd", plain.Path(t)))[1]
	dir := filepath.Dir(withLibraries.Path(t))
	t.Setenv("PATH", dir)
	t.Setenv("LD_LIBRARY_PATH", dir+"/other")
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("rpath", 0o755), os.WriteFile("here", nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"here": "here", "rpath": dir + "/rpath", "libc": libc, "libc.so": libc, "libc.so.6": libc,
		"libdeep": dir + "/other/libdeep.so.2", "libtop.so.2": dir + "/other/libtop.so.2",
	} {
		if got, err := elfsym.Find(name); got != want {
			t.Errorf("Find(%s) = %s, %v; want %s", name, got, err, want)
		}
	}
	for name, want := range map[string]string{"libtop": "could be", "runpaht": "did you mean runpath", "./gone": "no such file", "": "empty"} {
		_, err := elfsym.Find(name)
		wantError(t, err, want)
	}
}
