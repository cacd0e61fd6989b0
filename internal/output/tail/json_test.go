package tail

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/attach/lasting"
)

func TestEachKindOfProbeHasItsOwnType(t *testing.T) {
	const (
		envelope = `"time_ns":1500000000,"cpu":2,"pid":null,"tid":7,"comm":"app","event":"e",`
		site     = `"path":"/app","func":"f","address":"0x1001",`
	)
	for name, c := range map[string]struct {
		probe              *lasting.ListedProbe
		values, text, json string
	}{
		"an entry": {
			&lasting.ListedProbe{Path: "/app", Func: "f"}, " n={1,2}",
			"(f) n={1,2}",
			`{"type":"hit",` + envelope + site + `"args":{"n":[1,2]}}`,
		},
		"an exit": {
			&lasting.ListedProbe{Path: "/app", Func: "f", Return: true}, " ret=3",
			"(<- f) ret=3",
			`{"type":"return",` + envelope + site + `"args":{"ret":3},"ret":3}`,
		},
		"a tail jump": {
			&lasting.ListedProbe{Path: "/app", Func: "f", Return: true, TailJump: true}, "",
			"(f)  untimed (tail call)",
			`{"type":"jump",` + envelope + site + `"args":{},"tail_call":true,"untimed":true}`,
		},
		"an unknown probe": {
			nil, " s=(fault)",
			"(0x1001) s=(fault)",
			`{"type":"hit",` + envelope + `"path":"","func":"","address":"0x1001",` +
				`"args":{"s":null},"arg_status":{"s":"fault"}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			lines := events.NewScanner(strings.NewReader("app-7 [002] 1.500000: e: (0x1001)" + c.values + "\n"))
			if !lines.Scan() {
				t.Fatal(lines.Err())
			}
			l := line{event: lines.Event(), probe: c.probe}
			if got := string(appendText(nil, l)); !strings.HasSuffix(got, ": e: "+c.text) {
				t.Errorf("the text is %q, want it to end in %q", got, c.text)
			}
			if got := string(appendJSON(nil, l)); got != c.json {
				t.Errorf("got  %s\nwant %s", got, c.json)
			}
		})
	}
}

func TestAStringWithALengthIsTextInJSON(t *testing.T) {
	for values, want := range map[string]string{
		"s_len=2 s={0x68,0x69,0x7a}": `"s":"hi"}}`,
		"s_len=0 s={0x0,0x0,0x0}":    `"s":""}}`,
		"s_len=9 s={0x68,0x69,0x7a}": `"s":"hiz"},"arg_status":{"s":"truncated"}}`,
	} {
		event := events.ParseLine("app-7 [002] 1.500000: e: (0x1001) " + values)
		l := line{event: &event, reads: []read{{}, {bytes: true}}}
		if got := string(appendJSON(nil, l)); !strings.HasSuffix(got, want) {
			t.Errorf("%s gave %s", values, got)
		}
	}
}
