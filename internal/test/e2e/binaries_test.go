package e2e

import (
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// These programs call each function a known number of times.
const oddSources = "../../../elfsym/testdata/"

// oddBuild builds plain.c with some flags, and then runs a recipe in the output folder.
func oddBuild(flags, recipe string) *testkit.Fixture {
	return testkit.Script("plain", `$CC -O2 "$@" `+flags+` -o "$OUT"; cd "$DIR"; `+recipe, oddSources+"plain.c", oddSources+"namesake.c")
}

func oddGo(tool, dir, env, flags string) *testkit.Fixture {
	recipe := `unset GOROOT GOFLAGS GOTOOLCHAIN; GO111MODULE=off ` + env + " " + tool + ` build ` + flags + ` -o "$OUT" "$1"`
	return testkit.Script(dir, recipe, oddSources+dir+"/main.go").Needs(tool)
}

// hitsByName is the count of each func in the results.
type hitsByName map[string]int

type oddBinary struct {
	name    string
	fixture *testkit.Fixture
	sites   []string
	want    hitsByName
}

var (
	oddPlain  = oddBuild("", "")
	oddStatic = oddBuild("-static", "")

	plainSites = []string{"main", "work", "work_alias", "hidden", "far_away", "twin_?"}
	plainHits  = hitsByName{"main": 1, "work": 100, "hidden": 11, "far_away": 5, "twin_a": 2, "twin_b": 3}

	goSites = []string{"main.(*cart).add", "main.cart.total", "main.twice", "main.cold", "main.descend", "runtime.args"}
	goHits  = hitsByName{"main.(*cart).add": 5, "main.cart.total": 10, "main.twice": 15, "main.cold": 5, "main.descend": 1000, "runtime.args": 1}

	cxxSites = []string{"shop::price", "shop::twice", "shop::Cart::~Cart", "shop::Cart::Cart", "shop::Cart::operator*", "shop::risky"}
	cxxHits  = hitsByName{"shop::price": 4, "shop::twice": 2, "shop::Cart::~Cart": 2, "shop::Cart::Cart": 2, "shop::Cart::operator*": 1, "shop::risky": 1}
)

const (
	oddSplitDebug = `${CROSS}objcopy --only-keep-debug plain plain.debug; ${CROSS}objcopy -S plain; `
	oddStripGo    = "'-ldflags=-s -w'"
	oddOldGo      = "/usr/lib/go-1.19/bin/go"
)

var oddBinaries = []oddBinary{
	{"pie", oddPlain, plainSites, plainHits},
	{"no-pie", oddBuild("-fno-pie -no-pie", ""), plainSites, plainHits},
	{"static", oddStatic, plainSites, plainHits},
	{"lld", oddBuild("-fuse-ld=lld", "").Needs("ld.lld").Only("amd64"), plainSites, plainHits},
	{"mold", oddBuild("-fuse-ld=mold", "").Needs("mold").Only("amd64"), plainSites, plainHits},
	{"gold, folded", oddBuild("-fuse-ld=gold -ffunction-sections -Wl,--icf=all", "").Needs("ld.gold"), []string{"twin_a", "twin_b"}, hitsByName{"twin_a": 5}},
	{"high base", oddBuild("-no-pie -Wl,-Ttext-segment=0x10000000", ""), plainSites, plainHits},
	{"two segments", oddBuild("-g -DFAR -Wl,--section-start=.far=0x800000", ""), plainSites, plainHits},
	{"bolt", oddBuild("-Wl,-q", "mv plain in; llvm-bolt-16 in -o plain").Needs("llvm-bolt-16").Only("amd64"), plainSites, plainHits},
	{"patchelf", oddBuild("", `patchelf --set-rpath "$(printf %05000d 0)" plain`).Needs("patchelf"), plainSites, plainHits},
	{"size 0", oddPlain, []string{"frame_dummy"}, hitsByName{"frame_dummy": 1}},
	{"debuglink", oddBuild("-g", oddSplitDebug+"${CROSS}objcopy --add-gnu-debuglink=plain.debug plain"), plainSites, plainHits},
	{"MiniDebugInfo", oddBuild("", oddSplitDebug+"xz plain.debug; ${CROSS}objcopy --add-section .gnu_debugdata=plain.debug.xz plain").Needs("xz"), plainSites, plainHits},
	{
		"32-bit", testkit.C(oddSources+"bare.c", "-O1", "-m32", "-nostdlib", "-static", "-fno-pie").Only("amd64"),
		[]string{"work"}, hitsByName{"work": 100},
	},
	{
		"clones and inlined copies", testkit.C(oddSources+"clones.c", "-O2", "-g"),
		[]string{"scaled", "first", "split", "checked", "both", "only_inlined"},
		hitsByName{"scaled": 10, "first": 10, "split": 20, "checked": 10, "both": 20, "only_inlined": 11},
	},
	{
		"lines, in zstd DWARF 4", oddBuild("-gdwarf-4", "${CROSS}objcopy --compress-debug-sections=zstd plain"),
		[]string{"namesake.c:7", "plain.c:12"}, hitsByName{"namesake.c:7": 4, "plain.c:12": 100},
	},
	{"USDT", testkit.C(oddSources+"usdt.c", "-O2").Only("amd64"), []string{"usdt:shop:*"}, hitsByName{"usdt:shop:sale": 10, "usdt:shop:close": 1}},
	{"C++", testkit.CXX(oddSources+"names.cc", "-O2", "-g", "-static-libstdc++", "-static-libgcc"), cxxSites, cxxHits},
	{"C++ thunks", testkit.CXX("testdata/sites/thunks.cc", "-O2", "-g", "-static-libstdc++", "-static-libgcc"), []string{"Both::brief", "Both::lengthy"}, hitsByName{"Both::brief": 30, "Both::lengthy": 30}},
	{
		"Rust", testkit.Rust(oddSources + "names.rs"),
		[]string{"names::shop::widen", "names::shop::Cart::total"}, hitsByName{"names::shop::widen": 6, "names::shop::Cart::total": 3},
	},
	{"Go", oddGo("go", "gomain", "", ""), goSites, goHits},
	{"Go, stripped", oddGo("go", "gomain", "", oddStripGo), goSites, goHits},
	{"Go 1.19, stripped", oddGo(oddOldGo, "gomain", "", oddStripGo), goSites, goHits},
	{"cgo", oddGo("go", "cgomain", "CGO_ENABLED=1", "").Only("amd64"), []string{"main.inGo", "in_c"}, hitsByName{"main.inGo": 5, "in_c": 3}},
	{"cgo, stripped PIE", oddGo("go", "cgomain", "CGO_ENABLED=1", "-buildmode=pie "+oddStripGo).Only("amd64"), []string{"main.inGo"}, hitsByName{"main.inGo": 5}},
}

// readHits adds up a function's overloads and instantiations.
func readHits(t *testing.T, path string) hitsByName {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	got := hitsByName{}
	for _, row := range testkit.JSONLines[struct {
		Func  string
		Count int
	}](t, string(data)) {
		name := row.Func
		if i := strings.IndexAny(strings.Replace(name, ".(", "..", 1), "(<["); i > 0 {
			name = name[:i]
		}
		got[name] += row.Count
	}
	return got
}

func countHits(t *testing.T, targets []string, command ...string) hitsByName {
	t.Helper()
	out := filepath.Join(testkit.TempDir(t), "counts")
	testkit.Uprobe(t, slices.Concat([]string{"count", "--json", "-o", out}, targets, []string{"--"}, command)...).OK(t)
	return readHits(t, out)
}

func wantHits(t *testing.T, got, want hitsByName) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("counted %v, want %v", got, want)
	}
}

