package run

import (
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/linux/frames"
)

func TestACallIsNotSaidToBeOverBeforeItsThreadHasDied(t *testing.T) {
	const reached, began = 100, 200
	looker := stackLooker{reached: func() uint64 { return reached }}
	if found, _ := looker.presence(frames.Exiting, began); found != calls.Unchecked {
		t.Errorf("a thread that is still exiting is %v", found)
	}
	looked := looker.Now()
	if found, asOf := looker.presence(frames.Gone, began); found != calls.Outside || asOf < looked {
		t.Errorf("a look that ended at %d found %v as of %d", looked, found, asOf)
	}
	for _, state := range []frames.State{frames.Exiting, frames.Gone} {
		if found, asOf := looker.presence(state, reached); found != calls.Outside || asOf != reached {
			t.Errorf("the last look takes %v for %v as of %d", state, found, asOf)
		}
	}
}
