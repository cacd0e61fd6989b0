package tracefs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The kernel's limits on a definition. Some kernels drop what exceeds them without a word.
const (
	maxArgs    = 128
	maxArgName = 32
	maxArgText = 63
	maxLine    = 4094
)

var reservedArgNames = []string{
	"common_type", "common_flags", "common_preempt_count", "common_pid", "common_tgid",
	"__probe_ip", "__probe_ret_ip", "__probe_func",
}

// Probe is one line of uprobe_events.
type Probe struct {
	// Event may lack its group, or its name too; the kernel then chooses.
	Event Event
	// Return makes it a kernel return probe, which replaces the function's return address.
	Return bool
	Path   string
	// Offset is a position in the file, not an address.
	Offset uint64
	// RefCounter is the file offset of a USDT semaphore, or 0.
	RefCounter uint64
	Args       []Arg
}

// Arg is a fetch argument, NAME=FETCH:TYPE. Name and Type may be empty.
type Arg struct {
	Name, Fetch, Type string
}

// String returns the argument as it stands in a definition.
func (a Arg) String() string {
	if a.Name == "" {
		return a.body()
	}
	return a.Name + "=" + a.body()
}

func (a Arg) body() string {
	if a.Type == "" {
		return a.Fetch
	}
	return a.Fetch + ":" + a.Type
}

// String returns the definition, which [ParseProbe] reads back.
func (p Probe) String() string {
	var line strings.Builder
	if p.Return {
		line.WriteByte('r')
	} else {
		line.WriteByte('p')
	}
	if p.Event != (Event{}) {
		line.WriteString(":" + p.Event.String())
	}
	fmt.Fprintf(&line, " %s:%#x", p.Path, p.Offset)
	if p.RefCounter != 0 {
		fmt.Fprintf(&line, "(%#x)", p.RefCounter)
	}
	for _, arg := range p.Args {
		line.WriteString(" " + arg.String())
	}
	return line.String()
}

// ParseProbe reads and validates one definition:
//
//	p|r[:[GROUP/][EVENT]] PATH:OFFSET[%return][(REFCTR)] [[NAME=]FETCH[:TYPE]]...
func ParseProbe(line string) (Probe, error) {
	if strings.Contains(strings.TrimRight(line, "\r\n"), "\n") {
		return Probe{}, errors.New("a definition is one line")
	}
	line, _, _ = strings.Cut(line, "#")
	p, err := parseDefinition(line)
	if err != nil {
		return Probe{}, err
	}
	return p, p.Validate()
}

// ParseRemoval reads -:[GROUP/]EVENT or -:GROUP/.
func ParseRemoval(line string) (Event, error) {
	name, ok := strings.CutPrefix(strings.TrimSpace(line), "-:")
	if !ok || name == "" || name == "/" || name == "." {
		return Event{}, errors.New("a removal is -:GROUP/EVENT")
	}
	return ParseEvent(name)
}

// parseDefinition applies no limits, because whatever the kernel lists must be readable.
func parseDefinition(line string) (Probe, error) {
	words := strings.FieldsFunc(line, isBlank)
	if len(words) < 2 {
		return Probe{}, errors.New("a definition needs a kind and a place, as in p:NAME /path/to/file:0xOFFSET")
	}
	kind, name, _ := strings.Cut(words[0], ":")
	if kind != "p" && kind != "r" {
		return Probe{}, fmt.Errorf("a definition starts with p or r, not %q", kind)
	}
	p := Probe{Event: splitEvent(name), Return: kind == "r"}
	if err := p.parsePlace(words[1]); err != nil {
		return Probe{}, err
	}
	for _, word := range words[2:] {
		var arg Arg
		if name, body, ok := strings.Cut(word, "="); ok {
			arg.Name, word = name, body
		}
		arg.Fetch, arg.Type, _ = strings.Cut(word, ":")
		p.Args = append(p.Args, arg)
	}
	return p, nil
}

func (p *Probe) parsePlace(word string) (err error) {
	colon := strings.LastIndexByte(word, ':')
	if colon < 0 {
		return fmt.Errorf("%q is not PATH:OFFSET", word)
	}
	p.Path = word[:colon]
	offset, counter, hasCounter := strings.Cut(word[colon+1:], "(")
	if hasCounter {
		number, closed := strings.CutSuffix(counter, ")")
		if p.RefCounter, err = parseNumber(number); err != nil || !closed {
			return fmt.Errorf("%q is not a reference counter's offset in parentheses", "("+counter)
		}
	}
	offset, isReturn := strings.CutSuffix(offset, "%return")
	p.Return = p.Return || isReturn
	if p.Offset, err = parseNumber(offset); err != nil {
		return fmt.Errorf("%q is not a file offset; the kernel knows no symbols", offset)
	}
	return nil
}

// parseNumber reads what the kernel's kstrtoul does: decimal, 0x hexadecimal or 0 octal.
func parseNumber(s string) (uint64, error) {
	lower := strings.ToLower(s)
	if strings.Contains(s, "_") || strings.HasPrefix(lower, "0b") || strings.HasPrefix(lower, "0o") {
		return 0, strconv.ErrSyntax
	}
	return strconv.ParseUint(s, 0, 64)
}

// Validate checks names and sizes. Whether a register or type exists is for the kernel to say.
func (p Probe) Validate() error {
	if err := p.Event.validate(); err != nil {
		return err
	}
	switch {
	case !strings.Contains(p.Path, "/"):
		return fmt.Errorf("the path %q needs a slash; try ./%s", p.Path, p.Path)
	case !isOneWord(p.Path):
		return fmt.Errorf("the path %q holds a blank or #, which a definition cannot quote", p.Path)
	case len(p.Args) > maxArgs:
		return fmt.Errorf("%d arguments are more than the kernel's %d", len(p.Args), maxArgs)
	}
	for i, arg := range p.Args {
		if err := arg.validate(); err != nil {
			return err
		}
		if arg.Name != "" && slices.ContainsFunc(p.Args[:i], func(a Arg) bool { return a.Name == arg.Name }) {
			return fmt.Errorf("two arguments are named %s", arg.Name)
		}
	}
	if length := len(p.String()); length > maxLine {
		return fmt.Errorf("a definition of %d bytes is longer than the kernel's %d; fetch fewer values", length, maxLine)
	}
	return nil
}

func (a Arg) validate() error {
	switch {
	case a.Name != "" && !isIdentifier(a.Name, maxArgName):
		return badName("argument", a.Name, maxArgName)
	case slices.Contains(reservedArgNames, a.Name):
		return fmt.Errorf("the kernel reserves the argument name %s", a.Name)
	case a.Fetch == "" || !isOneWord(a.body()) || strings.Contains(a.Fetch, ":") ||
		a.Name == "" && strings.Contains(a.body(), "="):
		return fmt.Errorf("%q is not a fetch argument, [NAME=]FETCH[:TYPE]", a)
	case len(a.body()) > maxArgText:
		return fmt.Errorf("%q is longer than the kernel's %d bytes for an argument", a.body(), maxArgText)
	}
	return nil
}

func isBlank(r rune) bool { return r == ' ' || '\t' <= r && r <= '\r' }

// isOneWord reports whether the kernel would read all of s as one word.
// Its isspace is Latin-1's, so the byte 0xa0 inside a UTF-8 character (à) splits a word too.
func isOneWord(s string) bool {
	return !slices.ContainsFunc([]byte(s), func(c byte) bool {
		return isBlank(rune(c)) || c == '#' || c == 0 || c == 0xa0
	})
}
