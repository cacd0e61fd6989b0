package events

// A Kind says what a line of trace text is.
type Kind uint8

// The kinds of line.
const (
	// Unparsed is a line of no known shape. Only Line, Number and the flags
	// that say it is incomplete are set.
	Unparsed Kind = iota
	// Hit is an occurrence of an event, from a probe or otherwise.
	Hit
	// Lost reports a gap: see [Event.Lost] and [Event.CPU].
	Lost
	// UserStack and KernelStack announce the stack of the same task's last Hit.
	// Frames follow.
	UserStack
	KernelStack
	// Frame is one level of a stack, innermost first: see [Event.Address] and
	// [Event.Symbol]. In perf's text, frames follow their Hit directly.
	Frame
	// Comment is a blank line, padding, or part of a header.
	Comment
)

// String returns the name of the kind in lower case.
func (k Kind) String() string {
	names := [...]string{"unparsed", "hit", "lost", "user stack", "kernel stack", "frame", "comment"}
	if int(k) >= len(names) {
		return "unknown"
	}
	return names[k]
}

// An Event is one line of trace text. Its strings come from traced programs
// unescaped: they may hold control characters and need not be UTF-8.
type Event struct {
	Kind Kind
	// Line is the text without its line ending, and Number counts lines from 1.
	Line   string
	Number int

	// Comm is the task's name, or "<...>" if the kernel had forgotten it.
	Comm string
	// TID is the thread. PID is its process, or 0 if the line does not say.
	TID, PID int
	// CPU is -1 if the line does not say.
	CPU int
	// Flags is the column of interrupt and scheduler state, if there is one.
	Flags string
	// Time is in nanoseconds, unless Ticks says that the clock is a counter.
	Time  uint64
	Ticks bool

	// Name is the event's. Only perf prints its Group.
	Group, Name string
	// Body is all that follows the name.
	Body string
	// Address is where a probe fired, for a return probe the function, and for
	// a Frame the code. It is 0 if the line has no numeric address.
	Address uint64
	// Return marks a return probe, and ReturnSite is where it returned to.
	Return     bool
	ReturnSite uint64
	// Args are the name=value pairs of Body.
	Args []Arg
	// Fields marks a probe's line that was printed under the option fields,
	// which ignores types. Its numbers are given in decimal, as signed if they
	// have 4 or 8 bytes, its strings as Quoted and its arrays as [Unprinted].
	Fields bool
	// Symbol is what a Frame says besides its address, if anything.
	Symbol string

	// Lost counts missing events, or is [LostUnknown]. Besides lines of that
	// kind, the Comment that heads the trace file counts those overwritten.
	Lost int64
	// Truncated reports that the line lacks its end: the kernel found it too
	// big, it exceeds [MaxLineLength], or a string in it is not closed.
	Truncated bool
	// Unterminated reports that the input ended without a line ending, so that
	// this last line may have been cut anywhere.
	Unterminated bool
}

// An Arg is one name=value pair.
type Arg struct {
	Name string
	// Value is as printed: 5, 0x1f, {0x68,0x69}, (fault). A string has lost its
	// quotes, and is marked as Quoted.
	Value  string
	Quoted bool
}

// Arg returns the first argument with this name.
func (e *Event) Arg(name string) (Arg, bool) {
	for _, arg := range e.Args {
		if arg.Name == name {
			return arg, true
		}
	}
	return Arg{}, false
}
