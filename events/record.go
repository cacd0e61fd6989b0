// Package events decodes what Linux's tracefs produces: the format files that
// describe events, the binary pages of trace_pipe_raw, and the text of trace
// and trace_pipe. It only reads what it is given, so it needs no privileges and
// works on data from another machine.
//
// Prefer pages where there is a choice. The kernel escapes nothing in its text,
// so a traced string or task name can imitate arguments and whole lines.
package events

// LostUnknown is the count of a gap whose size the kernel did not report.
const LostUnknown = -1

// A Record is one undecoded event, or a gap where events were lost.
type Record struct {
	// Time is in the buffer's clock: nanoseconds, unless that is a counter.
	Time uint64
	CPU  int
	// Data is laid out as the event's [Format] says, and starts with its ID.
	// It belongs to the source of the record, and is valid until the next one.
	Data []byte
	// Lost is 0 for an event. Otherwise Data is nil, and this many events (or
	// [LostUnknown]) are missing between this CPU's previous record and Time.
	Lost int64
}
