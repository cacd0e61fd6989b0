package value

import (
	"encoding/binary"
	"testing"
)

func slotsOfWords(words ...uint64) *Slots {
	s := &Slots{Order: binary.LittleEndian}
	for _, word := range words {
		s.At = append(s.At, len(s.Data))
		s.Data = binary.LittleEndian.AppendUint64(s.Data, word)
	}
	return s
}

func TestCountBetweenTwoAddresses(t *testing.T) {
	const start = 0x10000
	count := Field{Read: 1, Size: 8, Stride: 12}
	length := Value{Kind: Int, At: count}
	second := Value{Kind: Int, At: Field{Add: 7}, Through: []Field{{Size: 8}}, Within: []Bound{{Length: count, Index: 1}}}
	for _, c := range []struct {
		start, end     uint64
		length, second string
	}{
		{start, start + 24, "2", "7"},
		{start, start + 12, "1", "<index out of range>"},
		{0, 0, "0", "<index out of range>"},
		{start, start + 25, "<invalid length>", "<invalid length>"},
		{start, start - 12, "<invalid length>", "<invalid length>"},
	} {
		s := slotsOfWords(c.start, c.end)
		gotLength, gotSecond := string(length.AppendText(nil, s)), string(second.AppendText(nil, s))
		if gotLength != c.length || gotSecond != c.second {
			t.Errorf("from %#x to %#x: got %s and %s, want %s and %s", c.start, c.end, gotLength, gotSecond, c.length, c.second)
		}
		if _, known := length.Number(s); known != (c.length[0] != '<') {
			t.Errorf("from %#x to %#x: the length counts as known: %v", c.start, c.end, known)
		}
	}
}

func TestVtableIsKnownWhereverItIsLoaded(t *testing.T) {
	const vtable, method, bias = 0x585b0, 0x16e20, 0x55f95e75c000
	v := Value{
		Kind: RustType, At: Field{Size: 8}, More: []Field{{Read: 1, Size: 8}},
		Types: &TypeNames{ByHash: map[uint32]string{VtableKey(vtable, method): "app::Square"}},
	}
	for want, words := range map[string][][2]uint64{
		"app::Square":             {{vtable, method}, {vtable + bias, method + bias}},
		"<" + UnknownVtable + ">": {{vtable + 32, method + 32}, {vtable, method + 16}, {vtable, 0}},
	} {
		for _, read := range words {
			if got := string(v.AppendText(nil, slotsOfWords(read[:]...))); got != want {
				t.Errorf("%#x: got %s, want %s", read, got, want)
			}
		}
	}
}

func TestDamagedLibraryValuesAreRefused(t *testing.T) {
	for name, v := range map[string]Value{
		"a view of nothing":      {Kind: Library},
		"a vtable with no names": {Kind: RustType, More: make([]Field, 1)},
		"a count from no read":   {Kind: Int, At: Field{Size: 8, Stride: 4, StartRead: 1}},
		"forms of two kinds":     {Kind: Pointer, Members: []Value{{Kind: Int}}, Otherwise: &Value{Kind: Int}},
		"a damaged second form":  {Kind: Int, Otherwise: &Value{Kind: Int, At: Field{Read: 1, Size: 8}}},
	} {
		if v.Validate(1) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
