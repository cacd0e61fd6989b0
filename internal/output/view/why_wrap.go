package view

import (
	"bytes"
	"fmt"
	"path"
	"strings"
	"unicode/utf8"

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
// A line that goes on from another starts with the separator.
func writeJoined(page *bytes.Buffer, lead string, items []string, separator string, most int) {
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
			return
		}
	}
	page.WriteString(line + "\n")
}

// writeWrapped takes a sentence that has been escaped.
func writeWrapped(page *bytes.Buffer, lead, sentence string) {
	writeJoined(page, lead, strings.Split(sentence, " "), " ", mostTextLines)
}

// writeStack writes "inner (file.c:12) < outer (file.c:30)".
func writeStack(page *bytes.Buffer, lead string, stack *model.Stack) {
	writeJoined(page, lead, stackItems(stack), " < ", mostStackLines)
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
