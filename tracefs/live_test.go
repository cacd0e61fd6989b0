package tracefs_test

import (
	"debug/elf"
	"errors"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/tracefs"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var empty = testkit.Script("empty", `echo 'int main(void) { return 0; }' | $CC -xc - -pie -fPIE -o "$OUT"`)

func apply(t *testing.T, changes ...tracefs.Change) {
	t.Helper()
	for _, change := range changes {
		if err := change.Apply(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestLiveLifeOfAnEvent(t *testing.T) {
	testkit.NeedTracing(t)
	program := empty.Copy(t)
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	fs, err := tracefs.Find()
	if err != nil {
		t.Fatal(err)
	}
	name := testkit.PrivateName()
	in, group, event := fs.Instance(name), tracefs.Event{Group: name}, tracefs.Event{Group: name, Name: "start"}
	probe := func(id string, offset uint64) tracefs.Probe {
		return tracefs.Probe{Event: event, Path: program, Offset: offset, Args: []tracefs.Arg{{Name: "id", Fetch: id, Type: "u8"}}}
	}
	// GNU ld gives a PIE's code the same addresses and offsets.
	kept, dropped := probe(`\1`, file.Entry), probe(`\2`, file.Section(".init").Offset)
	apply(t, in.Create(), fs.Define(kept, dropped))
	defer func() { apply(t, in.Remove(), fs.Remove(event)) }()

	apply(t, fs.RemoveProbes(dropped), in.SetFilter(event, "id == 1"), in.SetEvent(event, true))
	if err := exec.Command(program).Run(); err != nil {
		t.Fatal(err)
	}
	counts, err := fs.Counts()
	counts = slices.DeleteFunc(counts, func(c tracefs.Count) bool { return c.Probe.Event != event })
	if err != nil {
		t.Fatal(err)
	}
	if len(counts) != 1 {
		t.Fatalf("got %+v, want 1 count", counts)
	}
	if counts[0].Hits != 1 {
		t.Errorf("the number of hits is %v, want %v", counts[0].Hits, 1)
	}
	if counts[0].Probe.String() != kept.String() {
		t.Errorf("the probe is %q, want %q", counts[0].Probe.String(), kept.String())
	}
	if enabled, err := in.EnabledEvents(); err != nil || !slices.Equal(enabled, []tracefs.Event{event}) {
		t.Error(enabled, err)
	}
	if filter, err := in.Filter(event); filter != "id == 1" {
		t.Error(filter, err)
	}

	var refusal *tracefs.Error
	if err := in.SetFilter(event, "id == 1 && nope > 2").Apply(); !errors.As(err, &refusal) || refusal.Reason != "Field not found" || refusal.Column < 11 {
		t.Errorf("%#v", err)
	}
	apply(t, in.SetEvent(group, false), in.Enable(group, true), in.SetTracing(false))
	enabled, _ := in.Enabled(event)
	if tracing, _ := in.Tracing(); !enabled || tracing {
		t.Error(enabled, tracing)
	}
	if err := in.Create().Apply(); !errors.Is(err, os.ErrExist) {
		t.Error(err)
	}
	if shares, err := fs.SharesEvents(); !shares {
		t.Error("two probes did share an event", err)
	}
}
