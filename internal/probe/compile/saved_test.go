package compile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/modeltest"
)

// keptThreads lists the threads of the calls that pass.
type keptThreads struct {
	pipeline.Discard
	kept string
}

func (*keptThreads) Needs() model.Needs { return model.Needs{Calls: true} }

func (k *keptThreads) Call(c *calls.Call) error {
	k.kept += fmt.Sprint(c.Entry.Tid)
	return nil
}

// filterSavedRun has thread t call f(t), which returns 2-t after t ms. Thread 4 has not returned after 10 ms.
func filterSavedRun(t *testing.T, filter string) string {
	const ms = 1e6
	table := modeltest.Pairs("f")
	if err := FilterSaved(table, filter); err != nil {
		return err.Error()
	}
	var out keptThreads
	p, err := pipeline.New(table, modeltest.Names{1: "main", 2: "other"}, &out, 0)
	for tid := 1; err == nil && tid <= 4; tid++ {
		entry := modeltest.Fetched{Time: ms, Tid: tid, SP: 900, N: int64(tid), Comm: fmt.Sprint("t", tid)}
		entry.Caller = 0x1010 + 0x1000*uint64(tid%2)
		err = p.Record(entry.Record())
	}
	for tid := 1; err == nil && tid <= 3; tid++ {
		err = p.Record(modeltest.Fetched{Time: uint64(1+tid) * ms, Tid: tid, Probe: 1, SP: 900, N: int64(2 - tid)}.Record())
	}
	if err == nil {
		err = p.Close(model.End{Time: 11 * ms})
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.kept
}

func TestFilterSaved(t *testing.T) {
	for filter, want := range map[string]string{
		"n > 1 && n != 3":                "24",
		"(n & 3) == 1":                   "1",
		"n:u8 == tid":                    "1234",
		"ret < 0":                        "3",
		"!ret":                           "2",
		`comm ~ "t[13]" || tid == 4`:     "134",
		`caller == "main"`:               "24",
		"duration >= 2ms":                "234",
		"1.5ms > duration":               "1",
		"duration > 1s":                  "",
		"duration < 1s":                  "123",
		"!(duration <= 9ms)":             "4",
		"duration > 2ms || $tid == 1":    "134",
		"duration < 2ms || ret < 0":      "13",
		`ret > 0 || caller == "main"`:    "12",
		"n > 1 && ret >= 0 && tid < 100": "2",
	} {
		if got := filterSavedRun(t, filter); got != want {
			t.Errorf("%s keeps %q, want %q", filter, got, want)
		}
	}
}

func TestFilterSavedRefuses(t *testing.T) {
	for filter, want := range map[string]string{
		"size > 1":                "no value size; --filter can test n, ret, duration, pid",
		"n->id == 1":              "no value n->id",
		`n == "text"`:             "n was not saved as text",
		"duration > 5":            "a time and its unit",
		"n > 5ms":                 "n was not saved as a time.Duration",
		"duration > 1s || n == 1": "only by &&",
		`pid == "x"`:              "a whole number",
		"caller == 3":             "a name in quotes",
	} {
		if got := filterSavedRun(t, filter); !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", filter, got, want)
		}
	}
}
