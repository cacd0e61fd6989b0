package trace

import (
	"encoding/json"
	"fmt"
	"time"
)

// An Event is a [Hit], a [Call] or a [Loss]. It is the caller's to keep. Later versions may add other kinds.
type Event interface{ isEvent() }

func (Hit) isEvent()  {}
func (Call) isEvent() {}
func (Loss) isEvent() {}

// Hit is one pass of a thread through a site.
type Hit struct {
	// Function is the site's name, and File the path of the probed file.
	Function, File string
	// Time is the kernel's CLOCK_MONOTONIC.
	Time time.Duration
	CPU  int
	// Pid is 0 if it is not known.
	Pid, Tid int
	// Goroutine tells goroutines apart where calls of Go functions are followed, and is otherwise 0.
	Goroutine uint64
	// Comm is the thread's name.
	Comm string
	// Caller is "" unless [Spec.Callers] is set. It is an address where no name is known.
	Caller string

	// Args are the parameters, or the values of [Spec.Args].
	Args []Value
	// ArgsUnknown says that nothing describes the function's parameters, so that an empty Args means nothing.
	ArgsUnknown bool
	// Return marks the end of a call whose start was not seen or not asked for. It has Results in place of Args.
	Return  bool
	Results []Value
	// Approximate says that the compiler may have copied, merged or moved the code, so hits need not equal calls.
	Approximate bool
}

// Call is a function's entry, and what became of it.
type Call struct {
	Entry Hit
	// Depth is the number of traced calls around this one.
	Depth int
	// Returned says that the call was seen to return. Only then does it have a Duration and Results.
	// Otherwise Reason says why not: "untimed" after a tail call, "unwound" after an exception or a panic,
	// "no_return" if it was still running at the end, or "too_deep", "events_lost", "forgotten" or "exec".
	// A span that started again without reaching its end has "no_end".
	Returned bool
	Reason   string
	// Duration includes a microsecond or so of the probes' own. Inflated says that it includes much more,
	// as probes that follow tail calls or loops fired many times inside the call.
	Duration time.Duration
	Inflated bool
	Results  []Value
	// After has the values of [Spec.After], and what a function with a built-in prototype left in its buffers.
	After []Value
}

// Loss says that events are missing.
type Loss struct {
	// Time is when the gap ended or was noticed.
	Time time.Duration
	// Count is -1 if it is not known.
	Count  int64
	Reason LossReason
}

// LossReason says why events are missing.
type LossReason string

const (
	// BufferFull means that events came faster than they were read. A larger [Spec.BufferKB] helps with bursts.
	BufferFull LossReason = "buffer full"
	// Escaped means that the kernel took the probes off a process as it began a privileged program.
	Escaped LossReason = "escaped"
	// Untracked means that it is not known what became of the traced processes.
	Untracked LossReason = "untracked"
	// Dropped means that the kernel counted hits and did not deliver them in a form that could be read.
	Dropped LossReason = "dropped"
)

// Value is an argument or a result.
type Value struct {
	Name string
	// Text is the value as the tool shows it, which is safe to print on a terminal.
	Text string
	// JSON is the value as the tool's --json has it. What could not be read is null.
	JSON json.RawMessage
	// Status says why the value or a part of it was not read or was cut short. It is "" for a whole value.
	Status string
}

// String returns name=text, or the text alone for a value without a name.
func (v Value) String() string {
	if v.Name == "" {
		return v.Text
	}
	return v.Name + "=" + v.Text
}

// Decode stores the value in what into points to, as [json.Unmarshal] does.
// It fails unless the value is whole, so that what was not read is never taken for a zero.
func (v Value) Decode(into any) error {
	if v.Status != "" {
		return fmt.Errorf("%v is not a whole value: %s", v, v.Status)
	}
	return json.Unmarshal(v.JSON, into)
}
