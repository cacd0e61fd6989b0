package counted

import (
	"testing"

	"github.com/uprobe/uprobe/events"
)

func TestAt(t *testing.T) {
	for args, want := range map[string]*Text{
		"s_len=2 s={0x68,0x69,0x21}": {"hi", 2},
		"s_len=9 s={0x68,0x69}":      {"hi", 9},
		"s_len=0 s={0x0}":            {"", 0},
		"s_len=-1 s={0x68}":          nil,
		"t_len=1 s={0x68}":           nil,
		"s_len=1 s={0x168}":          nil,
		"s_len=1 s={0x68,0x6":        nil,
		`s_len=1 s="{0x68}"`:         nil,
	} {
		got, ok := At(events.ParseLine("app-7 [000] 1.0: f: (0x10) "+args).Args, 1)
		if ok != (want != nil) || ok && got != *want {
			t.Errorf("%s: got %+v, %v", args, got, ok)
		}
	}
}
