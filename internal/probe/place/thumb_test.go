package place

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/probe/target"
)

func TestThumbIsRefusedWhereItCouldRun(t *testing.T) {
	site := &target.Site{Func: elfsym.Symbol{Thumb: true}}
	for _, unchecked := range []bool{false, true} {
		w := siteWork{Placer: NewPlacer(Options{Unchecked: unchecked}), site: site}
		err := w.checkThumb("arm")
		if warned := strings.HasPrefix(strings.Join(w.Notes, ""), "Warning"); (err == nil) != unchecked || warned != unchecked {
			t.Errorf("with unchecked %v: %v, %q", unchecked, err, w.Notes)
		}
	}
}
