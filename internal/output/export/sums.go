package export

import (
	"cmp"
	"math/big"
	"strings"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/text"
)

// This file has flame graphs show --by and --sum.

// keyFrame names the frame that holds the paths of one key, such as comm=nginx.
func keyFrame(dimension *aggregate.Dimension, part aggregate.Part) string {
	return text.Escape(cmp.Or(dimension.ValueName, dimension.By.String())) + "=" + view.PartLabel(part)
}

// holds reports whether the format has a way to show a sum.
func (f Format) holds(sum *big.Int) bool {
	if f == Pprof {
		return sum.IsInt64()
	}
	return sum.Sign() >= 0
}

// sumOf returns a node's sum, or 0 if the format cannot show that.
func (f Format) sumOf(node *aggregate.Node) *big.Int {
	if sum := node.Sum.Int(); f.holds(sum) {
		return sum
	}
	return new(big.Int)
}

// sumUnit is what pprof scales a sum by. Only its name can tell.
func sumUnit(name string) string {
	if name = strings.ToLower(name); strings.Contains(name, "size") || strings.Contains(name, "bytes") {
		return "bytes"
	}
	return "count"
}

func (e *treeEncoder) sumCaveats() (lines []string) {
	amount, format := e.tree.Summed(), e.run.options.Format
	if amount == nil {
		return nil
	}
	if unknown := e.tree.Totals().NotInSum; unknown > 0 {
		lines = append(lines, amount.WhyLeftOut(text.Count(unknown, "event")))
	}
	paths, total := 0, new(big.Int)
	for node := range e.tree.Nodes() {
		if sum := node.Sum.Int(); !format.holds(sum) {
			paths++
			total.Add(total, sum)
		}
	}
	why := "a frame's width cannot be negative; pprof keeps them"
	if format == Pprof {
		why = "pprof's numbers have 64 bits; --by stack --json has them"
	}
	if paths > 0 {
		lines = append(lines, "The sums of "+text.Count(paths, "path")+", "+total.String()+" in all, are left out, as "+why)
	}
	return lines
}
