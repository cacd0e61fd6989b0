package host

import (
	"os"
	"os/exec"
	"slices"
	"testing"
	"unsafe"
)

func TestShadowStackFlags(t *testing.T) {
	for cpuinfo, want := range map[string]bool{
		"flags\t\t: fpu ibt user_shstk avx\n": true,
		"Features\t: fp bti gcs\n":            true,
		"flags\t\t: fpu ibt avx\n":            false,
	} {
		if got := listsShadowStacks(cpuinfo); got != want {
			t.Errorf("%q: got %t", cpuinfo, got)
		}
	}
}

func TestWhatCannotBeAskedIsTakenToBeBad(t *testing.T) {
	if !OrCautious(nil).FiltersReturnProbes() {
		t.Error("the default trusts seccomp without a test")
	}
	if !Unknown().FiltersReturnProbes() {
		t.Error("a script trusts seccomp")
	}
	if !Unknown().HasShadowStacks() {
		t.Error("a script rules out shadow stacks")
	}
}

func TestEnvironOfAChild(t *testing.T) {
	child := exec.Command("sh", "-c", "echo; read line")
	child.Env = []string{"A=1", "B=two words"}
	input, _ := child.StdinPipe()
	output, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer child.Wait() //nolint:errcheck // read fails at the end of its input
	defer input.Close()
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	if got := This().Environ(child.Process.Pid); !slices.Equal(got, child.Env) {
		t.Errorf("got %q, want %q", got, child.Env)
	}
}

func TestReadMemory(t *testing.T) {
	const constant = "read through /proc"
	space, err := This().AddressSpace(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	if space.Root != "" {
		t.Errorf("our own root is %s", space.Root)
	}
	got := make([]byte, len(constant))
	address := uint64(uintptr(unsafe.Pointer(unsafe.StringData(constant))))
	if err := This().ReadMemory(space, address, got); err != nil {
		t.Fatal(err)
	}
	if string(got) != constant {
		t.Errorf("got %q", got)
	}
}
