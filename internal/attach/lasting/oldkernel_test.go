package lasting

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/tracefs"
)

func TestOldKernelsGetNoConstants(t *testing.T) {
	args := []tracefs.Arg{{Name: funcArg, Fetch: `\"f"`}, {Name: "size", Fetch: `\5`}, {Name: "s", Fetch: "+0(%di)"}}
	probe := DraftProbe{Probe: tracefs.Probe{Args: args}, Func: "f"}
	draft := &Draft{Named: true, Probes: []DraftProbe{probe, probe}, Filter: `s == "size"`}
	split, notes, err := oneProbeEach([]*Draft{draft})
	if err != nil || len(split) != 2 || !split[0].Named || split[1].Named {
		t.Fatalf("got %+v, %v", split, err)
	}
	if kept := split[1].Probes[0].Args; len(kept) != 1 || kept[0].Name != "s" {
		t.Errorf("kept %+v", kept)
	}
	if len(notes) != 1 || !strings.HasPrefix(notes.Lines()[0], "size is not recorded") {
		t.Errorf("the notes are %q", notes.Lines())
	}
	draft.Filter = "size > 1"
	if _, _, err := oneProbeEach([]*Draft{draft}); err == nil || !strings.Contains(err.Error(), "cannot test size") {
		t.Error(err)
	}
}
