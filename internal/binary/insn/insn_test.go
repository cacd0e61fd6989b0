package insn

import (
	"encoding/hex"
	"math/rand/v2"
	"testing"

	"golang.org/x/arch/x86/x86asm"
)

// The lengths are objdump's.
func TestLengthsThatX86asmLacks(t *testing.T) {
	decoder := For("amd64", Addressing{})
	for text, name := range map[string]string{
		"f30f1efa":               "endbr64",
		"c5f877":                 "vzeroupper",
		"c4e2f1f7c7":             "shlx",
		"62f17c481044240a":       "vmovups 0x280(%rsp),%zmm0",
		"62f37d481f0d0000000004": "vpcmpneqd 0(%rip),%zmm0,%k1",
		"62f57c0858c1":           "vaddph",
		"8fe878c2c801":           "vprotd",
		"8fea7810c001020304":     "bextr $imm32",
		"0f0fc1b4":               "pfmul",
		"f3480f1ec8":             "rdsspq",
		"48a10102030405060708":   "movabs",
		"666648e800000000":       "a padded call",
	} {
		code, _ := hex.DecodeString(text)
		if insts := decoder.Sweep(nil, append(code, 0xc3), 0); len(insts) != 2 || int(insts[0].Size) != len(code) || insts[1].Flow != Return {
			t.Errorf("%s: got %+v", name, insts)
		}
		if insts := decoder.Sweep(nil, code[:len(code)-1], 0); len(insts) != 0 {
			t.Errorf("%s cut short: got %+v", name, insts)
		}
	}
}

func TestUnknownInstructionsStopTheSweep(t *testing.T) {
	for text, name := range map[string]string{
		"d5109090": "a REX2 prefix", "62f47c0801c0": "an APX promotion", "66e90000": "a 16-bit jump", "06": "push es", "ffff": "group 5's gap",
	} {
		code, _ := hex.DecodeString("90" + text + "90909090")
		if insts := For("amd64", Addressing{}).Sweep(nil, code, 0); len(insts) != 1 {
			t.Errorf("%s: got %+v", name, insts)
		}
	}
}

func TestLengthsAgreeWithX86asm(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for mode, machine := range map[int]string{32: "386", 64: "amd64"} {
		decoder, compared := For(machine, Addressing{}).(*x86), 0
		code := make([]byte, 2*MaxSize)
		for round := range 200_000 {
			for i := range code {
				code[i] = byte(random.Uint32())
			}
			if round%2 == 0 {
				code[round/2%2] = 0x0f
			}
			var e encoding
			if !decoder.split(&e, code) || e.escape != 0 {
				continue
			}
			inst, err := x86asm.Decode(code, mode)
			// x86asm gives ud0 and ud1 no operand, which matters to nothing, as they never complete.
			if err != nil || inst.Op == 0 || e.flow() == Trap {
				continue
			}
			if compared++; inst.Len != int(e.size) {
				t.Fatalf("%s: % x has length %d, but x86asm says %d (%v)", machine, code[:MaxSize], e.size, inst.Len, inst)
			}
		}
		if compared < 100_000 {
			t.Errorf("%s: only %d were compared", machine, compared)
		}
	}
}

func FuzzDecoders(f *testing.F) {
	f.Add([]byte("\xf3\x0f\x1e\xfa\x55\xc5\xf8\x77\xc3"))
	f.Add([]byte("\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x66\x62\xf3\x7d\x48\x1f\x84"))
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, machine := range []string{"amd64", "386", "arm64"} {
			decoder := For(machine, Addressing{Fixed: true, GOT: 0x4000})
			insts := decoder.Sweep(nil, code, 0)
			decoder.References(nil, code, insts)
			for _, inst := range insts {
				if inst.Size == 0 || inst.End() > uint64(len(code)) {
					t.Fatalf("%s: %+v", machine, inst)
				}
				rest := code[inst.Address:]
				if d := decoder.Inspect(rest, 0); d.Emulated && d.Refusal != "" || decoder.Text(rest, 0) == "" {
					t.Fatalf("%s: % x gives %+v", machine, rest[:inst.Size], d)
				}
			}
		}
	})
}

func BenchmarkSweep(b *testing.B) {
	var code []byte
	for range 1000 {
		code = append(code, "\x55\x48\x89\xe5\x48\x8b\x44\x24\x10\x74\x02\xe8\x00\x00\x00\x00\x0f\xb6\x07\xc3"...)
	}
	b.Run("here", func(b *testing.B) {
		b.SetBytes(int64(len(code)))
		var insts []Inst
		for b.Loop() {
			insts = For("amd64", Addressing{}).Sweep(insts[:0], code, 0)
		}
	})
	b.Run("x86asm", func(b *testing.B) {
		b.SetBytes(int64(len(code)))
		for b.Loop() {
			for rest := code; len(rest) > 0; {
				inst, _ := x86asm.Decode(rest, 64)
				rest = rest[inst.Len:]
			}
		}
	})
}
