package value

import "testing"

func TestZerosAreToldFromFaults(t *testing.T) {
	const (
		mark, pageEnd, inside = 0x7ffd0000, 0x51000, 0x50100
		passed, faulted       = 0, mark
	)
	// The reads are a pointer, two words behind it, the mark, the canary and a witness of the first word.
	memory := &Memory{Mark: 3, Canary: 4, PointerSize: 8, Sources: []Origin{
		{}, {Size: 8}, {Offset: 8, Size: 8}, {}, {}, {Size: 8, Witness: true},
	}}
	if err := memory.Validate(6); err != nil {
		t.Fatal(err)
	}
	behindPointer := func(target Value) Value { return Value{Kind: Pointer, At: word(0), Members: []Value{target}} }
	pair := behindPointer(Value{Kind: Struct, Members: []Value{{Name: "a", Kind: Int, At: word(1)}, {Name: "b", Kind: Int, At: word(2)}}})
	text := behindPointer(Value{Kind: String, At: word(1), More: []Field{word(2)}})
	next := Value{Kind: Pointer, Through: []Field{word(0)}, At: word(1), Members: []Value{{Kind: Struct}}}
	for name, c := range map[string]struct {
		value        Value
		slots        *Slots
		text, status string
	}{
		"zeroed":              {pair, record(inside, 0, 0, mark, mark, passed), "{a=0, b=0}", ""},
		"dangling":            {pair, record(inside, 0, 0, mark, mark, faulted), "<unreadable memory 0x50100>", Fault},
		"not primed":          {pair, record(inside, 0, 0, mark, 1, passed), "{a=<zero or unreadable>, b=<zero or unreadable>}", ZeroOrFault},
		"proved by the rest":  {pair, record(inside, 0, 7, mark, 1, passed), "{a=0, b=7}", ""},
		"points to the mark":  {pair, record(inside, 0x9000, 0, mark, mark, mark), "{a=36864, b=0}", ""},
		"over a page's end":   {pair, record(pageEnd-8, 7, 0, mark, mark, passed), "{a=7, b=<zero or unreadable>}", ZeroOrFault},
		"witness on an edge":  {text, record(pageEnd-1, 0, 0, mark, mark, faulted), "<zero or unreadable>", ZeroOrFault},
		"empty text":          {text, record(inside, 0, 0, mark, mark, passed), `""`, ""},
		"text without an end": {text, record(pageEnd-8, "abcdefgh", 0, mark, mark, passed), `"abcdefgh"...`, Truncated},
		"text that just fits": {text, record(pageEnd-8, "abcdefg\x00", 0, mark, mark, passed), `"abcdefg"`, ""},
		"null member":         {next, record(inside, 0, 0, mark, mark, passed), "NULL", NullPointer},
		"unread member":       {next, record(inside, 0, 0, mark, mark, faulted), "<unreadable memory>", Fault},
	} {
		c.slots.Memory = memory
		if got := string(c.value.AppendText(nil, c.slots)); got != c.text {
			t.Errorf("%s: shown as %s, want %s", name, got, c.text)
		}
		if testing.AllocsPerRun(1, func() { c.value.Status(c.slots) }) > 0 {
			t.Errorf("%s: reading allocates", name)
		}
		if got := c.value.Status(c.slots); got != c.status {
			t.Errorf("%s: the status is %q, want %q", name, got, c.status)
		}
	}
}

func TestDamagedMemoryIsRefused(t *testing.T) {
	for name, sources := range map[string][]Origin{
		"too few":       {{}},
		"no such read":  {{}, {Pointer: 2, Size: 8}},
		"a cycle":       {{Pointer: 1, Size: 8}, {Size: 8}},
		"negative size": {{}, {Size: -8}},
	} {
		if (&Memory{Sources: sources, PointerSize: 8}).Validate(2) == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestUntypedTestsAreUndecidedWhereTheTypeMatters(t *testing.T) {
	for _, c := range []struct {
		word             uint64
		op               Op
		matches, decided bool
	}{
		{6, Greater, true, true},
		{0x7f0000000000, Greater, true, true},
		{0xffffffff, Greater, false, false},
		{1<<64 - 1, Greater, false, false},
		{5, Equal, true, true},
		{0xffffffff, NotEqual, true, true},
		{0xdead00000005, NotEqual, false, false},
	} {
		f := Filter{Op: c.op, Untyped: true, Left: &Value{Kind: Hex, At: word(0)}, Right: &Value{Kind: Int, At: Field{Add: 5}}}
		if matches, decided := f.Match(record(c.word)); matches != c.matches || decided != c.decided {
			t.Errorf("%#x %s 5: matches %v, decided %v", c.word, c.op, matches, decided)
		}
	}
}
