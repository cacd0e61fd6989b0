package model_test

import (
	"slices"
	"testing"

	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

func TestFallbackCountsOnlyWhereItWasChosen(t *testing.T) {
	table := Points("fast", "fallback")
	table.Sites[0].Address = 0x100
	table.Sites[1].Address, table.Sites[1].Func, table.Sites[1].Fallback = 0x200, 0, true
	hits, _ := decode(t, table,
		Probe{Time: 1, Tid: 1, Site: 0, IP: 0x7100}.Record(),
		Probe{Time: 2, Tid: 2, Site: 1, IP: 0x7200}.Record(), // another thread's call
		Probe{Time: 3, Tid: 1, Site: 1, IP: 0x7200}.Record(), // the jump
		Probe{Time: 4, Tid: 1, Site: 1, IP: 0x9200}.Record()) // a call after exec
	if got := times(hits); !slices.Equal(got, []uint64{1, 2, 4}) {
		t.Errorf("counted at %v", got)
	}
}
