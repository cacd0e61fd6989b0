package view

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

// heldUp has a quick call, one that waits for a lock and then for a CPU, and one that hangs after a loss.
func heldUp(lockedIn, waker string) (*model.Table, []*model.Record) {
	const tid = 100
	change := func(us uint64, c model.StateChange) *model.Record {
		c.Time, c.Pid, c.Tid = begin+us*1000, tid, tid
		return &model.Record{Time: c.Time, Change: &c}
	}
	stack := func(inner string) *model.Stack {
		return model.NewStack([]model.Frame{{Func: inner, File: "/src/a.c", Line: 7}, {Func: "handle"}}, model.StackWhole)
	}
	table := Pairs("handle")
	table.States = model.Wakeups
	return table, []*model.Record{
		change(0, model.StateChange{Kind: model.Watched}), at(0, tid, 0, 900, 1), at(100, tid, 1, 900, 0),
		at(1000, tid, 0, 900, 2),
		change(1500, model.StateChange{Kind: model.Sampled, Stack: stack("parse")}),
		change(2000, model.StateChange{Kind: model.Blocked, Stack: stack(lockedIn), Reason: model.OnLock}),
		change(502_000, model.StateChange{Kind: model.Woken, Waker: model.Task{Tid: 101, Comm: waker}, WakerStack: stack("unlock")}),
		change(802_000, model.StateChange{Kind: model.Ran, Delays: []model.Delay{
			{Duration: 200 * time.Millisecond, Quota: "/pod"},
			{Duration: 100 * time.Millisecond, Rival: model.Task{Tid: 9, Comm: "hog"}},
		}}),
		at(803_000, tid, 1, 900, 0), at(2_000_000, tid, 0, 900, 3),
		change(2_000_000, model.StateChange{Kind: model.ChangesLost, Until: begin + 2*second + 1}),
		change(2_150_000, model.StateChange{Kind: model.Blocked, Reason: model.OnPipe}),
	}
}

func TestWhyExplainsSlowCalls(t *testing.T) {
	table, records := heldUp("cache_get", "gc")
	got, summary := show(t, table, Options{Kind: Why, Min: time.Millisecond}, records...)
	same(t, got, `
handle: 2 of 3 calls took 1ms or more, 1.30s in all; 1 had not returned

   38%   500ms  blocked on a lock, in 1 call
        at cache_get (a.c:7) < handle
        woken by gc[101]
          at unlock (a.c:7) < handle
   27%   350ms  blocked on a pipe, in 1 call
        at ... (no stack was taken)
   15%   200ms  held back by the CPU quota of /pod, in 1 call
   12%   150ms  unknown: no record covers this time, in 1 call
    8%   100ms  waiting for a CPU that hog[9] had, in 1 call
    0%  2.00ms  on CPU (estimated from 1 sample), in 1 call
        at parse < handle

  MEAN OF        TOTAL  ON CPU  WAITING FOR A CPU  BLOCKED  UNKNOWN
  slow calls     651ms  1.00ms              150ms    425ms   75.0ms
  the others     100µs   100µs                0ns      0ns      0ns
  The median call takes 100µs. Of the slow calls' extra time, 65% is blocked.

  slowest:
   802ms  10.001000 app[100] handle(n=2) = 0
          = 2.00ms on CPU + 300ms waiting for a CPU + 500ms blocked
   500ms  12.000000 app[100] handle(n=3) had not returned
          = 350ms blocked + 150ms unknown
`)
	if all := strings.Join(summary.Lines, "\n"); !strings.Contains(all, "1 gap in the scheduler's events") {
		t.Error(all)
	}
	got, _ = show(t, table, Options{Kind: Why, Min: time.Hour}, records...)
	same(t, got, "handle: none of 2 calls took 1h0m0s or more; the slowest took 802ms\n")

	got, _ = show(t, table, Options{Kind: Why, JSON: true, Min: time.Millisecond}, records...)
	for _, want := range []string{
		`"duration_ns":802000000,"cpu_ns":2000000,"runnable_ns":300000000,"blocked_ns":500000000,"unknown_ns":0,`,
		`"reason":"lock","waker":{"tid":101,"pid":null,"comm":"gc","stack":["unlock","handle"],`,
		`"quota":"/pod"}`, `"rival":{"tid":9,`, `"age_ns":500000000,`, `"others":{"count":1,"total_ns":100000,`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s is missing from %s", want, got)
		}
	}
}

