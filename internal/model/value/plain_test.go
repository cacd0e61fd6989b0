package value

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestPrinterShowsWhatItsValueDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const textStart = 16
		content := rapid.SampledFrom([]string{"", "\x00", "abc", "abc\x00", "hello, world\x00", "a\x00b\x00", "a\"\x00", "é\x00"}).Draw(t, "text")
		location := uint64(len(content)<<16 | textStart)
		number := rapid.SampledFrom([]uint64{location, location + 1<<16, 0, 200, 1 << 63, math.MaxUint64}).Draw(t, "number")
		pointer := rapid.SampledFrom([]uint64{0x10000, 0, 8, 1<<32 | 0x10000, math.MaxUint64}).Draw(t, "pointer")
		slots := record(number, pointer, content)
		at := Field{Size: rapid.SampledFrom([]int{4, 8, 1}).Draw(t, "size"), Signed: rapid.Bool().Draw(t, "signed")}
		behindPointer := rapid.Bool().Draw(t, "behind a pointer")
		for _, kind := range []Kind{Int, KernelString} {
			for _, v := range []Value{
				{At: at}, {At: at, Through: []Field{word(1)}}, {At: at, Through: []Field{word(1)}, ZeroIfNull: true},
				{At: at, Raw: true}, {At: at, More: []Field{word(1)}}, {At: at, Within: []Bound{{Length: word(1), Index: 8}}},
				{At: word(5)}, {At: Field{Size: 8, Bits: 3, Signed: at.Signed}}, {At: Field{Size: 1, Bits: 16}}, {At: Field{}},
				{At: Field{Size: 8, Shift: 4}}, {At: Field{Size: 8, Add: 1}}, {At: Field{Size: 4, Offset: 4}},
				{At: at, Through: []Field{{Read: 1, Size: 4}}}, {At: at, Through: []Field{{Read: 1, Size: 8, Bits: 32}}},
			} {
				v.Kind = kind
				if behindPointer {
					v = Value{Kind: Pointer, At: word(1), Members: []Value{v}}
				}
				printer := v.Printer()
				if got, want := printer.AppendText(nil, slots), v.AppendText(nil, slots); string(got) != string(want) {
					t.Fatalf("%+v: got %s, want %s", v, got, want)
				}
				if got, want := printer.AppendJSON(nil, slots), v.AppendJSON(nil, slots); string(got) != string(want) {
					t.Fatalf("%+v: got %s, want %s", v, got, want)
				}
			}
		}
	})
}
