package toplevel

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/self"
	"github.com/uprobe/uprobe/tracefs"
)

func TestMain(m *testing.M) {
	self.Dispatch(map[self.Role]self.Main{self.TracerRestorer: RestorerMain})
	os.Exit(m.Run())
}

// idleTracefs is a folder of plain files that read as an idle top level's do.
func idleTracefs(t *testing.T) *tracefs.FS {
	t.Helper()
	tfs := tracefs.At(t.TempDir())
	for file, content := range map[string]string{
		"current_tracer": "nop\n", "tracing_on": "1\n", "set_event": "", "trace": "# tracer: nop\n#\n",
		"set_ftrace_filter": "#### all functions enabled ####\n", "set_ftrace_notrace": "", "set_ftrace_pid": "no pid\n",
		"set_graph_function": "", "set_graph_notrace": "",
	} {
		write(t, tfs, file, content)
	}
	return tfs
}

func write(t *testing.T, tfs *tracefs.FS, file, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(tfs.Dir(), file), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestBusyTopLevelIsNotLent(t *testing.T) {
	for file, content := range map[string]string{
		"current_tracer": "function\n", "tracing_on": "0\n", "set_event": "sched:sched_switch\n",
		"set_ftrace_filter": "vfs_read\n", "set_ftrace_pid": "1\n", "trace": "# tracer: nop\n sh-1 [000] 1.0: mark\n",
	} {
		tfs := idleTracefs(t)
		write(t, tfs, file, content)
		if _, err := Borrow(tfs); err == nil || !strings.Contains(err.Error(), "its file "+file) {
			t.Errorf("%s: %v", file, err)
		}
	}
}

// Return only closes a pipe, as the borrower's death would.
func TestLoanIsExclusiveAndRestored(t *testing.T) {
	tfs := idleTracefs(t)
	loan, err := Borrow(tfs)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Borrow(tfs); err == nil {
		t.Error("it was lent twice")
	}
	restored := map[string]string{"current_tracer": "nop\n", "set_ftrace_filter": "\n", "set_ftrace_pid": "\n", "trace": "\n"}
	for file := range restored {
		write(t, tfs, file, "changed\n")
	}
	if err := loan.Return(); err != nil {
		t.Fatal(err)
	}
	for file, want := range restored {
		if got, _ := os.ReadFile(filepath.Join(tfs.Dir(), file)); string(got) != want {
			t.Errorf("%s holds %q, want %q", file, got, want)
		}
	}
}
