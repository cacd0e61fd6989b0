package recording

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/view"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

// changingNames gives other answers as time goes by, as after an exec.
type changingNames struct{ now uint64 }

func (n *changingNames) Task(rawTid int) (pid, tid int) { return int(n.now / 4e8), rawTid - 1000 }

func (*changingNames) Symbol(rawTid int, time, address uint64) string {
	return fmt.Sprintf("sym_%d_%x_%d", rawTid, address, time/3e8)
}

func stackedTable() *model.Table {
	table := Pairs("f", "g")
	table.Stacks, table.Formats = true, append(table.Formats, StackFormat())
	return table
}

// play is a run of 10 ms a call, with stacks that sometimes fail to come, a loss and a call that never returns.
func play(t testing.TB, sink model.Sink, names *changingNames, calls int) {
	t.Helper()
	check := func(err error) {
		if err != nil && !errors.Is(err, model.ErrEnough) {
			t.Fatal(err)
		}
	}
	check(sink.Idle(1e9))
	for i := range calls {
		names.now = 1e9 + uint64(i)*1e7
		probe := Fetched{Time: names.now, CPU: i % 3, Tid: 1001 + i%2, Probe: i % 2 * 2, SP: 900, N: int64(i), Caller: 0x2010}
		check(sink.Record(probe.Record()))
		if i%7 != 0 {
			check(sink.Record(Stack(probe.Time+1, probe.Tid, 0x1000, 0x3010)))
		}
		if i == 3 {
			check(sink.Record(&model.Record{Time: probe.Time + 2, CPU: 1, Lost: 5}))
		}
		if probe.Time, probe.Probe = probe.Time+uint64(100+i), probe.Probe+1; i < calls-1 {
			check(sink.Record(probe.Record()))
		}
		if i%5 == 0 {
			check(sink.Idle(probe.Time + 5e6))
		}
	}
	check(sink.Close(model.End{Start: 1e9, Time: names.now + 1e7, Unseen: 2}))
}

func record(t testing.TB, calls int, options Options) []byte {
	t.Helper()
	var file bytes.Buffer
	names := new(changingNames)
	w, err := pipeline.New(stackedTable(), names, NewWriter(&file, options), 0)
	if err != nil {
		t.Fatal(err)
	}
	play(t, w, names, calls)
	return file.Bytes()
}

func report(file []byte, options view.Options) (string, error) {
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return "", err
	}
	var out strings.Builder
	options.ProbeCost = r.ProbeCost
	shown := view.New(bufio.NewWriter(&out), options)
	v, err := pipeline.New(r.Table, r.Names(), shown, 0)
	if err != nil {
		return "", err
	}
	end, err := r.Replay(v)
	err = errors.Join(err, v.Close(end))
	return out.String() + strings.Join(shown.Summary().Lines, "\n"), err
}

func TestReplayGivesWhatLiveGives(t *testing.T) {
	file := record(t, 200, Options{ProbeCost: 40})
	for _, options := range []view.Options{
		{Kind: view.Trace, Caller: true, Stack: true}, {Kind: view.Trace, JSON: true, Stack: true},
		{Kind: view.Count, By: []string{"caller"}, Interval: 300 * time.Millisecond}, {Kind: view.Count, By: []string{"pid"}, JSON: true},
		{Kind: view.Latency}, {Kind: view.Graph},
	} {
		var live strings.Builder
		names := new(changingNames)
		options.ProbeCost = 40
		shown := view.New(bufio.NewWriter(&live), options)
		v, err := pipeline.New(stackedTable(), names, shown, 0)
		if err != nil {
			t.Fatal(err)
		}
		play(t, v, names, 200)
		want := live.String() + strings.Join(shown.Summary().Lines, "\n")
		if got, err := report(file, options); err != nil || got != want || !strings.Contains(got, "7 lost") {
			t.Errorf("%+v: %v, got\n%s\nwant\n%s", options, err, got, want)
		}
	}
}

