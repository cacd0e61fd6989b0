// Package envelope writes the JSON keys that say what an event is, and when, where and by whom it happened.
// Every verb that prints events writes them through it, so that one script can read them all.
// docs/commands.md describes the keys.
//
// JSON is appended by hand, as a run can print millions of objects a second. [Open] or [OpenEvent] starts an
// object, the functions named Append add members to it, and the caller closes it.
package envelope

import (
	"strconv"

	"github.com/uprobe/uprobe/internal/text"
)

// Type is the "type" of an object.
type Type string

const (
	// Hit is a pass through a point.
	Hit Type = "hit"
	// Return is an exit that was not paired with an entry.
	Return Type = "return"
	// Jump is such an exit by a tail call, where the function has yet to return.
	Jump Type = "jump"
	// Call is an entry and its end.
	Call Type = "call"
	// Unfinished is an entry that was not seen to leave its function.
	Unfinished Type = "unfinished"
	// Running is a call that goes on. Its end has a line of its own.
	Running Type = "running"
	// Lost is a gap in the events.
	Lost Type = "lost"
	// Total adds up the calls of a function.
	Total Type = "total"
	// Unparsed and Stack are the other lines of the kernel's trace text.
	Unparsed Type = "unparsed"
	Stack    Type = "stack"
)

// PointType returns the type of an event that is not part of a call.
func PointType(leaves, tailJump bool) Type {
	switch {
	case tailJump:
		return Jump
	case leaves:
		return Return
	}
	return Hit
}

// Open starts an object with its type.
func Open(dst []byte, kind Type) []byte {
	dst = append(dst, `{"type":"`...)
	dst = append(dst, kind...)
	return append(dst, '"')
}

// OpenEvent starts an object with its type, time and CPU.
func OpenEvent(dst []byte, kind Type, time uint64, cpu int) []byte {
	dst = Open(dst, kind)
	dst = appendTime(dst, time)
	return AppendCPU(dst, cpu)
}

func appendTime(dst []byte, time uint64) []byte {
	return text.AppendUint(append(dst, `,"time_ns":`...), time)
}

// AppendCPU takes a negative number for a CPU that is not known.
func AppendCPU(dst []byte, cpu int) []byte {
	return appendIntOrNull(append(dst, `,"cpu":`...), int64(cpu), cpu >= 0)
}

// AppendTask appends pid, tid and comm.
func AppendTask[T string | []byte](dst []byte, pid, tid int, comm T) []byte {
	dst = AppendPid(dst, pid)
	dst = AppendTid(dst, tid)
	return AppendComm(dst, comm)
}

// AppendPid takes 0 for a process that is not known.
func AppendPid(dst []byte, pid int) []byte { return AppendIfKnown(dst, `,"pid":`, pid, pid != 0) }

// AppendTid appends a thread's id.
func AppendTid(dst []byte, tid int) []byte {
	return strconv.AppendInt(append(dst, `,"tid":`...), int64(tid), 10)
}

// AppendComm appends a thread's name.
func AppendComm[T string | []byte](dst []byte, comm T) []byte {
	return text.AppendJSON(append(dst, `,"comm":`...), comm)
}

// AppendSite appends the name of the kernel's event, then the file and the function.
func AppendSite(dst []byte, event, path, function string) []byte {
	dst = text.AppendJSON(append(dst, `,"event":`...), event)
	return AppendFunc(dst, path, function)
}

// AppendFunc appends a file and a function. They may be the first members of an object that has no type.
func AppendFunc(dst []byte, path, function string) []byte {
	dst = text.AppendJSON(append(Separate(dst), `"path":`...), path)
	return text.AppendJSON(append(dst, `,"func":`...), function)
}

// AppendApproximate marks hits that are not known to equal calls. For others it appends nothing.
func AppendApproximate(dst []byte, approximate bool) []byte {
	if !approximate {
		return dst
	}
	return append(dst, `,"approximate":true`...)
}

// AppendUntimed marks an event that left by a tail call, and so has no duration and no result.
func AppendUntimed(dst []byte) []byte { return append(dst, `,"tail_call":true,"untimed":true`...) }

// AppendPeriod appends the end and the length of the time that a row adds up.
func AppendPeriod(dst []byte, end, length uint64) []byte {
	return AppendNumber(appendTime(dst, end), `,"interval_ns":`, length)
}
