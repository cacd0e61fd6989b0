package events

import "strings"

// parseBody reads all that follows the time.
func (e *Event) parseBody(c *cursor, perf bool) bool {
	switch rest := c.rest(); {
	case rest == "<user stack trace>":
		e.Kind = UserStack
		return true
	case rest == "<stack trace>":
		e.Kind = KernelStack
		return true
	case perf && c.takeString("PERF_RECORD_LOST lost "):
		e.Kind, e.Lost = Lost, c.lostCount()
		return true
	}
	if perf {
		// The sample's period may come first.
		period := *c
		if _, digits := period.decimal(); digits > 0 && period.spaces() {
			*c = period
		}
	}
	label, ok := strings.CutSuffix(c.word(), ":")
	if !ok || label == "" {
		return false
	}
	e.Kind, e.Name = Hit, label
	if perf {
		if group, name, ok := strings.Cut(label, ":"); ok {
			e.Group, e.Name = group, name
		}
	}
	c.spaces()
	c.text, e.Truncated = strings.CutSuffix(c.text, "[LINE TOO BIG]")
	c.at = min(c.at, len(c.text))
	e.Body = c.rest()
	// trace-cmd prints stacks as the events that they are.
	switch e.Name {
	case "user_stack":
		e.Kind = UserStack
	case "kernel_stack":
		e.Kind = KernelStack
	default:
		if !e.parseFields(c.rest()) {
			e.parseAddresses(c)
			e.parseArgs(c.rest())
		}
	}
	return true
}

// parseAddresses reads a probe's "(0x401126)" or "(0xSITE <- 0xFUNCTION)".
// perf and trace-cmd follow the event's print fmt, which has no 0x and is the
// other way round: "(FUNCTION <- SITE)".
func (e *Event) parseAddresses(c *cursor) {
	probe := *c
	if !probe.take('(') {
		return
	}
	kernel := strings.HasPrefix(probe.rest(), "0x")
	address, ok := probe.hex()
	returns := probe.takeString(" <- ")
	var site uint64
	if ok && returns {
		site, ok = probe.hex()
		if kernel {
			address, site = site, address
		}
	}
	if ok && probe.take(')') {
		e.Address, e.Return, e.ReturnSite = address, returns, site
		probe.spaces()
		*c = probe
	}
}

// parseArgs splits text at each " name=". Nothing is escaped, so the best sign
// that a quote closes its string is that a name or the end follows it.
func (e *Event) parseArgs(text string) {
	length := nameLength(text)
	if length == 0 {
		_, text, length = cutValue(text, 0)
	}
	for length > 0 {
		arg := Arg{Name: text[:length]}
		text = text[length+1:]
		var closer byte
		switch {
		case strings.HasPrefix(text, `"`):
			closer, arg.Quoted, text = '"', true, text[1:]
		case strings.HasPrefix(text, `{"`):
			closer = '}'
		}
		arg.Value, text, length = cutValue(text, closer)
		if length == 0 {
			// perf leaves a space for the columns that it was not asked for.
			if trimmed := strings.TrimRight(arg.Value, " "); !arg.Quoted || strings.HasSuffix(trimmed, `"`) {
				arg.Value = trimmed
			}
		}
		if arg.Quoted {
			var closed bool
			arg.Value, closed = strings.CutSuffix(arg.Value, `"`)
			e.Truncated = e.Truncated || !closed
		}
		e.Args = append(e.Args, arg)
	}
}

// cutValue splits text before the next "name=" that follows a space, itself
// after closer unless that is 0. The name's length is 0 if there is none.
func cutValue(text string, closer byte) (value, rest string, length int) {
	for i := range len(text) {
		if text[i] == ' ' && (closer == 0 || i > 0 && text[i-1] == closer) {
			if length := nameLength(text[i+1:]); length > 0 {
				return text[:i], text[i+1:], length
			}
		}
	}
	return text, "", 0
}

// nameLength returns the length of the name if text starts with "name=", or 0.
func nameLength(text string) int {
	for i := range len(text) {
		switch b := text[i]; {
		case (b|0x20)-'a' < 26, b == '_', i > 0 && isDigit(b):
		case b == '=':
			return i
		default:
			return 0
		}
	}
	return 0
}
