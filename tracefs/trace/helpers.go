package trace

import (
	"errors"

	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/attach/semaphore"
	"github.com/uprobe/uprobe/internal/linux/seccomp"
	"github.com/uprobe/uprobe/internal/linux/self"
)

// ErrNeedsHelpers is matched by the error for a trace that cannot do without [EnableHelpers].
var ErrNeedsHelpers = errors.New("this trace needs a helper process; call trace.EnableHelpers first in main")

// EnableHelpers lets traces start this same program again as a helper process. Call it first in main:
// in a helper it does the helper's work and exits, so only the program's init functions run twice.
//
// With helpers, a watchdog removes the probes even if the program is killed, [Spec.Command] can be used,
// and the kernel is tested where the worst would otherwise be assumed of it.
func EnableHelpers() {
	self.Dispatch(map[self.Role]self.Main{
		self.Launcher:        launch.LauncherMain,
		self.Watchdog:        owner.WatchdogMain,
		self.SeccompTest:     seccomp.TrialMain,
		self.SemaphoreKeeper: semaphore.KeeperMain,
	})
}
