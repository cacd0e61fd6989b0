package insn

import (
	"encoding/hex"
	"strings"
	"testing"
)

func TestFiveByteNopsAreRefused(t *testing.T) {
	for _, c := range []struct {
		machine, bytes, name string
		refused              bool
	}{
		{"amd64", "0f1f440000", "the usual nopl", true},
		{"amd64", "0f1f440008", "clang's nopl", true},
		{"amd64", "660f1f4000", "nopw", true},
		{"amd64", "6666666690", "nop with prefixes", true},
		{"amd64", "488d742600", "lea 0(%rsi,%riz),%rsi", true},
		{"amd64", "4d8d642400", "lea 0(%r12),%r12", true},
		{"amd64", "66664889f6", "mov %rsi,%rsi with prefixes", true},
		{"amd64", "e900000000", "jmp to the next instruction", true},
		{"amd64", "0f1f4000", "a 4-byte nop", false},
		{"amd64", "660f1f440000", "a 6-byte nop", false},
		{"amd64", "488d742400", "lea 0(%rsp),%rsi", false},
		{"amd64", "488d742608", "lea 8(%rsi,%riz),%rsi", false},
		{"amd64", "e901000000", "a real jmp", false},
		{"386", "0f1f440000", "nopl in 32-bit code", false},
	} {
		code, _ := hex.DecodeString(c.bytes)
		refusal := For(c.machine, Addressing{}).Inspect(code, 0).Refusal
		if strings.Contains(refusal, "5-byte nop") != c.refused {
			t.Errorf("%s: the refusal is %q", c.name, refusal)
		}
	}
}
