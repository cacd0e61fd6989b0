package place

import (
	"os"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
)

// madeUp is a harmless machine with an environment and one program of a test's choosing.
type madeUp struct {
	machine
	environment map[string]string
	program     string
}

func (m madeUp) Getenv(name string) string              { return m.environment[name] }
func (m madeUp) Program(int) string                     { return m.program }
func (madeUp) Descendants(int) []int                    { return nil }
func (madeUp) MappingsOf(int, *os.File) []procs.Mapping { return nil }

func TestEnvironmentIsTheOneHandedIn(t *testing.T) {
	program := stackPrograms.Path(t)
	opts := Options{Scope: model.Scope{Command: []string{program}}}
	audited := madeUp{machine: harmlessMachine, environment: map[string]string{"LD_AUDIT": "audit.so"}}
	wantReason(t, "the facts' LD_AUDIT", dangerOn(t, audited, opts, program, "leaf"), "LD_AUDIT")
	t.Setenv("LD_AUDIT", "audit.so")
	wantReason(t, "our own LD_AUDIT", dangerOn(t, madeUp{machine: harmlessMachine}, opts, program, "leaf"), "")
}

func TestProcessIsTheOneHandedIn(t *testing.T) {
	const noSuchProcess = 1 << 30
	opts := Options{Scope: model.Scope{Pids: []int{noSuchProcess}}}
	for program, want := range map[string]string{"/usr/bin/qemu-x86_64": "runs the code from a copy", "/bin/app": ""} {
		_, err := placeOn(t, madeUp{machine: harmlessMachine, program: program}, opts, stackPrograms.Path(t), "leaf")
		wantReason(t, program, reasonOf(err), want)
	}
}
