package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var pointersProgram = testkit.C("testdata/lasting/pointers.c", "-O2", "-g")

func TestLiveTailShowsNoUnreadableValue(t *testing.T) {
	w, program := newWorkspace(t), pointersProgram.Copy(t)
	w.do("add", program, "look", "--arg", "label", "--arg", "item", "--arg", "next=item->next->id").OK(t)
	runProgram(t, program)
	lines := strings.Split(w.do("tail", "--snapshot").OK(t).Stdout, "\n")
	if len(lines) < 5 {
		t.Fatal(lines)
	}
	wantText(t, lines[0], "item_id=1 ", "item_count=0 ", `item_name="" `, " next=77")
	wantText(t, lines[1], "item_id=<null pointer>", " next=<null pointer>")
	wantText(t, lines[3], "item_id=<zero or unreadable>", " next=<unreadable memory>")
	wantText(t, lines[4], "item_next=0x0 ", " next=<null pointer>")
	for _, line := range []string{lines[1], lines[3]} {
		if strings.Contains(line, `item_name="`) {
			t.Errorf("an unreadable string has a value: %s", line)
		}
	}

	type row struct {
		Args   map[string]json.RawMessage
		Status map[string]string `json:"arg_status"`
	}
	null := testkit.JSONLines[row](t, w.do("tail", "--snapshot", "--json").OK(t).Stdout)[1]
	if string(null.Args["next"]) != "null" {
		t.Errorf("the value behind a null pointer is %s", null.Args["next"])
	}
	if null.Status["next"] != "null pointer" {
		t.Errorf("the statuses are %v", null.Status)
	}
}

func TestLiveRoundsOfALoopDoNotPassForCalls(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	testkit.OnKernels(t, "6.12")
	w, program := newWorkspace(t), pointersProgram.Copy(t)
	w.do("add", program, "last", "look").OK(t)
	runProgram(t, program)
	for _, probe := range w.listed() {
		if probe.Approximate != (probe.Name == "pointers_last") {
			t.Errorf("%+v", probe)
		}
	}
	wantText(t, w.do("list").OK(t).Stdout, "last (approximate)")
	wantText(t, w.do("tail", "--snapshot").OK(t).Stdout, "(look)\n", "(last)  approximate\n")
	wantText(t, w.do("tail", "--snapshot", "--json").OK(t).Stdout, `"approximate":true`)
}
