package view

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/why"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

// The text shows this many groups unless Top says how many, and of each this many causes and calls. JSON has them all.
const shownFindings, shownCauses, shownCalls = 10, 8, 3

// stateWords names the states. Without wake-ups two of them are other figures, and so have other names.
func (e *explanation) stateWords() [len(why.Split{})]string {
	switch table := e.view.table; {
	case table.States == model.Switches && table.FollowsGoroutines():
		return [...]string{"on CPU", "waiting for a CPU", "blocked or waking", "unknown"}
	case table.States == model.Switches:
		return [...]string{"on CPU", "preempted", "blocked or waking", "unknown"}
	}
	return [...]string{"on CPU", "waiting for a CPU", "blocked", "unknown"}
}

func (e *explanation) writeText(findings []why.Finding) error {
	if len(findings) == 0 {
		return nil
	}
	var page bytes.Buffer
	shown := findings[:cmp.Or(min(len(findings), e.view.options.Top), e.worthShowing(findings))]
	for i := range shown {
		if i > 0 {
			page.WriteByte('\n')
		}
		e.writeFinding(&page, &shown[i])
	}
	if rest := findings[len(shown):]; len(rest) > 0 {
		words := text.Count(len(rest), "more group")
		if rest[0].Slow == 0 {
			words += " with no slow call"
		}
		fmt.Fprintf(&page, "\nand %s; --top N shows N\n", words)
	}
	if e.view.table.States == model.Switches && shown[0].Slow > 0 {
		page.WriteByte('\n')
		writeWrapped(&page, "", e.withoutWakeups())
	}
	return e.view.write(page.Bytes())
}

// worthShowing counts the findings for the page. Keys without a slow call would push those with one off the screen.
func (e *explanation) worthShowing(findings []why.Finding) int {
	count := min(len(findings), shownFindings)
	slow := slices.IndexFunc(findings, func(found why.Finding) bool { return found.Slow == 0 })
	if len(e.by) > 0 && slow > 0 {
		return min(count, slow)
	}
	return count
}

// withoutWakeups says what a run lacks that has only its threads' own switches.
func (e *explanation) withoutWakeups() string {
	if e.view.table.FollowsGoroutines() {
		return "The kernel's wake-ups were not traced. So time blocked in a system call includes the wait for a CPU " +
			"that follows it, and nothing says who ended that or who had the CPU."
	}
	return "Wake-ups were not traced. So blocked time includes the wait for a CPU that " +
		"follows it, and nothing says who woke a thread or who had its CPU."
}

func (e *explanation) writeFinding(page *bytes.Buffer, found *why.Finding) {
	headline := strings.Split(e.title(found)+": "+e.headline(found), " ")
	writeJoined(page, "", headline, " ", len(headline)) // a long key must not push the figures off
	if e.view.options.ByStack() && !found.Other {
		writeStack(page, "  called as ", e.analysis.KeyStack(found.Key))
	}
	if found.Slow == 0 {
		return
	}
	page.WriteByte('\n')
	callers := e.sharedCallers(found)
	e.writeCauses(page, found, callers)
	if callers != nil {
		writeStack(page, "  all under ", model.NewStack(callers, model.StackWhole))
	}
	if found.Others > 0 {
		page.WriteByte('\n')
		e.writeComparison(page, found)
	}
	page.WriteString("\n  slowest:\n")
	for _, call := range found.Calls[:min(len(found.Calls), shownCalls)] {
		e.writeCall(page, call)
	}
}

func (e *explanation) title(found *why.Finding) string {
	title := text.Escape(e.label(found.Func))
	if found.Other {
		return title + ", " + otherLabel
	}
	cells := strings.Split(string(appendKeyText(nil, found.Key)), cellBreak)
	for i := range e.by {
		if e.by[i].By != aggregate.ByStack {
			title += ", " + text.Escape(keyTitle(&e.by[i])) + " " + cells[i]
		}
	}
	return title
}

// headline says how many calls were slow, and whether those are all that the key had.
func (e *explanation) headline(found *why.Finding) string {
	line := e.countSlow(found)
	if found.Missing.Calls == 0 {
		return line
	}
	line += "; " + otherLabel + " may hold up to " + text.Count(found.Missing.Calls, "earlier call") + " of this key"
	if !found.Missing.MayBeSlow {
		line += ", none slow"
	}
	return line
}

