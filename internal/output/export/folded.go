package export

import (
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/text"
)

// foldedEncoder writes "main;f;g 1234", a line a path, weighed by self time or else by count.
type foldedEncoder struct{ *tree }

func (f foldedEncoder) caveats() []string {
	lines := f.tree.caveats()
	if f.timed && f.hits > 0 {
		lines = append(lines, text.Count(f.hits, "hit")+" had no duration, and folded stacks weigh time; pprof and html count them too")
	}
	return lines
}

func (f foldedEncoder) finish(end closing) error {
	var line []byte
	// ends[d] is where the path of depth d ends in the line.
	var ends [maxTreeDepth + 1]int
	f.walk(func(n *node) {
		if line = line[:ends[n.depth-1]]; n.depth > 1 {
			line = append(line, ';')
		}
		line = append(line, foldedFrame(f.names[n.name])...)
		ends[n.depth] = len(line)
		weight := n.count + n.unfinished + n.approximate
		if f.timed {
			weight = uint64(n.self)
		}
		if weight > 0 {
			f.writeLine(line, "", weight)
		}
		switch {
		case n.untimed == 0:
		case f.timed:
			f.writeLine(line, untimedMark, 0)
		default:
			f.writeLine(line, untimedMark, n.untimed)
		}
	})
	if lost := end.Lost + end.Unseen + end.Unreadable; lost > 0 && !f.timed {
		f.w.WriteString("[lost events] " + strconv.FormatUint(lost, 10) + "\n")
	}
	return nil
}

// writeLine leaves any error with the writer, which reports it when it is flushed.
func (f foldedEncoder) writeLine(path []byte, mark string, weight uint64) {
	f.w.Write(path)
	f.w.WriteString(mark + " " + strconv.FormatUint(weight, 10) + "\n")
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
