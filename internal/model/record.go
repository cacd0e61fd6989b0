package model

// A Record is what a source delivers: one undecoded event with whatever came with it, or a gap in the events.
// It belongs to its source, and is valid until the next one.
type Record struct {
	Time uint64
	CPU  int
	// Data is the event as the kernel wrote it.
	Data []byte
	// Lost is 0 for an event. Otherwise this many events are missing on the CPU before Time, or -1 for an unknown number.
	Lost int64
}
