package session

import (
	"fmt"
	"io/fs"
	"time"

	"github.com/uprobe/uprobe/elfsym"
)

// overwriteCheckInterval keeps the checks from being most of an idle run's cost.
const overwriteCheckInterval = 200 * time.Millisecond

// overwriteWatch notices a probed file being written in place, as by cp. Its
// probes would stay, at offsets in other code, and corrupt whoever runs it next.
type overwriteWatch struct {
	original map[*elfsym.File]fs.FileInfo
	checked  time.Time
}

func watchForOverwrites(files []*elfsym.File) *overwriteWatch {
	w := &overwriteWatch{original: map[*elfsym.File]fs.FileInfo{}}
	for _, file := range files {
		if info, err := file.OSFile().Stat(); err == nil {
			w.original[file] = info
		}
	}
	return w
}

func (w *overwriteWatch) check() error {
	if time.Since(w.checked) < overwriteCheckInterval {
		return nil
	}
	w.checked = time.Now()
	for file, was := range w.original {
		if now, err := file.OSFile().Stat(); err == nil && (now.Size() != was.Size() || !now.ModTime().Equal(was.ModTime())) {
			return fmt.Errorf("%s was overwritten, so tracing stopped before its probes could corrupt the new code; start again", file.Path())
		}
	}
	return nil
}
