package place

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	stackPrograms = testkit.Script("PLAIN", `sh -e "$1/stacks.sh"`, "testdata/harm").Needs("g++")
	nopProgram    = testkit.C("testdata/harm/nops.c", "-O2", "-g").Only("amd64")
)

// machine is this one with another kernel and processor.
type machine struct {
	host.Facts
	arch                                       string
	unknown, shadowStacks, filtersReturnProbes bool
}

func (m machine) Arch() string              { return m.arch }
func (m machine) Known() bool               { return !m.unknown }
func (m machine) HasShadowStacks() bool     { return m.shadowStacks }
func (m machine) FiltersReturnProbes() bool { return m.filtersReturnProbes }

// machineWith returns a known machine that has the given features.
func machineWith(shadowStacks, filtersReturnProbes bool) machine {
	return machine{Facts: host.This(), arch: runtime.GOARCH, shadowStacks: shadowStacks, filtersReturnProbes: filtersReturnProbes}
}

func machineOf(arch string) machine { return machine{Facts: host.This(), arch: arch} }

var harmlessMachine = machineWith(false, false)

func resolveSite(t *testing.T, path, name string) *target.Site {
	t.Helper()
	set, err := target.Resolve([]string{path, name}, target.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { set.Close() })
	return &set.Sites[0]
}

// placeOn places one site as if on the given machine.
func placeOn(t *testing.T, on host.Facts, opts Options, path, name string) ([]Probe, error) {
	t.Helper()
	opts.Host = on
	placer := NewPlacer(opts)
	return placer.Site(resolveSite(t, path, name))
}

func dangerOn(t *testing.T, on host.Facts, opts Options, path, name string) string {
	t.Helper()
	site := resolveSite(t, path, name)
	program, err := site.File.Code()
	if err != nil {
		t.Fatal(err)
	}
	opts.Host = on
	placer := NewPlacer(opts)
	return placer.returnRule.danger(site, program)
}

