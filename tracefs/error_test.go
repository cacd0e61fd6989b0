package tracefs

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRefusedInstructionsAreToldFromOtherFaults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path, make([]byte, 64), 0o600); err != nil {
		t.Fatal(err)
	}
	plain := Probe{Path: path, Offset: 8}
	counted := Probe{Path: path, Offset: 8, RefCounter: 33}
	for name, c := range map[string]struct {
		processor string
		errno     unix.Errno
		probes    []Probe
		want      bool
	}{
		"arm64":            {"arm64", unix.EINVAL, []Probe{plain}, true},
		"32-bit code":      {"arm64", unix.EOPNOTSUPP, []Probe{plain}, true},
		"among semaphores": {"riscv64", unix.EINVAL, []Probe{counted, plain}, true},
		"x86":              {"amd64", unix.EINVAL, []Probe{plain}, false},
		"another errno":    {"arm64", unix.EIO, []Probe{plain}, false},
		"no uprobe":        {"arm64", unix.EINVAL, nil, false},
		"a semaphore":      {"arm64", unix.EINVAL, []Probe{counted}, false},
		"past the end":     {"arm64", unix.EINVAL, []Probe{plain, {Path: path, Offset: 128}}, false},
	} {
		if got := refusesInstruction(c.processor, c.errno, func() []Probe { return c.probes }); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
	if errors.Is(&Error{Err: unix.EINVAL}, ErrUnsupportedInstruction) {
		t.Error("any EINVAL matches")
	}
}
