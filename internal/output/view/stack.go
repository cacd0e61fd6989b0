package view

import (
	"path"
	"strconv"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

// These start the line of each frame: under an event, and under a row of a table.
const (
	eventIndent = "\n              "
	rowIndent   = "\n         "
)

func appendFrame(dst []byte, frame model.Frame) []byte {
	if frame.Func == "" {
		return appendHex(dst, frame.Address)
	}
	return text.AppendEscaped(dst, frame.Func)
}

// appendSource appends what follows a frame's name, such as "  parse.c:12 (inlined)". JSON has the file's whole path.
func appendSource(dst []byte, frame model.Frame) []byte {
	if frame.File != "" {
		dst = text.AppendEscaped(append(dst, "  "...), path.Base(frame.File))
		if frame.Line > 0 {
			dst = strconv.AppendInt(append(dst, ':'), int64(frame.Line), 10)
		}
	}
	if frame.Inlined {
		dst = append(dst, " (inlined)"...)
	}
	return dst
}

// appendFrameLines appends a line for each frame, and one that says why there are no more. It does not end the last.
func appendFrameLines(dst []byte, indent string, frames []model.Frame, status model.StackStatus) []byte {
	for _, frame := range frames {
		if frame.Line > 0 { // which tells overloads apart
			frame.Func = withoutParameters(frame.Func)
		}
		dst = appendFrame(append(dst, indent...), frame)
		dst = appendSource(dst, frame)
	}
	if status == model.StackWhole {
		return dst
	}
	dst = append(append(dst, indent...), "... ("...)
	return append(text.AppendEscaped(dst, string(status)), ')')
}

func statusOf(stack *model.Stack) model.StackStatus {
	if stack == nil {
		return model.StackAbsent
	}
	return stack.Status()
}

// appendStackText appends the lines under an event.
func appendStackText(dst []byte, stack *model.Stack) []byte {
	return appendFrameLines(dst, eventIndent, stack.Frames(), statusOf(stack))
}

func appendFrameJSON(dst []byte, frame model.Frame) []byte {
	if frame.Func == "" {
		return append(appendHex(append(dst, '"'), frame.Address), '"')
	}
	return text.AppendJSON(dst, frame.Func)
}

// appendStackJSON appends the members stack, frames and, if the stack stops short, stack_status.
func appendStackJSON(dst []byte, stack *model.Stack) []byte {
	dst = append(dst, `,"stack":[`...)
	for _, frame := range stack.Frames() {
		dst = appendFrameJSON(envelope.Separate(dst), frame)
	}
	dst = append(dst, `],"frames":[`...)
	for _, frame := range stack.Frames() {
		dst = appendFrameJSON(append(envelope.Separate(dst), `{"func":`...), frame)
		dst = appendStringOrNull(append(dst, `,"path":`...), frame.Path)
		dst = appendStringOrNull(append(dst, `,"file":`...), frame.File)
		dst = envelope.AppendIfKnown(dst, `,"line":`, frame.Line, frame.Line > 0)
		dst = strconv.AppendBool(append(dst, `,"inlined":`...), frame.Inlined)
		dst = append(dst, '}')
	}
	dst = append(dst, ']')
	if status := statusOf(stack); status != model.StackWhole {
		dst = text.AppendJSON(append(dst, `,"stack_status":`...), string(status))
	}
	return dst
}

func appendStringOrNull(dst []byte, s string) []byte {
	if s == "" {
		return append(dst, "null"...)
	}
	return text.AppendJSON(dst, s)
}
