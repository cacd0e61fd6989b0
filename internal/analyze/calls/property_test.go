package calls_test

import (
	"math/rand/v2"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/calls"
)

// Threads call, return, unwind and switch between adjacent stacks at random. Each call has its own
// number as argument and result, so a wrong pair shows.
func TestRandomProgramsPairExactly(t *testing.T) {
	type frame struct {
		fn     int
		sp     uint64
		number int64
	}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := start(t, ownExits())
		r.onCall = func(c *calls.Call) {
			if c.Outcome == calls.Returned && (r.name(&c.Entry) != r.name(c.Exit) || c.Self > c.Duration) {
				t.Fatalf("seed %d: %s ended with %s", seed, r.name(&c.Entry), r.name(c.Exit))
			}
		}
		var stacks [2][3][]frame
		var running [2]int
		var entered, returned uint64
		for range 1000 {
			thread := random.IntN(2)
			r.probe.Tid = 100 + thread
			stack := &stacks[thread][running[thread]]
			switch step := random.IntN(20); {
			case step < 9:
				sp := uint64(running[thread]+1) << 16
				if len(*stack) > 0 {
					sp = (*stack)[len(*stack)-1].sp
				}
				entered++
				next := frame{random.IntN(3), sp - 16*(1+random.Uint64N(3)), int64(entered)}
				*stack = append(*stack, next)
				r.enter(next.fn, next.sp, next.number)
			case step < 17 && len(*stack) > 0:
				top := (*stack)[len(*stack)-1]
				*stack = (*stack)[:len(*stack)-1]
				returned++
				r.exit(top.fn, top.sp, top.number)
			case step == 17:
				*stack = (*stack)[:random.IntN(len(*stack)+1)]
			default:
				running[thread] = random.IntN(3)
			}
		}
		if totals := r.close(); totals.Calls[calls.Returned] != returned || totals.Unfinished() != entered-returned || totals.Unentered != 0 {
			t.Fatalf("seed %d: %d entered and %d returned, but got %+v", seed, entered, returned, totals)
		}
	}
}
