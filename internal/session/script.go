package session

import (
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/internal/lease"
	"github.com/uprobe/uprobe/internal/plan"
	"github.com/uprobe/uprobe/internal/procs"
)

// Script returns the run as a shell script. It touches nothing.
func Script(cfg Config) (string, error) {
	// A script holds no lock, so under a run's name it would be taken for dead and cleaned up.
	buffer := plan.Buffer{FS: cfg.FS, Name: "uprobe_script_" + strings.TrimPrefix(lease.NewName(), lease.Prefix)}
	if shares, err := cfg.FS.SharesEvents(); err == nil && !shares {
		cfg.Pack.Unshared = true
	}
	cfg.Pack.Comm = false // the text shows it
	layout, err := plan.Pack(cfg.Probes, buffer.Name, cfg.Pack)
	if err != nil {
		return "", err
	}
	scope := plan.ScriptScope{Pid: cfg.Pid, Command: cfg.Command, Duration: cfg.Duration}
	if cfg.Pid != 0 {
		if !procs.InInitialNamespace() {
			return "", fmt.Errorf("a script cannot follow process %d from inside this PID namespace, as tracefs knows only the host's ids; prepare it on the host", cfg.Pid)
		}
		if scope.Threads, err = procs.Threads(cfg.Pid); err != nil {
			return "", err
		}
	}
	return buffer.Script(layout, cfg.Settings(), scope)
}
