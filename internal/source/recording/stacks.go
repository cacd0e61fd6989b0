package recording

import (
	"encoding/binary"

	"github.com/uprobe/uprobe/internal/model"
)

// A stack is stored once, and so is each text in it. Later entries refer to them by number.

const (
	// maxFrames keeps a stack's entry within a chunk.
	maxFrames = 16384
	// tooManyFrames is the status of a stack that was cut to that.
	tooManyFrames model.StackStatus = "too many frames"
	// maxRecordStacks is the most hits that one record can hold.
	maxRecordStacks = 64

	frameInlined = 1 << 0
)

// Stack implements [pipeline.Recorder].
func (w *Writer) Stack(hit model.ProbeStack) {
	number, known := w.stackNumbers[hit.Stack]
	if !known {
		number = w.storeStack(hit.Stack)
	}
	w.begin(entryHitStack)
	w.addCounts(hit.Probe, number)
}

func (w *Writer) storeStack(stack *model.Stack) (number int) {
	frames, status := stack.Frames(), stack.Status()
	if len(frames) > maxFrames {
		frames, status = frames[:maxFrames], tooManyFrames
	}
	// The texts take entries of their own, so the stack's is put together apart.
	entry := w.appendText(nil, string(status))
	entry = binary.AppendUvarint(entry, uint64(len(frames)))
	for _, frame := range frames {
		var flags uint64
		if frame.Inlined {
			flags |= frameInlined
		}
		entry = binary.AppendUvarint(entry, frame.Address)
		entry = w.appendText(entry, frame.Func)
		entry = w.appendText(entry, frame.Path)
		entry = w.appendText(entry, frame.File)
		entry = binary.AppendUvarint(entry, uint64(max(frame.Line, 0)))
		entry = binary.AppendUvarint(entry, flags)
	}
	w.begin(entryStack)
	w.chunk = append(w.chunk, entry...)

	number = len(w.stackNumbers)
	w.stackNumbers[stack] = number
	w.stored.bytes += nameOverhead + stack.Size()
	return number
}

// appendText appends the number of a text, which it stores first if it is new. The empty text is 0.
func (w *Writer) appendText(dst []byte, text string) []byte {
	text = text[:min(len(text), maxSymbolSize)]
	number, known := w.textNumbers[text]
	if !known && text != "" {
		number = len(w.textNumbers) + 1
		w.textNumbers[text] = number
		w.stored.bytes += nameOverhead + len(text)
		w.begin(entryText)
		w.addCounts(len(text))
		w.chunk = append(w.chunk, text...)
	}
	return binary.AppendUvarint(dst, uint64(number))
}

func (r *Reader) readText(e *entries) {
	text := string(e.bytes())
	r.texts = append(r.texts, text)
	r.names.bytes += nameOverhead + len(text)
}

// text reads the number of a text.
func (r *Reader) text(e *entries) string {
	number := e.below(len(r.texts) + 1)
	if number == 0 {
		return ""
	}
	return r.texts[number-1]
}

func (r *Reader) readStack(e *entries) {
	status := model.StackStatus(r.text(e))
	frames := make([]model.Frame, e.below(maxFrames+1))
	for i := range frames {
		frames[i] = model.Frame{
			Address: e.unsigned(), Func: r.text(e), Path: r.text(e), File: r.text(e),
			Line: int(e.unsigned()), Inlined: e.unsigned()&frameInlined != 0,
		}
	}
	stack := model.NewStack(frames, status)
	r.stacks = append(r.stacks, stack)
	r.names.bytes += nameOverhead + stack.Size()
}

// readHitStack notes a stack for the record that comes next.
func (r *Reader) readHitStack(e *entries) {
	probe, number := e.below(len(r.Table.Probes)), e.below(len(r.stacks))
	if e.bad || len(r.record.Stacks) == maxRecordStacks {
		e.bad = true
		return
	}
	r.record.Stacks = append(r.record.Stacks, model.ProbeStack{Probe: probe, Stack: r.stacks[number]})
}
