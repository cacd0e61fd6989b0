package steps

import (
	"errors"
	"io"

	"github.com/uprobe/uprobe/tracefs"
)

// FindOrMount returns tracefs. If there is none, it mounts one at the usual place and says so in mounted.
// The mount stays, as others may start to use it at once. narration may be nil.
func FindOrMount(narration io.Writer) (tfs *tracefs.FS, mounted bool, err error) {
	tfs, err = tracefs.Find()
	if !errors.Is(err, tracefs.ErrNotMounted) {
		return tfs, false, err
	}
	tfs = tracefs.At(tracefs.DefaultDir)
	journal := Journal{Narration: narration}
	if err := journal.Apply(Step{Why: "Mount tracefs.", Do: tfs.Mount()}); err != nil {
		if found, findErr := tracefs.Find(); findErr == nil { // another run was quicker
			return found, false, nil
		}
		return nil, false, err
	}
	return tfs, true, nil
}
