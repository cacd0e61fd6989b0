package doctor

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/tracefs"
)

func TestDetailLeavesAdviceToTheFix(t *testing.T) {
	denied := &tracefs.Error{Op: "mount tracefs", Reason: "permission denied; run as root", Column: -1, Err: unix.EACCES}
	for want, why := range map[string]error{
		"cannot mount tracefs: permission denied": denied,
		"it is denied":                diag.Failf("it is denied").Hintf("use sudo"),
		"/a;b is not a tracefs mount": errors.New("/a;b is not a tracefs mount"),
	} {
		if got := noTracefs(why).Detail; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
