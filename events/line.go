package events

import "strings"

const (
	// commWidth is the column to which the kernel right-aligns a task's name.
	commWidth = 16
	// maxTaskColumn leaves room for the instance name that trace-cmd puts first.
	maxTaskColumn = 128
)

// ParseLine parses one line of trace text, without its line ending.
func ParseLine(line string) Event {
	var e Event
	e.parse(line)
	return e
}

func (e *Event) parse(line string) {
	e.reset(line)
	line = strings.TrimSuffix(line, "\r")
	// A task's name can imitate the columns after it, so try the kernel's own
	// alignment before searching.
	if len(line) > commWidth && line[commWidth] == '-' && line[0] != '#' && e.parseFromTask(line, commWidth) {
		return
	}
	if e.parseNote(line) {
		return
	}
	for i := 1; i < min(len(line)-1, maxTaskColumn); i++ {
		if (line[i] == '-' || line[i] == ' ') && isDigit(line[i+1]) && e.parseFromTask(line, i) {
			return
		}
	}
	for i := maxTaskColumn; i < len(line)-1; i++ {
		if line[i] == '-' && isPadded(line, i) && e.parseFromTask(line, i) {
			return
		}
	}
	e.parsePerfFrame(line)
}

// isPadded reports whether the name that ends at split starts with the kernel's padding, which the longest has too.
// Whatever comes before that was printed by another program, such as a traced one that writes to the same file.
func isPadded(line string, split int) bool { return split >= commWidth && line[split-commWidth] == ' ' }

func (e *Event) reset(line string) {
	args := e.Args[:0]
	*e = Event{}
	e.Line, e.CPU, e.Args = line, -1, args
}

// parseFromTask parses a line whose task name ends at split: with a dash in
// the text of the kernel and trace-cmd, with a space in perf's and in verbose text.
func (e *Event) parseFromTask(line string, split int) bool {
	c := cursor{text: line, at: split + 1}
	perf := line[split] == ' '
	verbose := c
	var ok bool
	if perf && e.parseVerboseColumns(&verbose) {
		ok = e.parseBody(&verbose, false)
	} else {
		ok = e.parseTask(&c, perf) && e.parseCPU(&c, perf) && e.parseTime(&c) && e.parseBody(&c, perf)
	}
	if !ok {
		e.reset(e.Line)
		return false
	}
	comm := cursor{text: line[:split]}
	comm.spaces()
	e.Comm = comm.rest()
	switch {
	case perf:
		e.Comm = strings.TrimRight(e.Comm, " ")
	case isPadded(line, split):
		e.Comm = strings.TrimLeft(line[split-commWidth:split], " ")
	case split > commWidth:
		// Too long for a name alone: trace-cmd has put "INSTANCE: " first.
		if _, name, ok := strings.Cut(e.Comm, ": "); ok {
			e.Comm = strings.TrimLeft(name, " ")
		}
	}
	return true
}

// parseTask reads "281", "281 (  280)", "281 (-------)" or perf's "280/281".
func (e *Event) parseTask(c *cursor, perf bool) (ok bool) {
	e.TID, ok = c.id()
	if !ok {
		return false
	}
	if perf && c.take('/') {
		e.PID = e.TID
		e.TID, ok = c.id()
		if !ok {
			return false
		}
	}
	if !c.spaces() {
		return false
	}
	if c.take('(') {
		c.spaces()
		e.PID, _ = c.id()
		for c.peek() == '-' {
			c.at++
		}
		return c.take(')') && c.spaces()
	}
	return true
}

// parseCPU reads "[001] d..1.", "[001]", or the latency format's "1d..1.".
func (e *Event) parseCPU(c *cursor, perf bool) (ok bool) {
	bracketed := c.take('[')
	if perf && !bracketed {
		return true
	}
	if perf && c.takeString("-01]") {
		return c.spaces()
	}
	e.CPU, ok = c.id()
	if !ok || bracketed && (!c.take(']') || !c.spaces()) {
		return false
	}
	if !isDigit(c.peek()) {
		e.Flags = c.word()
		return len(e.Flags) <= 8 && c.spaces()
	}
	return true
}

