package value

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"math/big"
	"path"
	"testing"

	"pgregory.net/rapid"
)

// record lays out one read for each number or string.
func record(reads ...any) *Slots {
	s := &Slots{Order: binary.LittleEndian}
	for _, read := range reads {
		s.At = append(s.At, len(s.Data))
		switch read := read.(type) {
		case int:
			s.Data = binary.LittleEndian.AppendUint64(s.Data, uint64(read))
		case uint64:
			s.Data = binary.LittleEndian.AppendUint64(s.Data, read)
		case string:
			s.Data = append(s.Data, read...)
		}
	}
	return s
}

func word(read int) Field { return Field{Read: read, Size: 8} }

var (
	int32Value = Value{Kind: Int, At: Field{Size: 8, Bits: 32, Signed: true}}
	cString    = Value{Kind: Pointer, At: word(0), Members: []Value{{Kind: String, At: Field{Read: 1, Size: 4}}}}
	counted    = Value{Kind: String, Data: new(word(0)), Length: new(word(1)), At: Field{Read: 2, Size: 2}, More: []Field{{Read: 3, Size: 2}}}
	method     = Value{Name: "m", Kind: Enum, At: word(2), Labels: []Label{{1, "GET"}}}
	option     = Value{Kind: Variant, At: word(0), Labels: []Label{{Number: 0}, {Number: 1}}, Members: []Value{{Name: "None", Kind: Struct}, {Name: "Some", Kind: Int, At: word(1)}}}
	goError    = Value{Kind: Interface, At: word(0), Members: []Value{{Kind: Enum, At: word(1), Labels: []Label{{9, "*fs.PathError"}}}}}
)

func TestRendering(t *testing.T) {
	slice := Value{Kind: Array, Data: new(word(0)), Length: new(word(1)), Members: []Value{{Kind: Int, At: word(2)}}}
	request := Value{Kind: Struct, Members: []Value{cString, method}}
	request.Members[0].Name = "path"
	bytesOf, _ := OfKernelType("", "x8[2]", 0)
	kernelString, _ := OfKernelType("", "string", 0)
	for _, c := range []struct {
		value              Value
		slots              *Slots
		text, json, status string
	}{
		{int32Value, record(uint64(0x1234ffffffff)), "-1", "-1", ""},
		{int32Value, record(), "<not in the record>", "null", ShortRecord},
		{Value{Kind: Int, At: Field{Size: 1, Shift: 2, Bits: 3, Signed: true}}, record(0b10100), "-3", "-3", ""},
		{Value{Kind: Int, At: Field{Add: 42}}, record(), "42", "42", ""},
		{Value{Kind: Hex, At: word(0)}, record(255), "0xff", `"0xff"`, ""},
		{Value{Kind: Char, At: Field{Size: 1}}, record("\x1b"), `'\x1b'`, `"\u001b"`, ""},
		{Value{Kind: Float, At: Field{Size: 4}}, record(uint64(math.Float32bits(0.1))), "0.1", "0.1", ""},
		{Value{Kind: Float, At: word(0)}, record(math.Float64bits(math.Inf(-1))), "-Inf", `"-Inf"`, ""},
		{Value{Kind: Missing, Reason: "optimised out"}, record(), "<optimised out>", "null", "optimised out"},
		{cString, record(0x5000, "a\xff\x00z"), `"a\xff"`, `"a\\xff"`, ""},
		{cString, record(0x5000, "abcd"), `"abc"...`, `"abc"`, Truncated},
		{cString, record(0, "old\x00"), "NULL", "null", NullPointer},
		{cString, record(1, "old\x00"), "<invalid pointer 0x1>", "null", InvalidPointer},
		{Value{Kind: Int, At: word(1), Through: []Field{word(0)}}, record(0, 7), "<null pointer>", "null", NullPointer},
		{Value{Kind: Int, At: word(1), Through: []Field{{Size: 8, Bits: 32}}}, record(uint64(1<<32|0x5000), 7), "<" + NarrowPointer + ">", "null", NarrowPointer},
		{counted, record(0x5000, 3, "a\x00", "cd"), `"a\x00c"`, `"a\u0000c"`, ""},
		{counted, record(0x5000, 5, "ab", "cd"), `"abcd"...`, `"abcd"`, Truncated},
		{counted, record(0, 0, "ab", "cd"), `""`, `""`, ""},
		{counted, record(0, 1, "ab", "cd"), "<null pointer>", "null", NullPointer},
		{counted, record(0x5000, -1, "ab", "cd"), "<invalid length>", "null", InvalidLength},
		{slice, record(0x5000, 2, 7), "[7, ...]", "[7]", Truncated},
		{slice, record(0, 0, 7), "[]", "[]", ""},
		{request, record(0, "old\x00", 1), "{path=NULL, m=GET}", `{"path":null,"m":"GET"}`, NullPointer},
		{Value{Kind: Int, At: Field{Read: 1, Size: 4}, Origin: new(word(0))}, record(0x5ffc, 0x44), "<" + PageEnd + ">", "null", PageEnd},
		{Value{Kind: Int, At: Field{Read: 1, Size: 4}, Origin: new(word(0))}, record(0x5ff8, 0x44), "68", "68", ""},
		{Value{Kind: String, At: Field{Read: 1, Size: 8}, Origin: new(word(0))}, record(0x5ffc, 0x61), "<" + PageEnd + ">", "null", PageEnd},
		{Value{Kind: String, At: Field{Read: 1, Size: 8}, Origin: new(word(0))}, record(0x5ffc, 0x6261), `"ab"`, `"ab"`, ""},
		{method, record(0, 0, 5), "5", "5", ""},
		{option, record(0, 5), "None", `"None"`, ""},
		{option, record(1, 5), "Some(5)", `{"Some":5}`, ""},
		{option, record(2, 5), "<invalid variant>", "null", InvalidVariant},
		{goError, record(0, 9), "nil", "null", ""},
		{goError, record(0x5000, 9), "*fs.PathError", `"*fs.PathError"`, ""},
		{bytesOf, record("hi"), "[0x68, 0x69]", `["0x68","0x69"]`, ""},
		{kernelString, record(3<<16|8, "hi\x00"), `"hi"`, `"hi"`, ""},
		{kernelString, record(8), "<unreadable memory>", "null", Fault},
	} {
		stored, err := json.Marshal(c.value)
		var v Value
		if err != nil || json.Unmarshal(stored, &v) != nil || v.Validate(4) != nil {
			t.Fatalf("%s does not survive a recording", stored)
		}
		if text, js, status := string(v.AppendText(nil, c.slots)), string(v.AppendJSON(nil, c.slots)), v.Status(c.slots); text != c.text || js != c.json || status != c.status {
			t.Errorf("%s gave %s, %s, %q; want %s, %s, %q", stored, text, js, status, c.text, c.json, c.status)
		}
		buf := make([]byte, 0, 256)
		if n := testing.AllocsPerRun(5, func() { v.AppendJSON(v.AppendText(buf, c.slots), c.slots); v.Status(c.slots) }); n != 0 {
			t.Errorf("%s allocates %v times", stored, n)
		}
	}
}

