package steps_test

import (
	"os"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/tracefs"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// closer closes a file soon after it is first written to.
type closer struct{ file *os.File }

func (c closer) Write(p []byte) (int, error) {
	time.AfterFunc(50*time.Millisecond, func() { c.file.Close() })
	return len(p), nil
}

func TestLiveUndoWaitsForAPassingReader(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	in := tracefs.At(testkit.Tracefs).Instance(testkit.PrivateName())
	var journal steps.Journal
	must(t, journal.Apply(steps.Step{Do: in.Create(), UndoWhy: "Remove the instance.", Undo: in.Remove()}))
	reader, err := os.Open(in.Path("trace_pipe"))
	must(t, err)
	journal.Narration = closer{reader} // it is told just before the first attempt
	must(t, journal.UndoTo(0))
}