func TestWhyFitsItsPageWhateverTheNames(t *testing.T) {
	table, records := heldUp(strings.Repeat("very_long::", 40), "\x1b[2J"+strings.Repeat("é ", 60))
	for _, table.States = range []model.Coverage{model.Wakeups, model.Switches} {
		got, _ := show(t, table, Options{Kind: Why, Min: time.Millisecond}, records...)
		for line := range strings.SplitSeq(got, "\n") {
			if width(line) > pageWidth || strings.Contains(line, "\x1b") {
				t.Errorf("%q", line)
			}
		}
	}
}

func TestWhyNamesTheCallerOfManySmallCauses(t *testing.T) {
	const tid, places = 100, 20
	table := Pairs("handle")
	table.States = model.Switches
	change := func(us uint64, kind model.ChangeKind, stack *model.Stack) *model.Record {
		c := model.StateChange{Kind: kind, Time: begin + us*1000, Pid: tid, Tid: tid, Stack: stack}
		return &model.Record{Time: c.Time, Change: &c}
	}
	records := []*model.Record{change(0, model.Watched, nil), at(0, tid, 0, 900, 1)}
	for i := range uint64(places) {
		frames := []model.Frame{{Func: string(rune('a' + i))}, {Func: "hash"}, {Func: "handle"}}
		records = append(records, change(1000*(i+1), model.Sampled, model.NewStack(frames, model.StackWhole)))
	}
	records = append(records, change(20_000, model.Preempted, nil), change(25_000, model.Ran, nil), at(25_000, tid, 1, 900, 0))
	got, _ := show(t, table, Options{Kind: Why}, records...)
	const want = `
   80%  20.0ms  on CPU (estimated from 20 samples), in 20 places
        under hash < handle
   20%  5.00ms  preempted, in 1 call
`
	if !strings.Contains(got, want) {
		t.Error(got)
	}
}

func TestWhyShowsWhereTheProgramCalledADeepLibrary(t *testing.T) {
	for _, c := range []struct {
		library, program model.Frame
		want             string
	}{
		{model.Frame{Func: "net/http.(*Client).send", File: "client.go"}, model.Frame{Func: "main.fetch", File: "main.go"}, `
at net/http.(*Client).send < net/http.(*Client).send < net/http.(*Client).send
   < net/http.(*Client).send < net/http.(*Client).send < ...
   < main.fetch < main.fetch
`},
		{model.Frame{Func: "github.com/a/db.(*Connection).Query", File: "db.go"}, model.Frame{Func: "github.com/a/app/x.F", File: "x.go"}, `
at db.(*Connection).Query < db.(*Connection).Query < db.(*Connection).Query
   < db.(*Connection).Query < db.(*Connection).Query < ...
   < x.F < x.F
`},
		{model.Frame{Func: "curl_easy_perform_and_wait", Path: "/libcurl.so"}, model.Frame{Func: "fetch", Path: "/app"}, `
at curl_easy_perform_and_wait < curl_easy_perform_and_wait
   < curl_easy_perform_and_wait < curl_easy_perform_and_wait < ...
   < fetch < fetch
`},
		{model.Frame{Func: "evaluate_the_expression", Path: "/app"}, model.Frame{Func: "clone3", Path: "/libc.so.6"}, `
at evaluate_the_expression < evaluate_the_expression < evaluate_the_expression
   < evaluate_the_expression < evaluate_the_expression < evaluate_the_expression
   < evaluate_the_expression < evaluate_the_expression < ...
`},
	} {
		frames := append(slices.Repeat([]model.Frame{c.library}, 12), c.program, c.program)
		var page bytes.Buffer
		writeStack(&page, "at ", model.NewStack(frames, model.StackWhole))
		same(t, page.String(), c.want)
	}
}