// The file is a real run of ../savedtext/testdata/sample.c. It must stay readable, so never remake it.
func TestReadsVersion1(t *testing.T) {
	file, err := os.ReadFile("testdata/version1.upr")
	if err != nil {
		t.Fatal(err)
	}
	got, err := report(file, view.Options{Kind: view.Trace, Caller: true})
	const want = `fib(n=1) = 1  <- handle
handle(id=1, path="/index") = 1  <- main
handle(id=2, path="two words, \"é\"") = -2  <- main
fib(n=1) = 1  <- fib
fib(n=0) = 0  <- fib
fib(n=2) = 1  <- fib
fib(n=1) = 1  <- fib
fib(n=3) = 2  <- handle
handle(id=3, path=NULL) = 3  <- main
fib(n=1) = 1  <- fib
fib(n=0) = 0  <- fib
fib(n=2) = 1  <- main
12 calls, none lost`
	times := regexp.MustCompile(`(?m)^\S+ sample\[\d+\] |(  | in )[\d.]+[nµm]s`)
	if got = times.ReplaceAllString(got, ""); err != nil || got != want {
		t.Errorf("%v:\n%s", err, got)
	}
	got, err = report(file, view.Options{Kind: view.Trace, Stack: true, JSON: true})
	if err != nil || !strings.Contains(got, `"stack":["fib","fib","fib","handle","main",`) || strings.Contains(got, `"pid":null`) {
		t.Errorf("%v:\n%s", err, got)
	}
}

func TestLimit(t *testing.T) {
	var file bytes.Buffer
	writer := NewWriter(&file, Options{})
	w, err := pipeline.New(Pairs("f"), Names{}, writer, 10)
	if err != nil {
		t.Fatal(err)
	}
	for i := range 50 {
		if err := w.Record(Fetched{Probe: i % 2}.Record()); errors.Is(err, model.ErrEnough) != (i >= 19) {
			t.Errorf("record %d: %v", i, err)
		}
	}
	if err := w.Close(model.End{}); err != nil {
		t.Fatal(err)
	}
	if n, err := count(file.Bytes()); n != 20 || err != nil || writer.Summary().Lines[0] != "Recorded 10 calls, none lost" {
		t.Error(n, err, writer.Summary().Lines)
	}
}

// chunks returns where each chunk starts, and then where the file ends.
func chunks(file []byte) (starts []int) {
	for at := preambleSize; at < len(file); at += chunkHeadSize + int(binary.LittleEndian.Uint32(file[at+4:])) {
		starts = append(starts, at)
	}
	return append(starts, len(file))
}

type counting struct{ records int }

func (c *counting) Record(*model.Record) error     { c.records++; return nil }
func (*counting) Process(model.ProcessEvent) error { return nil }
func (*counting) Idle(uint64) error                { return nil }
func (*counting) Close(model.End) error            { return nil }

func count(file []byte) (int, error) {
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return 0, err
	}
	var c counting
	_, err = r.Replay(&c)
	return c.records, err
}

func TestDamageAtAnyByte(t *testing.T) {
	file := record(t, 12, Options{})
	starts := chunks(file)
	before := make([]int, len(starts))
	for i, start := range starts {
		before[i], _ = count(file[:start])
	}
	if want := []int{0, 0, 0, 1, 10, 20, 24, 24}; !slices.Equal(before, want) {
		t.Fatalf("records before each chunk: %v, want %v", before, want)
	}
	for at := range file {
		chunk, exact := slices.BinarySearch(starts, at)
		if !exact {
			chunk = max(chunk-1, 0)
		}
		var damage *Damage
		if n, err := count(file[:at]); !errors.As(err, &damage) || !damage.Cut || n != before[chunk] {
			t.Fatalf("cut at %d: %d records, %v", at, n, err)
		}
		flipped := bytes.Clone(file)
		flipped[at] ^= 0x10
		n, err := count(flipped)
		if err == nil || n != before[chunk] || at >= preambleSize && (!errors.As(err, &damage) || damage.Offset != int64(starts[chunk])) {
			t.Fatalf("flip at %d: %d records, %v", at, n, err)
		}
	}
}

// craft makes a file of chunks with right checksums.
func craft(kindsAndPayloads ...string) []byte {
	file := bytes.NewBuffer(binary.LittleEndian.AppendUint32([]byte(Magic), version))
	w := Writer{w: file}
	for pair := range slices.Chunk(kindsAndPayloads, 2) {
		w.writeChunk(pair[0], append(make([]byte, chunkHeadSize), pair[1]...))
	}
	return file.Bytes()
}

