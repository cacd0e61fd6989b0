package view

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

const (
	barWidth = 40
	// A longer run of empty bars is shown as one line.
	maxEmptyBars = 2
)

// barLine is one line of a histogram. The labels of a histogram have the same width.
type barLine struct {
	label string
	count uint64
}

func writeBarLines(page *bytes.Buffer, bars []barLine) {
	var tallest uint64
	for _, bar := range bars {
		tallest = max(tallest, bar.count)
	}
	hasEvents := func(bar barLine) bool { return bar.count > 0 }
	for i := 0; i < len(bars); i++ {
		if empty := slices.IndexFunc(bars[i:], hasEvents); empty > maxEmptyBars {
			fmt.Fprintf(page, "  %9s\n", "...")
			i += empty - 1
			continue
		}
		bar := bars[i]
		// Rounding up keeps a lone outlier visible.
		length := (bar.count*barWidth + tallest - 1) / tallest
		line := fmt.Sprintf("  %s  %*d  %s", bar.label, len(number(tallest)), bar.count, strings.Repeat("#", int(length)))
		page.WriteString(strings.TrimRight(line, " ") + "\n")
	}
}
