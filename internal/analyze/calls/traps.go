package calls

import (
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

// The probes that follow tail calls and loops fire wherever their code runs, also thousands of times inside one
// timed call. Its duration is then mostly theirs, and only an upper bound on what the call takes untraced.

const (
	// trapCost is the order of what a hit costs its thread. It only decides which calls are marked.
	trapCost = 2 * time.Microsecond
	// ownTraps is how many hits a short chain of tail calls makes by itself. They are like the call's entry and exit.
	ownTraps = 6
	// A call is inflated if the traps may be more than one part in inflationShare of its duration.
	inflationShare = 10
)

// Inflated reports that much of the call's duration may be that of probes which fired inside it.
func (c *Call) Inflated() bool {
	return c.Traps > ownTraps && time.Duration(c.Traps)*trapCost*inflationShare > c.Duration
}

// trapped counts a hit that is never reported, and returns its thread.
func (p *Pairer) trapped(hit *model.Hit) *thread {
	t := p.threadOf(hit)
	t.traps++
	p.stats.Traps++
	return t
}

// landed is [Pairer.trapped] for a place where a longjmp or an exception can start, pass or land.
func (p *Pairer) landed(hit *model.Hit) *thread {
	t := p.threadOf(hit)
	t.traps++
	p.stats.Landings++
	return t
}
