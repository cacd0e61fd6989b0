package export

import (
	"bufio"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
)

// writeFolded writes "main;f;g 1234", a line a path, weighed by its sum, or else self time, or else count.
// It leaves any error with the writer, which reports it when it is flushed.
func writeFolded(w *bufio.Writer, tree *aggregate.Tree, end closing) {
	writeLine := func(path []byte, mark string, weight uint64) {
		w.Write(path)
		w.WriteString(mark + " " + strconv.FormatUint(weight, 10) + "\n")
	}
	timed, summed := tree.Totals().Timed, tree.Summed() != nil
	var path []byte
	// ends[d] is where the frame of depth d ends in the path.
	var ends [aggregate.MaxTreeDepth + 1]int
	for node := range tree.Nodes() {
		path = path[:ends[node.Depth-1]]
		if node.Depth > 1 {
			path = append(path, ';')
		}
		path = append(path, foldedFrame(tree.Labels()[node.Label].Name)...)
		ends[node.Depth] = len(path)

		if summed {
			if sum := Folded.sumOf(node); sum.Sign() > 0 {
				w.Write(path)
				w.WriteString(" " + sum.String() + "\n")
			}
			continue
		}
		untimed := untimedCount(node.Counts)
		weight, untimedWeight := node.Counts.All()-untimed, untimed
		if timed {
			weight, untimedWeight = uint64(node.Self), 0
		}
		if weight > 0 {
			writeLine(path, "", weight)
		}
		if untimed > 0 {
			writeLine(path, untimedMark, untimedWeight)
		}
	}
	if lost := end.lost(); lost > 0 && !timed && !summed {
		writeLine([]byte("[lost events]"), "", lost)
	}
}

// foldedFrame escapes what readers would take for a separator, a comment, or a number before the weight.
func foldedFrame(name string) string {
	name = strings.ReplaceAll(name, ";", `\x3b`)
	if rest := strings.TrimRight(name, "0123456789."); strings.HasSuffix(rest, " ") {
		name = rest[:len(rest)-1] + `\x20` + name[len(rest):]
	}
	switch {
	case name == "":
		return "[unnamed]"
	case name[0] == '#':
		return `\x23` + name[1:]
	case name[0] == ' ':
		return `\x20` + name[1:]
	}
	return name
}
