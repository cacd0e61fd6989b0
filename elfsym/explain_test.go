package elfsym_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestMuslProgramGetsWhatMuslsLoaderTakes(t *testing.T) {
	// Unlike glibc, musl lets a program's RUNPATH serve its libraries too.
	path := testkit.Script("app", `cd "$DIR"; mkdir own
		echo 'void g(void) {}' | musl-gcc -shared -xc - -o own/libdeep.so
		echo 'void g(void); void f(void) { g(); }' | musl-gcc -shared -fPIC -xc - -Lown -ldeep -o own/libtop.so
		echo 'void f(void); int main(void) { f(); }' |
			musl-gcc -xc - -Lown -ltop -Wl,-rpath-link,own,--enable-new-dtags,-rpath,'$ORIGIN/own' -o app`).Needs("musl-gcc").Only("amd64").Path(t)
	const loader = "/lib/ld-musl-x86_64.so.1"
	var want []string
	for _, match := range regexp.MustCompile(`=> (/\S+)`).FindAllStringSubmatch(run(t, loader, "--list", path), -1) {
		want = append(want, match[1])
	}
	program := open(t, path)
	got, err := program.Libraries()
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(realPaths(t, got...), realPaths(t, want...)) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got, err := program.FindLibrary("libc"); got != loader {
		t.Errorf("libc is %s, %v", got, err)
	}
}

func TestFunctionThatMovedToLibc(t *testing.T) {
	if found, _ := open(t, systemFile(t, "libc")).Named("pthread_create@GLIBC_2.34"); len(found) == 0 {
		t.Skip("needs glibc 2.34 or later")
	}
	for _, c := range []struct{ library, pattern string }{
		{"libpthread", "pthread_create"}, {"libpthread", "pthread_mutex_*"}, {"librt", "clock_gettime"}, {"libdl", "dlopen"},
	} {
		_, err := open(t, systemFile(t, c.library)).Lookup(c.pattern)
		wantError(t, err, "moved", "libc.so.6")
	}
	_, err := open(t, systemFile(t, "libpthread")).Lookup("pthread_craete")
	wantError(t, err, "has no function named")
}

func TestFunctionThatGoInlined(t *testing.T) {
	for name, c := range map[string]struct{ flags, advice string }{
		"with DWARF": {"-ldflags=", "full name"},
		"stripped":   {"-ldflags=-s -w", "build with DWARF"},
	} {
		t.Run(name, func(t *testing.T) {
			program := open(t, testkit.Go("testdata/inlined", c.flags).Path(t))
			for _, pattern := range []string{"main.small", "main.sm*", "main.(*counter).add", "main.double"} {
				_, err := program.Lookup(pattern)
				wantError(t, err, "Go inlined main.", c.advice)
			}
			_, err := program.Lookup("main.smal")
			if err == nil || strings.Contains(err.Error(), "Go inlined") {
				t.Errorf("a misspelt name gave %v", err)
			}
		})
	}
}
