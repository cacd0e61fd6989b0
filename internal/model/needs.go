package model

// Needs is what an output wants of a run. The driver works out from it what the probes fetch.
// The zero value is enough to count hits.
type Needs struct {
	Timing Timing
	// Parameters asks for a function's parameters, unless the user has chosen values. Results asks for its results.
	Parameters, Results bool
	// Key is an expression, as it was typed, by whose value the output splits its rows.
	Key string
	// Caller asks for the name of the calling function, and Stack for the names of all on the stack.
	Caller, Stack bool
	// Comm asks for each thread's name, and Pid for its process.
	Comm, Pid bool
	// WholeCalls says that the end of a call is never shown without its start, so it need not repeat the thread's name.
	WholeCalls bool
}

// Timing says whether an output needs to see calls end.
type Timing uint8

const (
	// TimeIfAsked follows calls only if the user asked for returns.
	TimeIfAsked Timing = iota
	// TimeAlways follows every call, and refuses a site that has no end.
	TimeAlways
	// TimeWherePossible follows the calls that can be followed safely, and counts the rest.
	TimeWherePossible
)