// parseTime reads "68.443838:", a counter's "1234:", or the latency format's
// "1234us+:".
func (e *Event) parseTime(c *cursor) bool {
	whole, digits := c.decimal()
	if digits == 0 {
		return false
	}
	const latestSecond = 1<<64/1_000_000_000 - 1
	switch {
	case c.take('.'):
		fraction, digits := c.decimal()
		if digits == 0 || digits > 9 || whole > latestSecond {
			return false
		}
		for ; digits < 9; digits++ {
			fraction *= 10
		}
		e.Time = whole*1e9 + fraction
	case c.takeString("us"):
		if whole > latestSecond*1e6 || c.done() {
			return false
		}
		c.at++ // a mark for the delay until the next event
		e.Time = whole * 1e3
	default:
		e.Time, e.Ticks = whole, true
	}
	return c.take(':') && c.spaces()
}

// parseNote recognises the lines that have no task: headers, losses and frames.
func (e *Event) parseNote(line string) bool {
	c := cursor{text: strings.TrimSpace(line)}
	switch {
	case c.takeString("# entries-in-buffer/entries-written: "):
		e.Kind, e.Lost = Comment, overwritten(c.rest())
	case c.takeString("# latency: "):
		_, counts, _ := strings.Cut(c.rest(), " us, #")
		e.Kind, e.Lost = Comment, overwritten(counts)
	case c.done() || line[0] == '#' || isTraceCmdHeader(c.text):
		e.Kind = Comment
	case c.takeString("=>"):
		e.parseFrame(strings.TrimSpace(c.rest()))
	default:
		return e.parseLost(c.text)
	}
	return true
}

// overwritten reads the "KEPT/WRITTEN" of a header.
func overwritten(counts string) int64 {
	c := cursor{text: counts}
	if kept, _ := c.decimal(); c.take('/') {
		if written, _ := c.decimal(); written > kept && written < 1<<63 {
			return int64(written - kept)
		}
	}
	return 0
}

func isTraceCmdHeader(line string) bool {
	for _, shape := range [...][2]string{{"cpus=", ""}, {"version = ", ""}, {"CPU ", " is empty"}} {
		c := cursor{text: line}
		if c.takeString(shape[0]) {
			if _, ok := c.id(); ok && c.rest() == shape[1] {
				return true
			}
		}
	}
	return false
}

// parseLost reads the kernel's "CPU:0 [LOST 5 EVENTS]" and trace-cmd's
// "CPU:0 [5 EVENTS DROPPED]", with or without the count.
func (e *Event) parseLost(line string) bool {
	instance, rest, found := strings.Cut(line, "CPU:")
	if !found || instance != "" && !strings.HasSuffix(strings.TrimRight(instance, " "), ":") ||
		strings.Contains(instance, "[") {
		return false
	}
	c := cursor{text: rest}
	cpu, ok := c.id()
	if !ok || !c.takeString(" [") {
		return false
	}
	ending := "EVENTS DROPPED]"
	if c.takeString("LOST ") {
		ending = "EVENTS]"
	}
	count := c.lostCount()
	c.spaces()
	if c.rest() != ending {
		return false
	}
	e.Kind, e.CPU, e.Lost = Lost, cpu, count
	return true
}

// parseFrame reads what follows "=>": "<00401126>", "/bin/app[+0x1126]" with
// or without such an address, a symbol, or trace-cmd's "symbol (ffff8100)"
// and "0x401126".
func (e *Event) parseFrame(frame string) {
	if digits, ok := strings.CutPrefix(frame, "0x"); ok {
		c := cursor{text: digits}
		if address, ok := c.hex(); ok && c.done() {
			e.Kind, e.Address = Frame, address
			if address == 0 {
				e.Kind = Comment // pads a stack to eight frames
			}
			return
		}
	}
	e.Kind, e.Symbol = Frame, frame
	if open := strings.LastIndexAny(frame, "<("); open >= 0 {
		c := cursor{text: frame, at: open + 1}
		if address, ok := c.hex(); ok && (c.rest() == ">" || c.rest() == ")") {
			e.Address, e.Symbol = address, strings.TrimSpace(frame[:open])
		}
	}
}

// parsePerfFrame reads "\t  401126 main+0x0 (/bin/app)".
func (e *Event) parsePerfFrame(line string) {
	c := cursor{text: line}
	indented := c.take('\t')
	c.spaces()
	if address, ok := c.hex(); ok && indented && (c.spaces() || c.done()) {
		e.Kind, e.Address, e.Symbol = Frame, address, c.rest()
	}
}