func TestWideIntegersAgreeWithBig(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		high, low := rapid.Int64().Draw(t, "high"), rapid.Uint64().Draw(t, "low")
		want := new(big.Int).Lsh(big.NewInt(high), 64)
		want.Add(want, new(big.Int).SetUint64(low))
		v, s := Value{Kind: Int, At: word(0), More: []Field{{Read: 1, Size: 8, Signed: true}}}, record(low, uint64(high))
		if got := string(v.AppendText(nil, s)); got != want.String() {
			t.Fatalf("got %s, want %s", got, want)
		}
		bound := rapid.Int64().Draw(t, "bound")
		less := Filter{Op: Less, Left: &v, Right: &Value{Kind: Int, At: Field{Add: uint64(bound), Signed: true}}}
		if got, _ := less.Match(s); got != (want.Cmp(big.NewInt(bound)) < 0) {
			t.Fatalf("%s < %d gave %v", want, bound, got)
		}
	})
}

func TestFilterOnWhatWasNotRead(t *testing.T) {
	is := func(op Op, text string) Filter { return Filter{Op: op, Left: &cString, Text: []byte(text)} }
	for _, c := range []struct {
		filter Filter
		slots  *Slots
		want   truth
	}{
		{is(Equal, "ab"), record(0x5000, "ab\x00x"), yes},
		{is(Equal, "ab"), record(0, "ab\x00x"), unknown},
		{is(Equal, "abc"), record(0x5000, "abcd"), no},
		{is(Equal, "abcde"), record(0x5000, "abcd"), unknown},
		{is(Glob, "ab*"), record(0x5000, "abcd"), yes},
		{is(Glob, "*c"), record(0x5000, "abcd"), unknown},
		{is(Glob, "x*"), record(0x5000, "abcd"), no},
		{Filter{Op: Not, Terms: []Filter{is(Equal, "ab")}}, record(0, "ab\x00x"), unknown},
		{Filter{Op: Or, Terms: []Filter{is(Glob, "*c"), is(Glob, "a*")}}, record(0x5000, "abcd"), yes},
	} {
		matches, decided := c.filter.Match(c.slots)
		if got := c.filter.evaluate(c.slots, nil); got != c.want || matches != (c.want == yes) || decided != (c.want != unknown) {
			t.Errorf("%s %q on %q gave %d, want %d", c.filter.Op, c.filter.Text, c.slots.Data, got, c.want)
		}
	}
}

func TestGlobAgreesWithPathMatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`(a|b|\*|\?|\[a-b\]|\\\*){0,6}`).Draw(t, "pattern")
		name := rapid.StringMatching(`[abc*]{0,6}`).Draw(t, "name")
		want, _ := path.Match(pattern, name)
		if got := glob([]byte(pattern), []byte(name), false); got != truthOf(want) {
			t.Fatalf("got %d, want %v", got, want)
		}
		for i := range len(name) {
			if got := glob([]byte(pattern), []byte(name[:i]), true); got == -truthOf(want) {
				t.Fatalf("%q alone gave %d", name[:i], got)
			}
		}
	})
}

func FuzzRecordedValue(f *testing.F) {
	for _, v := range []Value{int32Value, cString, counted, option, goError} {
		stored, _ := json.Marshal(v)
		f.Add(stored, record(0x5000, 1, 2, 3).Data)
	}
	f.Fuzz(func(t *testing.T, stored, data []byte) {
		var v Value
		if json.Unmarshal(stored, &v) != nil || v.Validate(4) != nil {
			return
		}
		s := &Slots{Data: data, At: []int{0, 8, 16, 24}, Order: binary.BigEndian}
		v.AppendText(nil, s)
		v.Status(s)
		(&Filter{Op: Less, Left: &v, Right: &v}).Match(s)
		if out := v.AppendJSON(nil, s); !json.Valid(out) {
			t.Fatalf("not JSON: %s", out)
		}
	})
}