func (e *explanation) countSlow(found *why.Finding) string {
	all, least := text.Count(found.Returned+found.Unfinished, "call"), e.view.options.Min
	var line string
	switch {
	case found.Slow == 0 && found.Returned == 0:
		return "no call was timed"
	case found.Slow == 0:
		return fmt.Sprintf("none of %s took %v or more; the slowest took %s", all, least, text.Duration(found.Longest))
	case least > 0:
		line = fmt.Sprintf("%d of %s took %v or more, %s in all", found.Slow, all, least, text.Duration(found.Split.Sum()))
	case found.Others == 0:
		line = fmt.Sprintf("%s took %s in all", all, text.Duration(found.Split.Sum()))
	default:
		line = fmt.Sprintf("the slowest %d of %s took %s in all", found.Slow, all, text.Duration(found.Split.Sum()))
	}
	if found.Unfinished > 0 {
		line += fmt.Sprintf("; %d had not returned", found.Unfinished)
	}
	return line
}

func percent(part, whole time.Duration) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

func (e *explanation) writeCauses(page *bytes.Buffer, found *why.Finding, callers []model.Frame) {
	const leastPercent = 1
	total, causes := found.Split.Sum(), why.Gather(found.Causes, shownCauses)
	figures := func(part time.Duration) string {
		return fmt.Sprintf("  %3.0f%%  %6s  ", percent(part, total), text.Duration(part))
	}
	rest := found.Split
	for i := range causes {
		cause := &causes[i]
		isSmall := i >= shownCauses || i > 0 && percent(cause.Time, total) < leastPercent
		if isSmall && i < len(causes)-1 {
			words := "in " + text.Count(len(causes)-i, "smaller cause")
			if most := slices.Index(rest[:], slices.Max(rest[:])); 2*rest[most] > rest.Sum() {
				words += ", mostly " + e.stateWords()[most]
			}
			writeWrapped(page, figures(rest.Sum()), words)
			return
		}
		rest[cause.State] -= cause.Time
		cause.Stack = upTo(callers, cause.Stack)
		e.writeCause(page, figures(cause.Time), cause)
	}
}

// describeGathered says what a cause is, and in how many places.
func (e *explanation) describeGathered(cause *why.Gathered) string {
	words := e.describeCause(&cause.Share)
	switch {
	case cause.Places > 0 && cause.Stack == nil:
		words += ", in other places"
	case cause.Places > 0:
		words += ", in " + text.Count(cause.Places, "place")
	}
	return words
}

func (e *explanation) writeCause(page *bytes.Buffer, figures string, cause *why.Gathered) {
	const indent = "        "
	words, where := e.describeGathered(cause), "at "
	switch {
	case cause.Places > 0:
		where = "under "
	case !cause.Rest:
		words += ", in " + text.Count(cause.Calls, "call")
	}
	writeWrapped(page, figures, words)
	if cause.Stack != nil || cause.State == why.Blocked && !cause.Rest {
		writeStack(page, indent+where, cause.Stack)
	}
	if waker := WakerWords(&cause.Cause); waker != "" {
		writeWrapped(page, indent, waker)
	}
	if cause.OtherStack != nil {
		writeStack(page, indent+"  at ", cause.OtherStack)
	}
}

// waitWords go on from "blocked". Any other reason goes there as it is.
var waitWords = map[model.WaitReason]string{
	model.OnLock: "on a lock", model.OnCondition: "on a condition variable", model.OnThread: "until a thread ends",
	model.OnSleep: "in a sleep", model.OnDisk: "on the disk", model.OnNetwork: "on the network",
	model.OnSocket: "on a Unix socket", model.OnPipe: "on a pipe", model.OnPoll: "in poll, select or epoll",
	model.OnPageFault: "on a page fault", model.OnChild: "on a child process", model.OnTerminal: "on a terminal",
	model.OnSignal: "until a signal comes", model.OnStop: "by a stop signal or a debugger",
	model.OnChannel: "on a channel", model.OnSelect: "in a select", model.OnMutex: "on a mutex",
	model.OnWaitGroup: "on a WaitGroup", model.OnFile: "on a pipe or other file", model.OnCoroutine: "on a coroutine",
	model.OnGC: "on the garbage collector",
}

