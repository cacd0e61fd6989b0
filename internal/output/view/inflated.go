package view

import (
	"fmt"
	"strconv"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/output/envelope"
)

// A call is inflated when probes that are never shown fired so often inside it that its duration is only an upper bound.

// appendInflated ends the line of such a call.
func appendInflated(dst []byte, c *calls.Call) []byte {
	if !c.Inflated() {
		return dst
	}
	dst = strconv.AppendUint(append(dst, "  inflated by "...), uint64(c.Traps), 10)
	return append(dst, " probe hits"...)
}

func appendInflatedJSON(dst []byte, c *calls.Call) []byte {
	if !c.Inflated() {
		return dst
	}
	return envelope.AppendNumber(dst, `,"inflated":true,"probe_hits":`, uint64(c.Traps))
}

// withInflated adds to the name of a row how many of its calls are inflated.
func withInflated(name string, counts *aggregate.Counts) string {
	if counts.Inflated == 0 {
		return name
	}
	return fmt.Sprintf("%s (%d inflated by probes)", name, counts.Inflated)
}

func appendInflatedCountJSON(dst []byte, counts *aggregate.Counts) []byte {
	if counts.Inflated == 0 {
		return dst
	}
	return envelope.AppendNumber(dst, `,"inflated":`, counts.Inflated)
}
