package session

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/internal/attach/instance"
	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/attach/shell"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/pack"
)

// scriptBufferKB suits a small device. The default of a run is fitted to this machine's processors and memory.
const scriptBufferKB = 1024

// Script returns the run as a shell script. It touches nothing. Limited says that a number of events was to end the run.
func Script(cfg Config, limited bool) (string, error) {
	// A script holds no lock, so under a run's name it would be taken for dead and cleaned up.
	buffer := instance.Private{FS: cfg.FS, Name: "uprobe_script_" + strings.TrimPrefix(owner.NewName(), owner.Prefix)}
	if shares, err := cfg.FS.SharesEvents(); err == nil && !shares {
		cfg.Pack.Unshared = true
	}
	cfg.Pack.Host = host.Unknown()
	cfg.Pack.Comm = false // the text shows it
	layout, err := pack.Pack(cfg.Probes, buffer.Name, cfg.Pack)
	if err != nil {
		return "", err
	}
	scope := shell.Run{
		Scope: model.Scope{Pid: cfg.Pid, NoChildren: cfg.NoChildren, Command: cfg.Command}, Duration: cfg.Duration, Unshared: cfg.Pack.Unshared,
	}
	if cfg.User != nil {
		scope.Scope.User = cfg.User.Typed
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
	if cfg.Pid != 0 && !procs.InInitialNamespace() {
		return "", fmt.Errorf("a script cannot follow process %d from inside this PID namespace, as tracefs knows only the host's ids; prepare it on the host", cfg.Pid)
	}
	cfg.BufferKB = cmp.Or(cfg.BufferKB, scriptBufferKB)
	scope.Instance, scope.Layout, scope.Settings = buffer, layout, cfg.Settings()
	return scope.Script()
}