func moveFile(t *testing.T, from, to string) string {
	t.Helper()
	if err := os.Rename(from, to); err != nil {
		t.Fatal(err)
	}
	return to
}

func TestLiveOddBinaries(t *testing.T) {
	testkit.OnKernels(t, "6.1", "arm64")
	testkit.NeedTracing(t)
	// The others differ only in how an offset is found, which one kernel of each architecture shows.
	onEveryKernel := []string{"two segments", "32-bit", "clones and inlined copies", "USDT", "Go, stripped"}
	for _, c := range oddBinaries {
		if testkit.InGuest() && testkit.Arch() == "amd64" && !slices.Contains(onEveryKernel, c.name) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			path := c.fixture.Copy(t)
			wantHits(t, countHits(t, append([]string{path}, c.sites...), path), c.want)
		})
	}
}

func TestLiveOddPath(t *testing.T) {
	testkit.OnKernels(t, "5.10", "6.12")
	testkit.NeedTracing(t)
	path := moveFile(t, oddPlain.Copy(t), filepath.Join(testkit.TempDir(t), "a b#c:d"))
	wantHits(t, countHits(t, []string{path + ":work"}, path), hitsByName{"work": 100})
}

// wantStrlenCalls compares two runs, since the C library calls strlen for itself too.
func wantStrlenCalls(t *testing.T, binary, program string) {
	t.Helper()
	var counts [2]int
	for i, calls := range []string{"000", "100"} {
		t.Setenv("STRLEN_CALLS", calls)
		counts[i] = countHits(t, []string{binary, "strlen"}, program)["strlen"]
	}
	if counts[1]-counts[0] != 100 {
		t.Errorf("counted %d without the 100 calls and %d with them", counts[0], counts[1])
	}
}

