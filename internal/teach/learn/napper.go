package learn

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/run/sample"
	"github.com/uprobe/uprobe/tracefs"
)

// napper is the sample program, waiting to be told to sleep. It marks each sleep in the lesson's instance.
type napper struct {
	*lab
	process *background
	// tid is the shell variable ID.
	tid int
}

func (l *lab) newNapper() *napper {
	return &napper{lab: l, process: l.newBackground(sample.Nap, l.instance.Path("trace_marker"))}
}

func (n *napper) start() command {
	return command{typed: "exec 3> >(" + n.process.typed() + ")  # in bash", run: n.process.start}
}

func (n *napper) nap() command { return command{typed: "echo >&3", run: n.process.ask} }

// findID reads the thread's id from its marker, as the id that a PID namespace shows would match another task.
func (n *napper) findID() command {
	trace := n.instance.Path("trace")
	return command{typed: `ID=$(awk '/before/ {sub(/.*-/, "", $1); print $1}'` + n.typed(" "+trace) + ")", run: func() (string, error) {
		content, err := os.ReadFile(trace)
		for line := range strings.SplitSeq(string(content), "\n") {
			if marker := events.ParseLine(line); marker.Kind == events.Hit {
				n.tid = marker.TID
				return "", nil
			}
		}
		return "", errors.Join(errors.New("the sample program's marker is not in the buffer"), err)
	}}
}

// withID is a change that takes the thread's id, which is known only once findID has run.
func (n *napper) withID(change func(tids ...int) tracefs.Change) command {
	const standIn = -1
	typed := strings.Replace(n.typed(change(standIn).String()), strconv.Itoa(standIn), "$ID", 1)
	return command{typed: typed, run: func() (string, error) { return "", change(n.tid).Apply() }}
}