func TestWhyLeavesOutKeysWithNoSlowCall(t *testing.T) {
	table, records := heldUp("cache_get", "gc")
	options := Options{Kind: Why, Min: 600 * time.Millisecond, By: []string{"n"}}
	got, _ := show(t, table, options, records...)
	if strings.Count(got, "handle, n") != 1 || !strings.HasSuffix(got, "and 2 more groups with no slow call; --top N shows N\n") {
		t.Error(got)
	}
	options.Top = 5
	if got, _ = show(t, table, options, records...); strings.Count(got, "handle, n") != 3 {
		t.Error(got)
	}
}

// manyKeys has calls with each of many keys in turn, round after round. They take the microseconds that length says.
func manyKeys(rounds, keys uint64, length func(round, key uint64) uint64) (*model.Table, []*model.Record) {
	const tid = 100
	table := Pairs("handle")
	table.States = model.Wakeups
	var records []*model.Record
	var now uint64
	for i := range rounds * keys {
		records = append(records, at(now, tid, 0, 900, int64(i%keys)))
		now += length(i/keys, i%keys)
		records = append(records, at(now, tid, 1, 900, 0))
	}
	return table, records
}

func TestWhyGivesASlowKeyItsRowHoweverLateItComes(t *testing.T) {
	table, records := manyKeys(20, 2000, func(round, key uint64) uint64 {
		if round == 0 && key == 1500 || round == 10 && key == 1700 {
			return 50 + key/100
		}
		return 10
	})
	for least, wants := range map[time.Duration][]string{
		50 * time.Microsecond: {
			"handle, n 1500: 1 of 20 calls took 50µs or more, 65.0µs in all 100%",
			"handle, n 1700: 1 of 10 calls took 50µs or more, 67.0µs in all; (other) may hold up to ",
			" earlier calls of this key, none slow",
		},
		0: {
			"handle, n 1500: the slowest 5 of 20 calls took 105µs in all 100%",
			"handle, n 1700: the slowest 5 of 10 calls took 107µs in all; (other) may hold up to ",
		},
	} {
		got, _ := show(t, table, Options{Kind: Why, Min: least, By: []string{"n"}}, records...)
		for _, want := range wants {
			if !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
				t.Errorf("%q is missing from\n%s", want, got)
			}
		}
	}
}

func TestWhyLosesNoCallWhenEveryKeyIsSlow(t *testing.T) {
	const rounds, keys, mostRows = 3, 2000, 513
	table, records := manyKeys(rounds, keys, func(_, key uint64) uint64 { return 1 + key })
	got, _ := show(t, table, Options{Kind: Why, Min: 1, JSON: true, By: []string{"n"}}, records...)
	var rows, count, explained, spent uint64
	for line := range strings.Lines(got) {
		var row struct {
			Type             string
			Other, Partial   bool
			Count, Explained uint64
			Spent            uint64                 `json:"total_ns"`
			Missing          struct{ Count uint64 } `json:"missing_at_most"`
		}
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		if row.Type != "total" {
			continue
		}
		rows, count, explained, spent = rows+1, count+row.Count, explained+row.Explained, spent+row.Spent
		if !row.Other && (row.Partial != (row.Count < rounds) || row.Count+row.Missing.Count < rounds) {
			t.Error(line)
		}
	}
	if rows > mostRows || count != rounds*keys || explained != count || spent != 1000*rounds*keys*(keys+1)/2 {
		t.Errorf("%d rows have %d calls, of which %d are explained, in %d ns", rows, count, explained, spent)
	}
}

func TestWhyGivesTheCallersOfASpanOnce(t *testing.T) {
	table, records := heldUp("cache_get", "gc")
	table.Funcs[0].Name = "begin..end"
	for i := range table.Probes {
		table.Probes[i].Span = new(model.SpanEnd)
	}
	for _, record := range records {
		if change := record.Change; change != nil && change.Stack != nil {
			frames := append(change.Stack.Frames(), model.Frame{Func: "main"}, model.Frame{Func: "_start"})
			change.Stack = model.NewStack(frames, model.StackWhole)
		}
	}
	got, _ := show(t, table, Options{Kind: Why, Min: time.Millisecond}, records...)
	for _, want := range []string{"at cache_get (a.c:7) < handle\n", "at parse < handle\n  all under handle < main < _start\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from\n%s", want, got)
		}
	}
}