func TestLiveIFuncInStaticProgram(t *testing.T) {
	testkit.OnKernels(t, "5.10", "arm64")
	testkit.NeedTracing(t)
	path := oddStatic.Copy(t)
	wantStrlenCalls(t, path, path)
}

// The copy of libc has no build id or debuglink, so no debug package can name its implementations.
var oddOwnLibc = oddBuild(`-Wl,-rpath,'$ORIGIN'`, `objcopy -R .note.gnu.build-id -R .gnu_debuglink "$($CC -print-file-name=libc.so.6)" libc.so.6`).Only("amd64")

func TestLiveIFuncInPrivateLibc(t *testing.T) {
	testkit.NeedTracing(t)
	path := oddOwnLibc.Copy(t)
	wantStrlenCalls(t, filepath.Dir(path)+"/libc.so.6", path)
}

var oddHandovers = testkit.Script("handovers",
	`$CC -O1 -fno-builtin "$1" -o "$OUT" -Wl,-rpath,'$ORIGIN'; objcopy -R .note.gnu.build-id -R .gnu_debuglink "$($CC -print-file-name=libc.so.6)" "$DIR/libc.so.6"`,
	"testdata/sites/handovers.c").Only("amd64")

// The tunable makes libc choose as it would on other processors: some use the implementation that the rest jump to.
func TestLiveIFuncThatHandsOverCountsOnceOnAnyProcessor(t *testing.T) {
	testkit.OnKernels(t, "5.10")
	testkit.NeedTracing(t)
	path := oddHandovers.Copy(t)
	want := hitsByName{"strstr": 40, "strspn": 40, "strcspn": 40, "strcmp": 40}
	targets := slices.AppendSeq([]string{filepath.Dir(path) + "/libc.so.6"}, maps.Keys(want))
	for _, without := range []string{"-AVX512VL,Fast_Unaligned_Load", "-AVX512VL,-AVX2,-SSE4_2,-Fast_Unaligned_Load"} {
		t.Setenv("GLIBC_TUNABLES", "glibc.cpu.hwcaps="+without)
		for _, verb := range []string{"count", "latency"} {
			rows, result := runJSON(t, verb, slices.Concat(targets, []string{"--", path})...)
			result.OK(t)
			if got := hitsByName(countsOf(rows)); !maps.Equal(got, want) {
				t.Errorf("%s with %q saw %v, want %v", verb, without, got, want)
			}
		}
	}
}

func TestGuestRealLibc(t *testing.T) {
	testkit.OnKernels(t, "5.10", "6.12", "arm64")
	testkit.NeedGuest(t)
	path := oddPlain.Copy(t)
	wantStrlenCalls(t, "libc", path)
	wantHits(t, countHits(t, []string{"libc", "puts"}, path, "wait"), hitsByName{"puts": 1})
}

