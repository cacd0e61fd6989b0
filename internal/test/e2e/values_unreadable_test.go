package e2e

import (
	"path/filepath"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var unreadable = testkit.C("testdata/values/unreadable.c", "-g", "-O2")

func TestLiveValuesThatCannotBeRead(t *testing.T) {
	testkit.NeedTracing(t)
	program := unreadable.Copy(t)
	recording := filepath.Join(testkit.TempDir(t), "recording")
	testkit.Uprobe(t, "record", program, "use", "-o", recording, "--", program).OK(t)
	const zeroed = `a={id=0, owner=NULL, next=0x0}, s="")`
	wantText(t, testkit.Uprobe(t, "report", recording).OK(t).Stdout,
		`label=1, a={id=1, owner="ann", `,
		`label=2, a=<unreadable memory 0x`,
		`label=3, `+zeroed,
		`label=4, a=<unreadable memory 0xdeadbeef000>, s=<unreadable memory 0xdeadbeef000>)`,
		`label=5, `+zeroed,
		`label=6, `+zeroed,
		`label=7, a={id=2, owner=<unreadable memory 0xdeadbeef000>, `,
		`label=8, a={id=0, owner=<unreadable memory>, next=<unreadable memory>}, s="xxxxxxxx")`,
		`label=9, a=NULL, s="yyyyyyyy"...)`,
	)

	// The kernel passes a zero that it could not read, and behind two pointers an earlier hit's bytes.
	rows, _ := runJSON(t, "count", program, "use", "--filter", "a->id == 0 || a->next->id == 1", "--route", "instance", "--", program)
	if got := countsOf(rows)["use"]; got != 5 {
		t.Errorf("%d calls pass the filter, want those labelled 1, 3, 5, 6 and 8", got)
	}
}