// wantReason checks that a reason holds want, or that both are empty.
func wantReason(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func reasonOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func TestKernelReturnProbeIsKeptOnlyForSafePrograms(t *testing.T) {
	dir := filepath.Dir(stackPrograms.Path(t))
	for _, c := range []struct{ file, function, want string }{
		{"PLAIN", "leaf", ""},
		{"PLAIN", "main", ""},
		{"GETTID", "leaf", ""},
		{"QUIET", "leaf", ""},
		{"QUIET", "main", "it calls"},
		{"SWITCH", "leaf", "SWITCH imports sigaction, and SWITCH imports swapcontext"},
		{"JUMP", "leaf", "longjmp"},
		{"WALK", "walked", "follows frame pointers"},
		{"WALK", "main", ""},
		{"THROW", "leaf", "THROW imports signal"},
		{"CANCEL", "leaf", "CANCEL imports pthread_setcanceltype"},
		{"IMPORT", "leaf", "imports sigaltstack"},
		{"SYSCALL", "leaf", "makes the system call sigaltstack"},
		{"NOPLT", "leaf", "system call"},
		{"INLINE", "leaf", "makes the system call sigaltstack"},
		{"COMPUTED", "leaf", "makes an unknown system call"},
		{"POINTER", "leaf", "keeps a pointer to syscall"},
		{"DLSYM", "leaf", "can load code"},
		{"DLOPEN", "leaf", "can load code"},
		{"STATIC", "leaf", "STATIC"},
		{"LINKED", "leaf", "libplugin.so imports sigaltstack"},
		{"libplugin.so", "set_stack", "any program may use this library"},
	} {
		got := dangerOn(t, harmlessMachine, Options{}, filepath.Join(dir, c.file), c.function)
		wantReason(t, c.function+" in "+c.file, got, c.want)
	}
}

func TestKernelReturnProbeDependsOnHowTheProgramStarts(t *testing.T) {
	program := stackPrograms.Copy(t)
	plugin := filepath.Join(filepath.Dir(program), "libplugin.so")
	danger := func(opts Options) string { return dangerOn(t, harmlessMachine, opts, program, "leaf") }

	wantReason(t, "as the command", danger(Options{Scope: model.Scope{Command: []string{program}}}), "")
	wantReason(t, "under env", danger(Options{Scope: model.Scope{Command: []string{"env", program}}}), "env may start the program with other libraries")
	t.Run("inherited preload", func(t *testing.T) {
		t.Setenv("LD_PRELOAD", plugin)
		wantReason(t, "as the command", danger(Options{Scope: model.Scope{Command: []string{program}}}), "libplugin.so imports sigaltstack")
	})

	plain := testkit.StartCommand(t, exec.Command(program, "wait"))
	plain.WaitStdout("7 1")
	wantReason(t, "a plain process", danger(Options{Scope: model.Scope{Pids: []int{plain.Pid}}}), "")

	preloaded := exec.Command(program, "wait")
	preloaded.Env = append(os.Environ(), "LD_PRELOAD="+plugin)
	testkit.StartCommand(t, preloaded).WaitStdout("7 1")
	wantReason(t, "beside a process with a preload", danger(Options{Scope: model.Scope{Pids: []int{plain.Pid}}}), "libplugin.so imports sigaltstack")
	wantReason(t, "every process", danger(Options{}), "libplugin.so imports sigaltstack")
}

func TestKernelReturnProbeAndSeccomp(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	program := stackPrograms.Path(t)
	for _, opts := range []Options{{}, {Scope: model.Scope{Command: []string{program}}}} {
		wantReason(t, "a kernel that filters", dangerOn(t, machineWith(false, true), opts, program, "leaf"), "seccomp")
	}
	why, err := KernelReturnDanger(resolveSite(t, program, "leaf"), Options{Host: host.Unknown()})
	if err != nil {
		t.Fatal(err)
	}
	wantReason(t, "a script", why, "seccomp")
}

func TestScriptTrustsNoLibraryOfThisMachine(t *testing.T) {
	unknown := harmlessMachine
	unknown.unknown = true
	dir := filepath.Dir(stackPrograms.Path(t))
	wantReason(t, "the C library alone", dangerOn(t, unknown, Options{}, filepath.Join(dir, "PLAIN"), "leaf"), "")
	wantReason(t, "C++", dangerOn(t, unknown, Options{}, filepath.Join(dir, "QUIET"), "leaf"), "libstdc++.so.6 of the machine")
}

func TestReturnIsRefusedWhereThereAreNoExits(t *testing.T) {
	const library = "/usr/riscv64-linux-gnu/lib/libc.so.6"
	testkit.NeedFile(t, library)
	_, err := placeOn(t, harmlessMachine, Options{Follow: true, Method: Auto}, library, "labs")
	wantReason(t, "the exits", reasonOf(err), "riscv64 instructions are not decoded")
	wantReason(t, "the kernel's probe", reasonOf(err), "any program may use this library")
}

func TestShadowStacksKeepProbesOffCalls(t *testing.T) {
	const source = "testdata/harm/calls.c"
	marked := testkit.C(source, "-O2", "-g", "-fcf-protection=none", "-Wl,-z,shstk").Only("amd64").Path(t)
	unmarked := testkit.C(source, "-O2", "-g", "-fcf-protection=none").Only("amd64").Path(t)
	for name, c := range map[string]struct {
		path     string
		on       host.Facts
		shadowed bool
	}{
		"a marked file":             {marked, machineWith(true, false), true},
		"a script":                  {marked, host.Unknown(), true},
		"an unmarked file":          {unmarked, machineWith(true, false), false},
		"a processor that has none": {marked, harmlessMachine, false},
	} {
		t.Run(name, func(t *testing.T) {
			probes, err := placeOn(t, c.on, Options{Cheap: true}, c.path, "wrapper")
			if err != nil {
				t.Fatal(err)
			}
			if instruction := probes[0].instruction(); strings.HasPrefix(instruction, "call") == c.shadowed {
				t.Errorf("the entry is on %s", instruction)
			}
			want := ""
			if c.shadowed {
				want = "shadow stack"
			}
			_, err = placeOn(t, c.on, Options{}, c.path, "calls.c:6")
			wantReason(t, "a line between calls", reasonOf(err), want)
			wantReason(t, "a kernel return probe", dangerOn(t, c.on, Options{}, c.path, "wrapper"), want)
		})
	}
}

func TestProbesLeaveFiveByteNops(t *testing.T) {
	program := nopProgram.Path(t)
	for site, wantDistance := range map[string]int64{"padded": 5, "nops.c:16": 5, "usdt:nops:mark": 5, "nops.c:24": -5} {
		probes, err := placeOn(t, harmlessMachine, Options{}, program, site)
		if err != nil {
			t.Errorf("%s: %v", site, err)
		} else if distance := int64(probes[0].Address - probes[0].Site.Address); distance != wantDistance {
			t.Errorf("%s moved by %d, want %d", site, distance, wantDistance)
		}
	}
	for _, site := range []string{"padded+0", "nops.c:31"} {
		_, err := placeOn(t, harmlessMachine, Options{Unchecked: true}, program, site)
		wantReason(t, site, reasonOf(err), "5-byte nop")
	}
}

func TestRelocatedCodeIsRefusedInEveryFormat(t *testing.T) {
	for name, flags := range map[string]string{
		"RELA":    "-fuse-ld=lld",
		"RELR":    "-Wl,-z,pack-relative-relocs",
		"Android": "-fuse-ld=lld -Wl,--pack-dyn-relocs=android",
	} {
		t.Run(name, func(t *testing.T) {
			library := testkit.Script("lib.so", `$CC -O2 -fno-pic -fcf-protection=none -mcmodel=large -shared -Wl,-z,notext `+flags+` -o "$OUT" "$1"
				llvm-objcopy --strip-sections "$OUT" "$OUT.bare"`, "testdata/harm/textrel.c").Needs("ld.lld", "llvm-objcopy").Only("amd64").Path(t)
			for _, path := range []string{library, library + ".bare"} {
				for site, want := range map[string]string{
					"local+0": "the loader changes it", "global+0": "the loader changes it", "local+10": "",
					"straddled+7": "the loader changes it", "straddled+11": "",
				} {
					_, err := placeOn(t, harmlessMachine, Options{}, path, site)
					wantReason(t, site+" in "+filepath.Base(path), reasonOf(err), want)
				}
			}
		})
	}
}

func TestWritableCodeIsRefused(t *testing.T) {
	program := testkit.C("testdata/harm/writable.c").Only("amd64").Path(t)
	for site, want := range map[string]string{"patchable": "writable segment", "patchable+0": "writable segment", "patchable%return": "writable segment", "main": ""} {
		_, err := placeOn(t, harmlessMachine, Options{Unchecked: true, Method: Auto}, program, site)
		wantReason(t, site, reasonOf(err), want)
	}
}

func TestAArch32IsRefusedOnARM64(t *testing.T) {
	const library = "/usr/arm-linux-gnueabihf/lib/libc.so.6"
	testkit.NeedFile(t, library)
	site := resolveSite(t, library, "malloc")
	wantReason(t, "on arm64", reasonOf(NewPlacer(Options{Host: machineOf("arm64")}).checkAArch32(site)), "cannot probe 32-bit code")
	wantReason(t, "for a script", reasonOf(NewPlacer(Options{Host: machine{arch: "arm64", unknown: true}}).checkAArch32(site)), "")
	wantReason(t, "on arm", reasonOf(NewPlacer(Options{Host: machineOf("arm")}).checkAArch32(site)), "")
}
