package frames

import (
	"os"
	"testing"
	"time"
)

func TestOnlyAThreadWithALongCallAndNoOtherSamplesIsSampled(t *testing.T) {
	const entered, now = uint64(time.Second), uint64(time.Minute)
	follows := func(int) (uint64, uint64, bool) { return 0x1000, entered + 1, true }
	stale := func(int) (uint64, uint64, bool) { return 0x1000, entered - 1, true }
	ignores := func(int) (uint64, uint64, bool) { return 0, 0, false }
	for _, test := range []struct {
		name     string
		lasted   uint64
		sampled  func(int) (uint64, uint64, bool)
		samplers int
		sp       uint64
	}{
		{name: "a short call in records that lag", lasted: sampledAge - 1},
		{name: "a long call", lasted: sampledAge, samplers: 1},
		{name: "the run samples the thread", lasted: sampledAge, sampled: follows, sp: 0x1000},
		{name: "it has not since the entry", lasted: sampledAge, sampled: stale},
		{name: "it samples other threads", lasted: sampledAge, sampled: ignores, samplers: 1},
	} {
		c := Checker{Sampled: test.sampled}
		sp, _ := c.sample(Frame{Tid: os.Getpid(), Entered: entered, OpenAt: entered + test.lasted}, now)
		if len(c.samplers) != test.samplers || test.samplers == 0 && sp != test.sp {
			t.Errorf("%s: %d samplers, and the stack pointer %#x", test.name, len(c.samplers), sp)
		}
		c.Close()
	}
}