func TestGuestPythonUSDT(t *testing.T) {
	testkit.OnKernels(t, "5.10", "6.1")
	testkit.NeedGuest(t)
	const python = "/usr/bin/python3"
	testkit.NeedFile(t, python)
	var counts [2]int
	for i, calls := range []int{0, 50} {
		script := fmt.Sprintf("import sys\nfor _ in range(%d): sys.audit('x')", calls)
		counts[i] = countHits(t, []string{python, "usdt:python:audit"}, python, "-S", "-c", script)["usdt:python:audit"]
	}
	if counts[1]-counts[0] != 50 {
		t.Errorf("counted %d without the 50 events and %d with them", counts[0], counts[1])
	}
}

// countWaiting counts the calls of work in a running plain program, after meddle has had its way with the file.
func countWaiting(t *testing.T, cmd *exec.Cmd, binary string, meddle func()) hitsByName {
	t.Helper()
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	program := testkit.StartCommand(t, cmd)
	program.WaitStdout("waiting")
	meddle()
	out := filepath.Join(testkit.TempDir(t), "counts")
	tracer := testkit.Start(t, "count", binary, "work", "-p", fmt.Sprint(program.Pid), "--json", "-o", out)
	tracer.WaitStderr("Tracing")
	if _, err := io.WriteString(input, "\n"); err != nil {
		t.Fatal(err)
	}
	program.Wait().OK(t)
	tracer.Wait().OK(t)
	return readHits(t, out)
}

func TestLiveReplacedFile(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	path := oddPlain.Copy(t)
	replace := func() { moveFile(t, oddStatic.Copy(t), path) }
	wantHits(t, countWaiting(t, exec.Command(path, "wait"), path, replace), hitsByName{"work": 100})
}

func TestLiveFileInAnotherRoot(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	cmd := exec.Command("/plain", "wait")
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: filepath.Dir(oddStatic.Copy(t)), Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID}
	wantHits(t, countWaiting(t, cmd, "/plain", func() {}), hitsByName{"work": 100})
}

func TestLiveOverlay(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedTracing(t)
	lower, merged := filepath.Dir(oddPlain.Copy(t)), testkit.TempDir(t)
	if err := syscall.Mount("overlay", merged, "overlay", syscall.MS_RDONLY, "lowerdir="+lower+":"+testkit.TempDir(t)); err != nil {
		testkit.SkipExpected(t, "cannot mount an overlay: "+err.Error())
	}
	t.Cleanup(func() { _ = syscall.Unmount(merged, syscall.MNT_DETACH) })
	path := merged + "/plain"
	for _, binary := range []string{path, lower + "/plain"} {
		wantHits(t, countHits(t, []string{binary, "work"}, path), hitsByName{"work": 100})
	}
	wantHits(t, countWaiting(t, exec.Command(path, "wait"), "plain", func() {}), hitsByName{"work": 100})
}

func TestLiveOverlayCopyUpIsNoticed(t *testing.T) {
	testkit.AnyArch(t)
	w := newWorkspace(t)
	lower, merged := filepath.Dir(oddPlain.Copy(t)), testkit.TempDir(t)
	layers := "lowerdir=" + lower + ",upperdir=" + testkit.TempDir(t) + ",workdir=" + testkit.TempDir(t)
	if err := syscall.Mount("overlay", merged, "overlay", 0, layers); err != nil {
		testkit.SkipExpected(t, "cannot mount an overlay: "+err.Error())
	}
	t.Cleanup(func() { _ = syscall.Unmount(merged, syscall.MNT_DETACH) })
	path := merged + "/plain"
	var stat unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &stat); err != nil || stat.Mask&unix.STATX_BTIME == 0 {
		testkit.SkipExpected(t, "this file system keeps no time of birth")
	}
	w.do("add", path, "main").OK(t)
	runProgram(t, path)
	shell(t, `chmod 700 "$1"`, path).OK(t)
	runProgram(t, path)
	if rows := rowsOf(t, w.do("list", "--json")); len(rows) != 1 || rows[0].Stale != "replaced" || rows[0].Hits != 1 {
		t.Errorf("after the copy-up: %+v", rows)
	}
	w.do("add", path, "main").OK(t)
	runProgram(t, path)
	if hits := w.hits(); len(hits) != 2 {
		t.Errorf("after adding it again: %+v", hits)
	}
}
