package pipeline_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/decode"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

// collector is the output that keeps every hit.
type collector struct {
	pipeline.Discard
	hits []*model.Hit
}

func (*collector) Needs() model.Needs { return model.Needs{Stacks: true} }

func (c *collector) Hit(hit *model.Hit, _ *calls.Call) error {
	kept := new(model.Hit)
	kept.CopyFrom(hit)
	c.hits = append(c.hits, kept)
	return nil
}

var names = Names{1: "f", 2: "middle", 3: "main"}

func hitsOf(t *testing.T, table *model.Table, records ...*model.Record) ([]*model.Hit, model.Stats) {
	t.Helper()
	var c collector
	d, err := pipeline.New(table, names, &c, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records {
		if err := d.Record(record); err != nil {
			t.Fatal(err)
		}
		clear(record.Data) // as a ring would
	}
	if err := d.Close(model.End{}); err != nil {
		t.Fatal(err)
	}
	return c.hits, d.Totals().Stats
}

func times(hits []*model.Hit) (all []uint64) {
	for _, hit := range hits {
		all = append(all, hit.Time)
	}
	return all
}

func TestDecodesAHit(t *testing.T) {
	table := Points("f", "g")
	table.Probes[1].StackShift = 24
	hits, _ := hitsOf(t, table, Fetched{Time: 5, CPU: 1, Tid: 203, Probe: 1, SP: 1000, Caller: 0x3000, N: -4, S: "x", Comm: "worker"}.Record())
	h := hits[0]
	got := fmt.Sprintf("%d %d %d %d %d %s %s %s %s", h.ProbeID, h.CPU, h.Pid, h.Tid, h.Position, h.Comm(), h.Caller,
		h.Probe.Values[0].AppendText(nil, &h.Slots), h.Probe.Values[1].AppendText(nil, &h.Slots))
	// The call that returns to 0x3000 is the last instruction of middle.
	if want := `1 1 200 203 1024 worker middle -4 "x"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestGuards(t *testing.T) {
	table := Points("flags", "jump")
	table.Probes[0].GuardField, table.Probes[0].Guard = "guard", &model.Guard{Bits: []uint8{6, 0}, Truth: 0b0010}
	table.Probes[1].GuardField, table.Probes[1].Guard = "guard", &model.Guard{Inside: [][2]uint64{{0x100, 0x200}}}
	table.Probes[1].Address = 0x150
	hits, _ := hitsOf(t, table,
		Fetched{Time: 1, Guard: 0}.Record(), Fetched{Time: 2, Guard: 0x42}.Record(), Fetched{Time: 3, Guard: 0x41}.Record(),
		Fetched{Time: 4, Probe: 1, IP: 0x7150, Guard: 0x7100}.Record(), Fetched{Time: 5, Probe: 1, IP: 0x7150, Guard: 0x7200}.Record())
	if got := times(hits); !slices.Equal(got, []uint64{2, 5}) {
		t.Errorf("left at %v, want 2 and 5", got)
	}
}

func TestThenWithoutASiteField(t *testing.T) {
	table := Points("f", "g")
	table.Formats[0] = strings.Replace(table.Formats[0], " site;", " other;", 1)
	table.Probes[0].Then = new(1)
	hits, stats := hitsOf(t, table, Fetched{Probe: 9}.Record())
	if len(hits) != 2 || hits[0].ProbeID != 0 || hits[1].ProbeID != 1 || stats.Records != 2 {
		t.Errorf("got %d hits, %+v", len(hits), stats)
	}
}

func TestCountsWhatItDrops(t *testing.T) {
	table := Points("f")
	table.Probes[0].Filter = Above(5)
	short := Fetched{}.Record()
	short.Data = short.Data[:30]
	hits, stats := hitsOf(t, table, Fetched{Time: 1, N: 5}.Record(), Fetched{Time: 2, N: 6}.Record(), Fetched{Probe: 1}.Record(), short,
		&model.Record{Lost: 7}, &model.Record{Lost: -1}, &model.Record{})
	want := model.Stats{Records: 2, Filtered: 1, Lost: 7, UnsizedGaps: 1, Unreadable: 3}
	if !slices.Equal(times(hits), []uint64{2}) || stats != want {
		t.Errorf("got %v, %+v", times(hits), stats)
	}
}

func TestCountsWhatAFilterCouldNotDecide(t *testing.T) {
	table := Points("f")
	table.Probes[0].Filter = Above(5)
	table.Probes[0].Filter.Left.Through = []value.Field{{Size: 8}} // as if n were a pointer too
	_, stats := hitsOf(t, table, Fetched{N: 0}.Record(), Fetched{N: 0x10000}.Record())
	if stats.Filtered != 1 || stats.Undecided != 1 {
		t.Errorf("got %+v", stats)
	}
}

func TestJoinsStacksAcrossThreads(t *testing.T) {
	table := Points("f", "f")
	table.Stacks, table.Formats = true, append(table.Formats, StackFormat())
	table.Probes[1].StackShift = 8
	hits, _ := hitsOf(t, table,
		Fetched{Time: 1, Tid: 1, Caller: 0x2010}.Record(),
		Fetched{Time: 2, Tid: 2, Caller: 0x2010, Probe: 1}.Record(),
		Fetched{Time: 3, Tid: 3}.Record(),
		Stack(4, 2, 0x1004, 0x2010, 0x3010),
		Stack(5, 1, 0x1000, 0x2010, 0x9010),
		Stack(6, 4, 0x1000))
	var got []string
	for _, hit := range hits {
		got = append(got, fmt.Sprint(hit.Tid, hit.Stack.Frames()))
	}
	if want := []string{"1 [f middle middle 0x9010]", "2 [f middle main]", "3 []"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFetchedFramesStandInForAMissingStack(t *testing.T) {
	table := Points("f", "f")
	table.Stacks, table.Formats = true, append(table.Formats, StackFormat())
	table.Probes[0].Frames = []string{"top", "guard", "n"}
	const signed = 0x2a << 48
	hits, stats := hitsOf(t, table,
		Fetched{Tid: 1, IP: 0x1000, Caller: 0x2010, StackTop: signed | 0x3010, Guard: 0, N: 0x9010}.Record(),
		Fetched{Tid: 2, IP: 0x1000, Caller: 0x2010, StackTop: 0x9010}.Record(),
		Stack(0, 2, 0x1000, 0x3010),
		Fetched{Tid: 3, Probe: 1}.Record())
	got := fmt.Sprint(hits[0].Stack.Frames(), hits[1].Stack.Frames(), hits[2].Stack.Frames(), stats.Stackless)
	if want := "[f middle main] [f middle main] [] 1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestValidate(t *testing.T) {
	for want, damage := range map[string]func(*model.Table){
		"no format for":        func(t *model.Table) { t.Probes[0].Event = "x" },
		"no function 7":        func(t *model.Table) { t.Probes[0].Func = 7 },
		"role":                 func(t *model.Table) { t.Probes[0].Role = "" },
		`no field "x" of 4`:    func(t *model.Table) { t.Probes[0].SP = "x" },
		`no field "y"`:         func(t *model.Table) { t.Probes[0].Fields = []string{"y"} },
		"probe 0 (f)":          func(t *model.Table) { t.Probes[0].Fields = nil },
		"probes that follow":   func(t *model.Table) { t.Probes[1].Then = new(1) },
		"guard needs":          func(t *model.Table) { t.Probes[1].Guard = &model.Guard{} },
		"user_stack":           func(t *model.Table) { t.Stacks, t.Formats[0] = true, strings.Replace(StackFormat(), "caller", "x", 1) },
		"are not followed":     func(t *model.Table) { t.Calls = false },
		"range or taken":       func(t *model.Table) { t.Formats = append(t.Formats, Format()) },
		"which has no site fi": func(t *model.Table) { t.Formats[0] = strings.Replace(Format(), " site;", " other;", 1) },
	} {
		table := Pairs("f")
		damage(table)
		if err := decode.Validate(table); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

type discard struct{ pipeline.Discard }

func (discard) Needs() model.Needs { return model.Needs{Stacks: true} }

func TestAWalkMayComeWithItsRecord(t *testing.T) {
	table := Points("f")
	table.Stacks, table.Formats = true, append(table.Formats, StackFormat())
	var records []*model.Record
	for _, outer := range []uint64{0x3010, 0x9010, 0x3010} {
		record := Fetched{Caller: 0x2010}.Record()
		record.Walk = []uint64{0x1000, outer}
		records = append(records, record)
	}
	hits, _ := hitsOf(t, table, records...)
	got := fmt.Sprint(hits[0].Stack.Frames(), hits[1].Stack.Frames())
	if want := "[f middle main] [f middle 0x9010]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if hits[0].Stack != hits[2].Stack {
		t.Error("equal stacks are not shared")
	}
}

func TestDecodingAllocatesNothing(t *testing.T) {
	table := Points("f")
	table.Stacks, table.Formats = true, append(table.Formats, StackFormat())
	d, err := pipeline.New(table, names, discard{}, 0)
	if err != nil {
		t.Fatal(err)
	}
	hit, stack := Fetched{Caller: 0x2010}.Record(), Stack(0, 0, 0x1000, 0x3010)
	if n := testing.AllocsPerRun(100, func() { _, _ = d.Record(hit), d.Record(stack) }); n != 0 || d.Totals().Records != 101 {
		t.Errorf("%v allocations, %+v", n, d.Totals())
	}
}
