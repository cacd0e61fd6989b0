// Package helpers lists the helper processes, all of which are this same program started again.
package helpers

import (
	"os"

	"github.com/uprobe/uprobe/internal/attach/guard"
	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/attach/semaphore"
	"github.com/uprobe/uprobe/internal/attach/toplevel"
	"github.com/uprobe/uprobe/internal/linux/longnop"
	"github.com/uprobe/uprobe/internal/linux/quitkey"
	"github.com/uprobe/uprobe/internal/linux/seccomp"
	"github.com/uprobe/uprobe/internal/linux/self"
	"github.com/uprobe/uprobe/internal/run/sample"
)

// Dispatch runs the helper that this process was started as, and exits. In any other process it returns.
// It is the first call in main, and in the TestMain of a package whose tests start helpers.
func Dispatch() {
	self.Dispatch(map[self.Role]self.Main{
		self.Launcher:         launch.LauncherMain,
		self.Watchdog:         owner.WatchdogMain,
		self.Guard:            guard.Main,
		self.SeccompTest:      seccomp.TrialMain,
		self.LongNopTest:      longnop.TrialMain,
		self.SemaphoreKeeper:  semaphore.KeeperMain,
		self.TracerRestorer:   toplevel.RestorerMain,
		self.TerminalRestorer: quitkey.RestorerMain,
	})
	if self.IsSample() && sample.Supported {
		os.Exit(sample.Main(os.Args[2], os.Args[3:]))
	}
}
