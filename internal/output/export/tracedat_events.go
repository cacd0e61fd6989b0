package export

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

type fieldKind uint8

const (
	signedField fieldKind = iota
	unsignedField
	hexField
	textField
)

// commonSize is that of the id, flags and thread that start every event.
const commonSize = 8

type datField struct {
	name string
	kind fieldKind
}

func (f datField) size() int {
	if f.kind == textField {
		return 4
	}
	return 8
}

// datEvent is a kind of event in a trace.dat.
type datEvent struct {
	id     int
	name   string
	fields []datField
	// size is that of the fixed part, and texts the number of strings that follow it.
	size, texts int
}

// eventSet makes kinds of event, each with a name of its own.
type eventSet struct {
	all     []*datEvent
	byShape map[string]*datEvent
	names   nameSet
}

// nameSet makes unique identifiers.
type nameSet map[string]int

func (taken nameSet) claim(wanted string) string {
	wanted = identifier(wanted)
	name := wanted
	for taken[name] > 0 {
		taken[wanted]++
		name = wanted + "_" + strconv.Itoa(taken[wanted])
	}
	taken[name] = 1
	return name
}

// identifier turns ns::f or main.(*T).M into ns_f or main_T_M, as trace-cmd's parser takes nothing else.
func identifier(name string) string {
	const maxLength = 64
	name = strings.Join(strings.FieldsFunc(name, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}), "_")
	if name == "" || name[0] <= '9' {
		name = "_" + name
	}
	return name[:min(len(name), maxLength)]
}

// get returns the owner's event of this name and these fields.
func (s *eventSet) get(owner int, name string, fields []datField) (*datEvent, error) {
	shape := fmt.Sprint(owner, name, fields)
	if e := s.byShape[shape]; e != nil {
		return e, nil
	}
	e := &datEvent{id: firstEventID + len(s.all), name: s.names.claim(name), size: commonSize}
	names := nameSet{"common_type": 1, "common_flags": 1, "common_preempt_count": 1, "common_pid": 1}
	for _, f := range fields {
		e.fields = append(e.fields, datField{names.claim(f.name), f.kind})
		e.size += f.size()
		if f.kind == textField {
			e.texts++
		}
	}
	switch {
	case e.id > math.MaxUint16:
		return nil, fmt.Errorf("tracedat holds at most %d kinds of event; export as chrome or csv", len(s.all))
	case e.size+e.texts*minTextRoom > maxPayload:
		return nil, fmt.Errorf("the %d values of %s do not fit an event of tracedat; export as chrome or csv",
			len(fields), e.name)
	}
	s.all = append(s.all, e)
	s.byShape[shape] = e
	return e, nil
}

const (
	firstEventID = 100
	// minTextRoom holds an ellipsis and a NUL.
	minTextRoom = 4

	commonFields = "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n" +
		"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n" +
		"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n" +
		"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
)

var fieldSpellings = [...]struct {
	declaration, verb, access string
	signed                    int
}{
	signedField:   {"s64", "%lld", "REC->%s", 1},
	unsignedField: {"u64", "%llu", "REC->%s", 0},
	hexField:      {"u64", "0x%llx", "REC->%s", 0},
	textField:     {"__data_loc char[]", "%s", "__get_str(%s)", 1},
}

// format returns the event's format file. Nothing traced goes into it but identifiers.
func (e *datEvent) format() string {
	var b, args strings.Builder
	var shown []string
	fmt.Fprintf(&b, "name: %s\nID: %d\nformat:\n%s", e.name, e.id, commonFields)
	offset := commonSize
	for _, f := range e.fields {
		spelling := fieldSpellings[f.kind]
		fmt.Fprintf(&b, "\tfield:%s %s;\toffset:%d;\tsize:%d;\tsigned:%d;\n",
			spelling.declaration, f.name, offset, f.size(), spelling.signed)
		fmt.Fprintf(&args, ", "+spelling.access, f.name)
		shown = append(shown, f.name+"="+spelling.verb)
		offset += f.size()
	}
	fmt.Fprintf(&b, "\nprint fmt: \"%s\"%s\n", strings.Join(shown, " "), args.String())
	return b.String()
}

// payload builds one event, a field at a time, in the order of its format.
type payload struct {
	data []byte
	// next is the offset of the next field, and texts the number of strings still to come.
	next, texts int
	cut         uint64
}

func (p *payload) start(e *datEvent, tid int) {
	p.data = le.AppendUint32(le.AppendUint32(p.data[:0], uint32(e.id)), uint32(tid))
	p.data = append(p.data, make([]byte, e.size-commonSize)...)
	p.next, p.texts = commonSize, e.texts
}

func (p *payload) number(n uint64) {
	le.PutUint64(p.data[p.next:], n)
	p.next += 8
}

// text takes p.data with a string appended.
func (p *payload) text(longer []byte) {
	start := len(p.data)
	p.texts--
	room := maxPayload - start - 1 - p.texts*minTextRoom
	if len(longer)-start > room {
		p.cut++
		longer = longer[:start+len(shorten(longer[start:], room))]
	}
	p.data = append(longer, 0)
	le.PutUint32(p.data[p.next:], uint32((len(p.data)-start)<<16|start))
	p.next += 4
}

// words returns the event, padded to a multiple of four bytes.
func (p *payload) words() []byte {
	p.data = append(p.data, make([]byte, -len(p.data)&3)...)
	return p.data
}
