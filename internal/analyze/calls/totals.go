package calls

import (
	"fmt"
	"time"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

// Totals is what became of a run's records.
type Totals struct {
	model.Stats
	model.End
	// Calls is indexed by Outcome.
	Calls [outcomes]uint64
	// Resultless counts the calls that a filter on results left out because they have none. They are not in Calls.
	Resultless uint64
	// Unselected counts the calls that were left out as they ended, as by --min. Unjudged are those of them of which
	// a test could not be decided. Durationless counts the calls and hits that were left out for lack of a duration.
	Unselected, Unjudged, Durationless uint64
	// Approximate counts the hits that are not known to equal calls.
	Approximate uint64
	// Traps counts the hits of probes that only follow tail calls and loops, and Inflated the calls that they distorted.
	Traps, Inflated uint64
	// Landings counts the hits of probes that only notice longjmps, exceptions and panics.
	Landings uint64
	// Unentered counts exits without an entry. Under a filter they are neither counted nor passed on.
	Unentered uint64
	// Unstarted counts the ends of spans that had no start, and Keyless the starts and ends whose key was not read.
	Unstarted, Keyless uint64
	// In a confined run, Enclosing counts the calls that it is kept to, and Outside the hits and calls that were in none.
	// Unfollowed are the enclosing calls of which a part was missed, and Overstayed those that were left unnoticed.
	Enclosing, Outside, Unfollowed, Overstayed uint64
	// Abandoned are those of the Unfollowed whose start was seen, and which no loss cut short.
	Abandoned uint64
}

// Elapsed returns the length of the run.
func (t Totals) Elapsed() time.Duration { return max(time.Duration(t.Time-t.Start), 0) }

// Unfinished returns the number of calls whose exit was not seen.
func (t Totals) Unfinished() (n uint64) {
	for _, count := range t.Calls[Untimed+1:] {
		n += count
	}
	return n
}

// Complete reports whether no event is known to be missing.
func (t Totals) Complete() bool { return t.Lost+t.UnsizedGaps+t.Unseen+t.Unreadable == 0 }

func (t Totals) losses() string {
	lost := t.Lost + t.Unseen + t.Unreadable
	switch {
	case t.UnsizedGaps > 0 && lost == 0:
		return "an unknown number lost"
	case t.UnsizedGaps > 0:
		return fmt.Sprintf("more than %d lost", lost)
	case lost > 0:
		return fmt.Sprintf("%d lost", lost)
	}
	return "none lost"
}

// noticeableTraps take a program some tens of milliseconds.
const noticeableTraps = 10_000

// Warnings returns a sentence for each way in which the results are less than the whole truth.
func (t Totals) Warnings() (lines []string) {
	add := func(n uint64, noun, rest string) {
		if n > 0 {
			lines = append(lines, text.Count(n, noun)+" "+rest)
		}
	}
	add(t.Lost, "event", "did not fit the kernel's buffer; trace with a larger --buffer or a narrower --filter")
	add(t.Escapes, "exec", "took a process out of tracing for a while, as the kernel detaches perf from a privileged or unreadable program; trace with --route instance")
	add(t.Untracked, "gap", "in what perf told of the traced processes, so hits may be missing; trace with --route instance, and without --no-children")
	add(t.UnsizedGaps-t.Escapes-t.Untracked, "gap", "of unknown size; trace with a larger --buffer or a narrower --filter")
	add(t.Unseen, "hit", "counted by the kernel never arrived; a :string near 4096 bytes drops its whole event")
	add(t.Unreadable, "record", "fitted no probe and could not be read")
	add(t.Stackless, "hit", "came without a stack: a gap or the end of the data cut it off, or the kernel records none")
	add(t.ShortCopies, "stack", "cut short, as too little was copied; trace with a larger --buffer and --stack-size")
	add(t.Undecided+t.Unjudged, "hit", "failed the filter undecided: a value was unreadable or unknown, or a string was longer than the part read (--string-size, and at least 511 bytes for most globs)")
	add(t.Cgroupless, "hit", "left out for lack of a known cgroup; see that a controller is in use, and record with --by cgroup")
	add(t.Calls[TooDeep], "call", fmt.Sprintf("unfinished: the kernel keeps only %d return probes pending in a thread; trace with --return-method exits", KernelReturnLimit))
	add(t.Calls[Unwound], "call", "unfinished: the stack went on without a return, as after a longjmp, exception or panic")
	add(t.Calls[Gap], "call", "unfinished: open when events were lost")
	add(t.Calls[Forgotten], "call", fmt.Sprintf("unfinished: forgotten, as more than %d calls or %d MB of their values were open at once", MaxOpen, MaxOpenBytes>>20))
	add(t.Calls[Execed], "call", "unfinished: the process began a new program")
	add(t.Calls[Unended], "span", "unfinished: started again, or left by its function, without reaching its end")
	add(t.Calls[Running], "call", "unfinished: no return by the end (still running, or left by exit, longjmp or an exception)")
	add(t.Unentered, "return", "had no entry: the call began before tracing, a fork or a loss")
	add(t.Unstarted, "span end", "had no start: that was not reached, or came before tracing, a fork or a loss")
	add(t.Keyless, "hit", "left out of spans: the key was unreadable, or longer than --string-size")
	add(t.Unfollowed, "call", "of the --within site not seen whole, so hits inside may be missing: "+
		"begun before tracing, open at a loss, or left by a jump that cannot be followed")
	add(t.Overstayed, "call", "of the --within site left where no probe saw it, so later hits may have been taken to be inside")
	if t.Outside > 0 && t.Enclosing == 0 {
		lines = append(lines, "No call of the --within site began while tracing; one that was already running is not seen")
	}
	add(t.Calls[Untimed], "call", "untimed: left by a jump, after which the return was not seen")
	add(t.Inflated, "call", "inflated: probes that follow tail calls or loops fired many times inside, so the duration is only an upper bound")
	if t.Traps > noticeableTraps {
		add(t.Traps, "hit", "of probes that follow tail calls or loops slowed the program; --no-tail-calls leaves tail calls untimed instead")
	}
	if t.Landings > noticeableTraps {
		add(t.Landings, "hit", "of probes that watch for longjmps and exceptions slowed the program")
	}
	add(t.Resultless, "call", "left out by the filter for lack of a result: untimed or unfinished")
	add(t.Durationless, "call", "left out for lack of a duration: untimed, or unfinished and not known to have lasted long enough")
	add(t.Approximate, "hit", "approximate: that code may be shared, copied or moved, so hits need not equal calls")
	for _, file := range t.Changed {
		lines = append(lines, file.Warning())
	}
	return lines
}

// Headline returns the first closing line of a run that yielded what, such as "12 calls".
func (t Totals) Headline(what string) string {
	if t.Approximate > 0 {
		what += " and " + text.Count(t.Approximate, "approximate hit")
	}
	if elapsed := t.Elapsed(); elapsed > 0 {
		what += " in " + text.Duration(elapsed)
	}
	if n := t.Calls[Untimed]; n > 0 {
		what += fmt.Sprintf(", %d untimed", n)
	}
	if n := t.Filtered + t.Unselected; n > 0 {
		what += fmt.Sprintf(", %d filtered out", n)
	}
	if t.Outside > 0 {
		what += fmt.Sprintf(", %d outside", t.Outside)
	}
	if n := t.Unfinished(); n > 0 {
		what += fmt.Sprintf(", %d unfinished", n)
	}
	if t.CutShort() {
		what += ", stopped early"
	}
	return what + ", " + t.losses()
}

// Noun returns "call" if n events were all returned or untimed calls, and otherwise "event".
func (t Totals) Noun(n uint64) string {
	if n > 0 && n == t.Calls[Returned]+t.Calls[Untimed] {
		return "call"
	}
	return "event"
}

// Exact words how many of n events are exact, such as "12 calls". [Totals.Headline] adds the others.
func (t Totals) Exact(n uint64) string {
	n -= min(n, t.Approximate)
	return text.Count(n, t.Noun(n))
}

// Summary is what a run came to.
type Summary struct {
	Totals
	// Shown counts the hits, and the returned and untimed calls, that were printed, added up or stored.
	Shown uint64
	// Lines are the closing lines for stderr: the totals, then any warnings.
	Lines []string
}
