package recording

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

// maxDelays keeps the entry of a change within a chunk.
const maxDelays = 1024

// Change implements [pipeline.StateWatcher].
func (w *Writer) Change(change *model.StateChange) error {
	// Texts and stacks take entries of their own, so the change's is put together apart.
	entry := binary.AppendUvarint(w.entry[:0], uint64(change.Kind))
	entry = binary.AppendUvarint(entry, uint64(change.Pid))
	entry = binary.AppendUvarint(entry, uint64(change.Tid))
	entry = binary.AppendUvarint(entry, change.Goroutine)
	switch change.Kind {
	case model.Sampled, model.Preempted, model.Blocked:
		entry = w.appendStack(entry, change.Stack)
		entry = w.appendText(entry, string(change.Reason))
	case model.Woken:
		entry = w.appendTask(entry, change.Waker)
		entry = w.appendStack(entry, change.WakerStack)
	case model.Ran:
		delays := change.Delays[:min(len(change.Delays), maxDelays)]
		entry = binary.AppendUvarint(entry, uint64(len(delays)))
		for _, delay := range delays {
			entry = binary.AppendUvarint(entry, uint64(delay.Duration))
			entry = w.appendText(entry, delay.Quota)
			entry = w.appendTask(entry, delay.Rival)
		}
	case model.ChangesLost:
		entry = binary.AppendUvarint(entry, change.Until)
	case model.Watched, model.Gone, model.Missed:
	}
	w.beginAt(entryChange, change.Time)
	w.chunk, w.entry = append(w.chunk, entry...), entry
	w.settle()
	return w.err
}

// appendStack appends one more than the number of a stack, which it stores first if it is new. No stack is 0.
func (w *Writer) appendStack(dst []byte, stack *model.Stack) []byte {
	if stack == nil {
		return append(dst, 0)
	}
	number, known := w.stackNumbers[stack]
	if !known {
		number = w.storeStack(stack)
	}
	return binary.AppendUvarint(dst, uint64(number+1))
}

func (w *Writer) appendTask(dst []byte, task model.Task) []byte {
	dst = binary.AppendUvarint(dst, uint64(task.Pid))
	dst = binary.AppendUvarint(dst, uint64(task.Tid))
	dst = binary.AppendUvarint(dst, task.Goroutine)
	return w.appendText(dst, task.Comm)
}

// readChange makes the reader's record that of a change.
func (r *Reader) readChange(e *entries) {
	change := &r.change
	*change = model.StateChange{
		Time: e.time(), Kind: model.ChangeKind(e.below(math.MaxUint8)),
		Pid: e.below(math.MaxInt32), Tid: e.below(math.MaxInt32), Goroutine: e.unsigned(), Delays: change.Delays[:0],
	}
	switch change.Kind {
	case model.Sampled, model.Preempted, model.Blocked:
		change.Stack, change.Reason = r.stack(e), model.WaitReason(r.text(e))
	case model.Woken:
		change.Waker, change.WakerStack = r.task(e), r.stack(e)
	case model.Ran:
		for range e.below(maxDelays + 1) {
			delay := model.Delay{Duration: time.Duration(e.unsigned() & math.MaxInt64), Quota: r.text(e), Rival: r.task(e)}
			change.Delays = append(change.Delays, delay)
		}
	case model.ChangesLost:
		change.Until = e.unsigned()
	case model.Watched, model.Gone, model.Missed:
	default:
		e.bad = true
	}
}

func (r *Reader) stack(e *entries) *model.Stack {
	number := e.below(len(r.stacks) + 1)
	if number == 0 {
		return nil
	}
	return r.stacks[number-1]
}

func (r *Reader) task(e *entries) model.Task {
	return model.Task{Pid: e.below(math.MaxInt32), Tid: e.below(math.MaxInt32), Goroutine: e.unsigned(), Comm: r.text(e)}
}
