package view

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/uprobe/uprobe/internal/analyze/why"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	pageWidth = 80
	ellipsis  = "..."
	// These are where a call with its values, a stack and a sentence are cut short.
	mostCallLines, mostStackLines, mostTextLines = 3, 3, 4
)

func width(s string) int { return utf8.RuneCountInString(s) }

func indentLike(like string) string { return strings.Repeat(" ", width(like)) }

// shorten takes the middle out of a text that is too wide, as a name ends with its place in the source.
func shorten(s string, most int) string {
	runes := []rune(s)
	if len(runes) <= most {
		return s
	}
	tail := (most - len(ellipsis)) / 2
	return string(runes[:most-len(ellipsis)-tail]) + ellipsis + string(runes[len(runes)-tail:])
}

// writeJoined writes items after a lead, on as many lines as it takes to fit the page, up to most.
// A line that goes on from another starts with the separator. It returns how many items there was room for.
func writeJoined(page *bytes.Buffer, lead string, items []string, separator string, most int) int {
	line, lines := lead, 1
	carried := indentLike(lead) + strings.TrimLeft(separator, " ")
	for i, item := range items {
		room := pageWidth
		if lines == most && i < len(items)-1 {
			room -= len(separator + ellipsis)
		}
		item = shorten(item, pageWidth-len(carried)-len(separator+ellipsis))
		switch {
		case i == 0:
			line += item
		case width(line+separator+item) <= room:
			line += separator + item
		case lines < most:
			page.WriteString(line + "\n")
			line = carried + item
			lines++
		default:
			page.WriteString(line + separator + ellipsis + "\n")
			return i
		}
	}
	page.WriteString(line + "\n")
	return len(items)
}

// writeWrapped takes a sentence that has been escaped.
func writeWrapped(page *bytes.Buffer, lead, sentence string) {
	writeJoined(page, lead, strings.Split(sentence, " "), " ", mostTextLines)
}

// writeStack writes "inner (file.c:12) < outer (file.c:30)".
// If a library's frames would take all the room, it skips to where the program called that.
func writeStack(page *bytes.Buffer, lead string, stack *model.Stack) {
	const separator, linesOfEachPart = " < ", 2
	items, own, start := stackItems(withShortGoNames(stack)), firstOwnFrame(stack), page.Len()
	if shown := writeJoined(page, lead, items, separator, mostStackLines); shown > own || own == 0 {
		return
	}
	page.Truncate(start)
	writeJoined(page, lead, items[:own], separator, linesOfEachPart)
	writeJoined(page, indentLike(lead), slices.Concat([]string{"< " + items[own]}, items[own+1:]), separator, linesOfEachPart)
}

// firstOwnFrame returns the index of the innermost frame that is of the same code as the outermost,
// which is mostly the traced function. It is 0 for a stack that was cut short.
func firstOwnFrame(stack *model.Stack) int {
	frames := stack.Frames()
	for len(frames) > 0 && why.InStandardLibrary(frames[len(frames)-1]) { // it starts every thread
		frames = frames[:len(frames)-1]
	}
	if len(frames) == 0 || stack.Status() != model.StackWhole {
		return 0
	}
	own := ownerOf(frames[len(frames)-1])
	return slices.IndexFunc(frames, func(frame model.Frame) bool { return ownerOf(frame) == own })
}

// ownerOf tells a program from its libraries. Go links those into one file, so there the start of a name tells:
// "main", "net" or "github.com/user/module".
func ownerOf(frame model.Frame) string {
	parts := goImportPath(frame)
	if parts == nil {
		return frame.Path
	}
	if !strings.Contains(parts[0], ".") {
		return parts[0]
	}
	const hostUserAndModule = 3
	return path.Join(parts[:min(len(parts), hostUserAndModule)]...)
}

// goImportPath returns the parts of the path of a frame's package, or nil if it is not Go's.
func goImportPath(frame model.Frame) []string {
	if !strings.HasSuffix(frame.File, ".go") && !strings.HasSuffix(frame.File, ".s") {
		return nil
	}
	name, _, _ := strings.Cut(frame.Func, "[") // type arguments have paths too
	parts := strings.Split(name, "/")
	last := len(parts) - 1
	parts[last], _, _ = strings.Cut(parts[last], ".")
	return parts
}

// withShortGoNames calls a package with a long path by its name, as the source does. Else the function would be cut.
func withShortGoNames(stack *model.Stack) *model.Stack {
	const mostParts = 2 // as in net/http
	frames := slices.Clone(stack.Frames())
	for i, frame := range frames {
		if parts := goImportPath(frame); len(parts) > mostParts {
			folders := strings.Join(parts[:len(parts)-1], "/")
			frames[i].Func = strings.TrimPrefix(frame.Func, folders+"/")
		}
	}
	return model.NewStack(frames, statusOf(stack))
}

func stackItems(stack *model.Stack) (items []string) {
	for _, frame := range stack.Frames() {
		item := string(appendFrame(nil, frame))
		if frame.File != "" && frame.Line > 0 {
			item += fmt.Sprintf(" (%s:%d)", text.Escape(path.Base(frame.File)), frame.Line)
		}
		items = append(items, item)
	}
	if status := statusOf(stack); status != model.StackWhole {
		items = append(items, ellipsis+" ("+text.Escape(string(status))+")")
	}
	return items
}
