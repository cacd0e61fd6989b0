package view

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
)

func TestLongRunsOfEmptyBarsAreOneLine(t *testing.T) {
	var h aggregate.Histogram[time.Duration]
	for _, d := range []time.Duration{100, 400, time.Second} {
		h.Add(d)
	}
	var page bytes.Buffer
	writeBars(&page, h.Bars())
	const want = `    64ns -  128ns  1  #
   128ns -  256ns  0
   256ns -  512ns  1  #
        ...
   537ms -  1.07s  1  #
`
	if got := strings.ReplaceAll(page.String(), strings.Repeat("#", barWidth), "#"); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
