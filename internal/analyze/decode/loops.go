package decode

import (
	"github.com/uprobe/uprobe/internal/model"
)

// maxRounds bounds the jumps that wait for their next hit. Only a thread that dies between the two leaves one behind.
const maxRounds = 1 << 16

// round is a thread's jump back to the first instruction of the function that it is in.
// The position tells it from a call that a signal handler makes before the jump lands.
type round struct {
	entry          int
	task, position uint64
}

// rounds tells another round of a loop from a call, where a function's first instruction heads that loop.
type rounds map[round]bool

func roundOf(entry int, hit *model.Hit) round {
	if hit.Goroutine != 0 { // it may go on in another thread
		return round{entry, hit.Goroutine, hit.Position}
	}
	return round{entry, uint64(hit.RawTid), hit.Position}
}

// expect takes a hit at a [model.RoleLoop] probe.
func (r rounds) expect(hit *model.Hit) {
	if len(r) == maxRounds {
		clear(r)
	}
	r[roundOf(hit.Probe.Head, hit)] = true
}

// arrived reports whether a hit at the head of a loop is the landing of a jump that was expected.
func (r rounds) arrived(hit *model.Hit) bool {
	key := roundOf(hit.ProbeID, hit)
	if !r[key] {
		return false
	}
	delete(r, key)
	return true
}
