package unwind

import "testing"

// The masks are the sample_regs_user of perf record --call-graph dwarf.
func TestWeAskForAsManyRegistersAsPerf(t *testing.T) {
	for machine, want := range map[*Machine]uint64{AMD64: 0xff0fff, ARM64: 0x1ffffffff} {
		if got := machine.PerfMask(); got != want {
			t.Errorf("the mask of %s is %#x, want %#x", machine.name, got, want)
		}
	}
}
