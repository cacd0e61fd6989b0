package shell

import (
	_ "embed"
	"fmt"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/tracefs"
)

// Tally is what a script adds up with awk. Without one it prints each event.
type Tally string

// The tallies, each named after its verb.
const (
	Count   Tally = "count"
	Latency Tally = "latency"
)

// tallyProgram reads the legend and then the events. It goes between single quotes, so it has none.
//
//go:embed tally.awk
var tallyProgram string

var hasAwk = steps.Condition{Test: "command -v awk > /dev/null", Otherwise: "this script needs awk"}

// PairingArgs returns the arguments by which [Latency] pairs a call's ends.
func PairingArgs(p *place.Probe) []tracefs.Arg {
	word := fmt.Sprint("u", 8*p.Arch.WordSize)
	args := []tracefs.Arg{{Name: "probed_sp", Fetch: p.Arch.SP, Type: word}}
	if !p.Goroutine {
		return args
	}
	// Go moves stacks, so the place is measured from stack.hi, the second word of its g.
	top := fetch.Expr{Base: p.Arch.Goroutine}.Load(int64(p.Arch.WordSize))
	return append(args,
		tracefs.Arg{Name: "probed_g", Fetch: p.Arch.Goroutine, Type: word},
		tracefs.Arg{Name: "probed_top", Fetch: top.String(), Type: word})
}

// startTally returns the lines that start the reader, which prints its answer once it has read a marker.
// Some awks wait for a whole block of input, so sed looks for that.
func (r Run) startTally() string {
	return fmt.Sprintf(`
# Add the events up.
program='
%s'
( { legend; %s; } | LC_ALL=C sed '/ %s$/q' | LC_ALL=C awk -v view=%s "$program" )%s &
reader=$!
`, tallyProgram, r.read(), r.Instance.Name, r.Tally, r.withOutput(toOutputFile))
}

// finishTally returns the lines that wait for the answer. The probes go at once, so that the reader can catch up.
// Further markers replace one that was overwritten, and wake dd to find its pipe closed.
func (r Run) finishTally(enable []steps.Step) string {
	return fmt.Sprintf(`if [ -n "$reader" ]; then
mark() { echo %s > %s; }
%s
mark
%s{ while mark; do sleep 0.1 || sleep 1; done; kill -KILL $reader; } 2>/dev/null &
marking=$!
wait $reader
{ kill -KILL $marking; wait $marking; } 2>/dev/null
fi
`, r.Instance.Name, r.quotedPath("trace_marker"), r.Instance.Start().Do, steps.Script(steps.Reverse(enable)))
}
