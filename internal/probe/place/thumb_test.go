package place

import (
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/target"
)

func TestThumbIsRefusedWhereItCouldRun(t *testing.T) {
	site := &target.Site{Func: elfsym.Symbol{Thumb: true}}
	for _, unchecked := range []bool{false, true} {
		placer := NewPlacer(Options{Unchecked: unchecked, Host: machineOf("arm")})
		err := siteWork{placer: placer, opts: &placer.opts, site: site}.checkThumb()
		if accepted := err == nil; accepted != unchecked {
			t.Errorf("with unchecked %v, the error is %v", unchecked, err)
		}
		if warned := len(placer.Notes) == 1 && placer.Notes[0].Level == diag.Warning; warned != unchecked {
			t.Errorf("with unchecked %v, the notes are %q", unchecked, placer.Notes)
		}
	}
}
