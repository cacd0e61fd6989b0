package tail

import (
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/tracefs"
)

func TestWhichValuesAreReal(t *testing.T) {
	const (
		null, fault, either = value.NullPointer, value.Fault, value.ZeroOrFault
		pair                = "p=%di:x64 a=+0(%di):s32 b=+8(%di):u64"
		chain               = "p=%di:x64 q=+8(%di):x64 n=+4(+8(%di)):s32 s=+0(+8(%di)):string"
	)
	for name, c := range map[string]struct {
		definition, printed string
		want                []string
	}{
		"registers":                      {"a=%di:s32 b=$retval", "a=0 b=0x0", nil},
		"the stack and globals":          {"a=+8(%sp):s32 b=+64(%ip):u8 c=-20(%bp):s32 d=$stack1 e=@+16", "a=0 b=0 c=0 d=0x0 e=0x0", nil},
		"a pointer in %bp":               {"p=%bp:x64 a=+0(%bp):s32", "p=0x7000 a=0", []string{"", either}},
		"null":                           {pair, "p=0x0 a=0 b=0", []string{"", null, null}},
		"a neighbour was read":           {pair, "p=0x7000 a=0 b=5", nil},
		"a neighbour in another page":    {pair, "p=0x7ff8 a=5 b=0", []string{"", "", either}},
		"nothing settles it":             {pair, "p=0x7000 a=0 b=0", []string{"", either, either}},
		"an index into a global":         {"i=%di:x64 a=+0x601040(%di):s32", "i=0x0 a=3", nil},
		"an array":                       {"p=%di:x64 a=+0(%di):x8[2]", "p=0x7000 a={0x0,0x0}", []string{"", either}},
		"a bit field":                    {"p=%di:x64 a=+2(%di):b4@1/8", "p=0x0 a=0", []string{"", null}},
		"an absolute address":            {"a=@0x5000:u32", "a=0", []string{either}},
		"a whole chain":                  {chain, `p=0x7000 q=0x9000 n=0 s=""`, nil},
		"leftovers behind null":          {chain, `p=0x0 q=0x0 n=77 s="old"`, []string{"", null, null, null}},
		"leftovers behind a wild one":    {chain, `p=0x7000 q=0x0 n=77 s=""`, []string{"", either, fault, fault}},
		"an unrecorded pointer":          {"n=+4(+8(%di)):s32", "n=77", []string{unverified}},
		"a pointer on the stack":         {"s=+0(+8(%sp)):string", `s=""`, nil},
		"strings report their own":       {"s=+0(%di):string t=+0(%si):string", `s=(fault) t=""`, nil},
		"a string took the others' room": {"s=+0(%di):string t=+0(%si):string", `s="aa" t=(fault)`, []string{overlong, ""}},
		"a later string had room":        {"s=+0(%di):string t=+0(%si):string u=$comm:string", `s="a" t=(fault) u="x"`, nil},
		"a null string has no room":      {"s=+0(%di):string p=%si:x64 t=+0(%si):string", `s="a" p=0x0 t=(fault)`, nil},
		"beyond the stack":               {"a=$stack99999 b=+80000(%sp):s32 c=$stack99", "a=0x0 b=0 c=0x5", []string{either, either, ""}},
		"a line that was cut short":      {"a=+0(%di):s32 p=%di:x64", "a=0", []string{either}},
		"a string that imitates more":    {"s=+0(%di):string", `s="a" t="b"`, nil},
	} {
		probe, err := tracefs.ParseProbe("p:e /f:1 " + c.definition)
		if err != nil {
			t.Fatal(err)
		}
		lines := events.NewScanner(strings.NewReader("a-1 [000] 1.000000: e: (0x1001) " + c.printed + "\n"))
		if !lines.Scan() {
			t.Fatal(lines.Err())
		}
		reads := readsOf(probe.Args, &arch.Arch{SP: "%sp", IP: "%ip", FramePointer: "%bp"})
		if got := statuses(reads, lines.Event().Args); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