func (e *explanation) describeCause(cause *why.Share) string {
	var words string
	switch {
	case cause.State == why.Unknown:
		return "unknown: no record covers this time"
	case cause.State == why.OnCPU && cause.Samples == 0:
		return "on CPU, not sampled"
	case cause.State == why.OnCPU:
		words = "on CPU (estimated from " + text.Count(cause.Samples, "sample") + ")"
	case cause.Quota != "":
		return "held back by the CPU quota of " + text.Escape(cause.Quota)
	case cause.Other == model.GoScheduler:
		return "waiting for a CPU in Go's run queue"
	case cause.State == why.Runnable && cause.Other == model.IdleCPU:
		return "waiting for a CPU that was idle"
	case cause.State == why.Runnable && cause.Other != model.Task{}:
		return "waiting for a CPU that " + describeTask(cause.Other) + " had"
	case cause.State == why.Runnable:
		words = e.stateWords()[why.Runnable]
	case cause.Reason == "":
		words = "blocked"
	default:
		words = "blocked " + cmp.Or(waitWords[cause.Reason], "on "+text.Escape(string(cause.Reason)))
	}
	switch {
	case cause.IncludesRunnable && cause.Reason == "":
		words += " or waking"
	case cause.IncludesRunnable:
		words += ", or waking"
	}
	if cause.Rest {
		words += ", for too many other causes to list"
	}
	return words
}

func describeTask(task model.Task) string {
	switch {
	case task == model.Interrupt:
		return "an interrupt"
	case task == model.GoTimer:
		return "a timer"
	case task == model.GoRuntime:
		return "Go's runtime"
	case task.Goroutine != 0:
		return fmt.Sprintf("goroutine %#x", task.Goroutine)
	case task.Comm == model.GoroutineComm && task.Tid == 0:
		return "various goroutines"
	case task.Tid != 0:
		return fmt.Sprintf("%s[%d]", text.Escape(task.Comm), task.Tid)
	}
	return text.Escape(task.Comm)
}

// writeComparison says what sets the slow calls apart.
func (e *explanation) writeComparison(page *bytes.Buffer, found *why.Finding) {
	slow, other, words := found.Split.Over(found.Slow), found.OthersSplit.Over(found.Others), e.stateWords()
	shownStates := words[:why.Unknown]
	if slow[why.Unknown]+other[why.Unknown] > 0 {
		shownStates = words[:]
	}
	const leastWidth = 6
	writeRow := func(label, total string, cell func(state int) string) {
		fmt.Fprintf(page, "  %-12s  %*s", label, leastWidth, total)
		for state, word := range shownStates {
			fmt.Fprintf(page, "  %*s", max(len(word), leastWidth), cell(state))
		}
		page.WriteByte('\n')
	}
	writeRow("MEAN OF", "TOTAL", func(state int) string { return strings.ToUpper(words[state]) })
	writeRow("slow calls", text.Duration(slow.Sum()), func(state int) string { return text.Duration(slow[state]) })
	writeRow("the others", text.Duration(other.Sum()), func(state int) string { return text.Duration(other[state]) })

	var extra why.Split
	for state := range extra {
		extra[state] = max(slow[state]-other[state], 0)
	}
	most := slices.Index(extra[:], slices.Max(extra[:]))
	writeWrapped(page, "  ", fmt.Sprintf("The median call takes %s. Of the slow calls' extra time, %.0f%% is %s.",
		text.Duration(found.Median), percent(extra[most], extra.Sum()), words[most]))
}

func (e *explanation) writeCall(page *bytes.Buffer, call *why.Call) {
	f := e.format
	line := f.appendInvocation(f.appendWhen(nil, &call.Entry), &call.Entry)
	switch {
	case call.Outcome == calls.Unwound:
		line = append(line, " was left without a return"...)
	case call.Unfinished():
		line = append(line, " had not returned"...)
	default:
		line = f.appendResults(line, call.Exit)
	}
	lead := fmt.Sprintf("  %6s  ", text.Duration(call.Duration))
	writeJoined(page, lead, strings.Split(string(line), " "), " ", mostCallLines)
	var terms []string
	for state, word := range e.stateWords() {
		if call.Split[state] > 0 {
			terms = append(terms, text.Duration(call.Split[state])+" "+word)
		}
	}
	writeJoined(page, indentLike(lead)+"= ", terms, " + ", len(terms))
}
