package session

import (
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/internal/lease"
	"github.com/uprobe/uprobe/internal/plan"
	"github.com/uprobe/uprobe/internal/procs"
)

// Script returns the run as a shell script. It touches nothing. Limited says that a number of events was to end the run.
func Script(cfg Config, limited bool) (string, error) {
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
	if u := cfg.User; u != nil {
		scope.Command = append([]string{"setpriv", fmt.Sprint("--reuid=", u.UID), fmt.Sprint("--regid=", u.GID), "--clear-groups"}, cfg.Command...)
	}
	if layout.Table.Filtered {
		scope.Caveats = append(scope.Caveats, "The script applies only what the kernel can test of --filter, to each event alone, so it may print more.")
	}
	if limited || cfg.Duration > 0 && len(cfg.Command) > 0 {
		scope.Caveats = append(scope.Caveats, "The script ignores -n, and with a command also -d.")
	}
	if cfg.NoChildren {
		scope.Caveats = append(scope.Caveats, "The script also prints the hits of new children, as tracefs cannot follow new threads without them.")
	}
	for _, caveat := range scope.Caveats {
		cfg.Notify(caveat)
	}
	if cfg.Pid != 0 {
		if !procs.InInitialNamespace() {
			return "", fmt.Errorf("a script cannot follow process %d from inside this PID namespace, as tracefs knows only the host's ids; prepare it on the host", cfg.Pid)
		}
		scope.Threads = procs.Scope{Pid: cfg.Pid, NoChildren: cfg.NoChildren}.Threads()
		if len(scope.Threads) == 0 {
			return "", fmt.Errorf("there is no process %d", cfg.Pid)
		}
	}
	return buffer.Script(layout, cfg.Settings(), scope)
}