func TestNamesTheCause(t *testing.T) {
	file := record(t, 12, Options{})
	starts := chunks(file)
	const head = `{"table":{}}`
	manyNames := []string{kindHead, head}
	for range 3 {
		manyNames = append(manyNames, kindData, strings.Repeat("\x04\x02\x02\x02", maxChunkBytes/4))
	}
	for want, damaged := range map[string][]byte{
		"line endings were converted": bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n")),
		"format version 3":            slices.Concat([]byte(Magic), []byte{3}, file[len(Magic)+1:]),
		"two files were joined":       slices.Concat(file, file),
		"fails its checksum":          slices.Concat(file[:starts[2]], file[starts[3]:]),
		"claims 4294967295 bytes":     slices.Concat(file[:starts[2]+4], []byte("\xff\xff\xff\xff1234")),
		"has no table":                craft(kindHead, `{}`),
		"too large":                   craft(kindHead, `{"table":{"probes":[`+strings.Repeat("{},", 1e6)+`{}]}}`),
		"malformed entry":             craft(kindHead, head, kindData, "\x01\x00\x00\xff\xff\xff\xff\x0f"),
		"more names":                  craft(manyNames...),
	} {
		if _, err := count(damaged); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if n, err := count(craft(kindHead, head, "NEWS", "?", kindData, "\x01\x00\x00\x00", kindTail, "{}")); n != 1 || err != nil {
		t.Errorf("after an unknown chunk: %d records, %v", n, err)
	}
}

func TestNamesStayBounded(t *testing.T) {
	var file bytes.Buffer
	writer := NewWriter(&file, Options{})
	w, err := pipeline.New(Points("f"), Names{2: "caller"}, writer, 0)
	if err != nil {
		t.Fatal(err)
	}
	const threads = 300_000
	var record model.Record
	for tid := range threads {
		Fetched{Tid: 100 + tid, Caller: 0x2010}.Fill(&record)
		if err := w.Record(&record); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(model.End{}); err != nil {
		t.Fatal(err)
	}
	got, err := report(file.Bytes(), view.Options{Kind: view.Count, By: []string{"caller"}})
	if err != nil || !strings.Contains(got, fmt.Sprint(threads, "  f         caller\n")) || len(writer.stored.tasks) > threads/2 {
		t.Error(err, got, len(writer.stored.tasks))
	}
}

type fullDisk struct{ room int }

func (d *fullDisk) Write(b []byte) (int, error) {
	if d.room -= len(b); d.room < 0 {
		return 0, syscall.ENOSPC
	}
	return len(b), nil
}

func TestFullDiskStopsTheRun(t *testing.T) {
	w, err := pipeline.New(Points("f"), Names{}, NewWriter(&fullDisk{room: 10_000}, Options{}), 0)
	for i := 0; err == nil && i < 10_000; i++ {
		err = w.Record(Fetched{}.Record())
	}
	if !errors.Is(err, syscall.ENOSPC) || !errors.Is(w.Close(model.End{}), syscall.ENOSPC) {
		t.Error(err)
	}
}

// Checksums would stop most changes, so the fuzzer works on what is inside the chunks.
func FuzzChunks(f *testing.F) {
	file := record(f, 6, Options{})
	starts := chunks(file)
	payload := func(i int) string { return string(file[starts[i]+chunkHeadSize : starts[i+1]]) }
	f.Add(payload(0), payload(3))
	f.Fuzz(func(t *testing.T, head, data string) {
		crafted := craft(kindHead, head, kindData, data)
		for _, options := range []view.Options{
			{Kind: view.Trace, JSON: true, Stack: true}, {Kind: view.Count, By: []string{"n"}, Interval: time.Second}, {Kind: view.Latency}, {Kind: view.Graph},
		} {
			got, err := report(crafted, options)
			if err == nil || strings.ContainsRune(got, '\x1b') {
				t.Errorf("a file without a tail gave %v and %q", err, got)
			}
		}
	})
}

func BenchmarkWriter(b *testing.B) {
	w, err := pipeline.New(Points("f"), Names{}, NewWriter(io.Discard, Options{}), 0)
	record := Fetched{Tid: 100, S: "hello"}.Record()
	for b.Loop() && err == nil {
		record.Time += 1000
		err = w.Record(record)
	}
	if err != nil {
		b.Fatal(err)
	}
}
