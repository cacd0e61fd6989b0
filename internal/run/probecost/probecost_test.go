package probecost

import (
	"runtime"
	"testing"

	"github.com/uprobe/uprobe/internal/run/sample"
)

func TestTheLoopGetsTheKindOfProbesThatWasAskedFor(t *testing.T) {
	if !sample.Supported {
		t.Skip("there is no loop for", runtime.GOARCH)
	}
	for _, c := range []struct{ emulated, kernelReturns int }{{0, 0}, {0, 1}, {1, 0}, {1, 1}} {
		program, err := sample.NewLoop(c.emulated == 1)
		if err != nil {
			t.Fatal(err)
		}
		defer program.Close()
		probes, err := placeProbes(program, c.kernelReturns == 1)
		if err != nil {
			t.Fatal(err)
		}
		entries, emulated, kernelReturns := countKinds(probes)
		if len(probes) != 2 || entries != 1 || emulated != c.emulated || kernelReturns != c.kernelReturns {
			t.Errorf("%+v gave %+v", c, probes)
		}
	}
}
