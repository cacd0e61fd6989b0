package testkit

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
)

// NeedTracing skips a TestLive* test unless it can write to tracefs. Such a test
// may run on someone's own machine, so it probes only a [Fixture.Copy], in a
// private instance and group.
func NeedTracing(t testing.TB) {
	t.Helper()
	needMain(t, "TestLive", "TestGuest", "Benchmark")
	if noTracing != nil {
		Skip(t, noTracing.Error())
	}
}

// NeedHostTracing is [NeedTracing] for a test that no guest can run, because it
// compiles as it goes. Its name is that of a plain test.
func NeedHostTracing(t testing.TB) {
	t.Helper()
	needMain(t, "Test")
	if noTracing != nil {
		Skip(t, noTracing.Error())
	}
}

// NeedGuest skips a TestGuest* test outside a guest. Inside one it may do
// anything, but must leave tracefs mounted and without probes or instances.
func NeedGuest(t testing.TB) {
	t.Helper()
	needMain(t, "TestGuest", "Benchmark")
	if !InGuest() {
		t.Skip("needs a guest: make test-vm")
	}
	NeedTracing(t)
}

// needMain catches a test that the harness would never find.
func needMain(t testing.TB, prefixes ...string) {
	t.Helper()
	if !mainRan {
		t.Fatal("this package needs: func TestMain(m *testing.M) { testkit.Main(m) }")
	}
	if !hasAnyPrefix(t.Name(), prefixes...) {
		t.Fatalf("name this test %s..., or no guest will run it", prefixes[0])
	}
}

// NeedArch skips a test that makes sense only on the given architectures.
func NeedArch(t testing.TB, arches ...string) {
	t.Helper()
	if !slices.Contains(arches, Arch()) {
		SkipExpected(t, "only for "+strings.Join(arches, ", "))
	}
}

// OnKernels limits a test that is slow to emulate, and gains little from more kernels, to some guests.
// A live test still runs on the host, and the harness's -slow runs it in every guest.
// The 6.18 guest chooses its few tests by their names, and also takes those that name it here.
func OnKernels(t testing.TB, kernels ...string) {
	t.Helper()
	if InGuest() && !slices.Contains(kernels, Kernel()) && os.Getenv(testenv.Slow) == "" {
		SkipExpected(t, "slow to emulate, so without -slow only on "+strings.Join(kernels, ", "))
	}
}

// AnyArch marks a test that would learn nothing from another processor. The arm64 guest, which is the slowest and
// has the same kernel version as two others, runs it only with the harness's -slow.
func AnyArch(t testing.TB) {
	t.Helper()
	OnKernels(t, "5.10", "6.1", "6.12", "nobtf")
}

// NeedTool returns the path of a program, or skips the test. In CI a missing tool is a failure.
func NeedTool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name)
	}
	return path
}

// NeedFeature skips the test unless a trial run of a program succeeds, as a program may be too old or built
// without something. In CI that is a failure.
func NeedFeature(t testing.TB, feature, program string, args ...string) {
	t.Helper()
	if exec.Command(NeedTool(t, program), args...).Run() != nil {
		missing(t, feature)
	}
}

// NeedDisassembler skips the test unless objdump knows the file's architecture.
func NeedDisassembler(t testing.TB, path string) {
	t.Helper()
	NeedFeature(t, "an objdump for other architectures (binutils-multiarch)", "objdump", "-d", "--stop-address=1", path)
}

// NeedFile skips the test if a file does not exist. In CI that is a failure.
func NeedFile(t testing.TB, path string) {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		missing(t, path)
	}
}

func missing(t testing.TB, what string) {
	t.Helper()
	switch {
	case Kernel() == "arm64":
		SkipExpected(t, "the small arm64 userland has no "+what)
	case os.Getenv(testenv.Strict) != "":
		t.Fatalf("needs %s: add its package to .ci/packages", what)
	default:
		Skip(t, "needs "+what)
	}
}

// Skip skips the test on a host and fails it in a guest, where all it needs should exist.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if InGuest() {
		t.Fatalf("unexpected skip on %s: %s", Kernel(), reason)
	}
	t.Skip(reason)
}

// SkipExpected skips the test for something that this kernel or architecture really lacks.
func SkipExpected(t testing.TB, reason string) {
	t.Helper()
	t.Skip(testenv.ExpectedSkip + reason)
}
