package pipeline_test

import (
	"slices"
	"testing"

	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

func TestFallbackCountsOnlyWhereItWasChosen(t *testing.T) {
	table := Points("fast", "fallback")
	table.Probes[0].Address = 0x100
	table.Probes[1].Address, table.Probes[1].Func, table.Probes[1].Fallback = 0x200, 0, true
	hits, _ := hitsOf(t, table,
		Fetched{Time: 1, Tid: 1, Probe: 0, IP: 0x7100}.Record(),
		Fetched{Time: 2, Tid: 2, Probe: 1, IP: 0x7200}.Record(), // another thread's call
		Fetched{Time: 3, Tid: 1, Probe: 1, IP: 0x7200}.Record(), // the jump
		Fetched{Time: 4, Tid: 1, Probe: 1, IP: 0x9200}.Record()) // a call after exec
	if got := times(hits); !slices.Equal(got, []uint64{1, 2, 4}) {
		t.Errorf("counted at %v", got)
	}
}
