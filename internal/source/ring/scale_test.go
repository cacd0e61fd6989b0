package ring_test

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/source/ring"
	"github.com/uprobe/uprobe/internal/test/modeltest"
)

const (
	pageSize, pageHeaderSize = 4096, 16
	// A record's header has its length in words below the time since the one before.
	recordHeaderSize, lengthBits = 4, 5

	headerPage = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n" +
		"\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n" +
		"\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// pages is what one CPU's trace_pipe_raw would give.
type pages struct {
	bytes []byte
	// used is how much of the last page its records take, and time is that of the last of them.
	used int
	time uint64
}

func (p *pages) add(record *model.Record) {
	order := binary.LittleEndian
	words := (len(record.Data) + 3) / 4
	size := recordHeaderSize + 4*words
	if len(p.bytes) == 0 || pageHeaderSize+p.used+size > pageSize {
		p.bytes = order.AppendUint64(p.bytes, record.Time)
		p.bytes = append(p.bytes, make([]byte, pageSize-8)...)
		p.used, p.time = 0, record.Time
	}
	page := p.bytes[len(p.bytes)-pageSize:]
	free := page[pageHeaderSize+p.used:]
	order.PutUint32(free, uint32(record.Time-p.time)<<lengthBits|uint32(words))
	copy(free[recordHeaderSize:], record.Data)
	p.used, p.time = p.used+size, record.Time
	order.PutUint64(page[8:], uint64(p.used))
}

// A busyMachine is a folder like an instance's, whose pipes are plain files.
type busyMachine struct {
	dir   string
	table *model.Table
	// hits is by function.
	hits map[string]int
}

// A load is what the probes of a run fetch.
type load struct {
	table func(functions ...string) *model.Table
	// size, unless 0, is how much of modeltest's record they write.
	size int
}

var (
	// tracing has an integer, a string and the thread's name.
	tracing = load{table: modeltest.Points}
	// counting has only the fields up to the site, as a live count does.
	counting = load{size: 18, table: func(functions ...string) *model.Table {
		table := modeltest.Points(functions...)
		table.Formats[0], _, _ = strings.Cut(table.Formats[0], "\tfield:u64 sp")
		for i, probe := range table.Probes {
			table.Probes[i] = model.Probe{Func: probe.Func, Event: probe.Event, Role: probe.Role}
		}
		return table
	}}
)

// newBusyMachine has a thread on each CPU hit 16 functions at random, every 1 to 5 µs.
// So the next record is hardly ever from the same CPU, and no order of the CPUs repeats.
func newBusyMachine(tb testing.TB, load load, cpus, recordsEach int) busyMachine {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		tb.Skip("the records are little-endian")
	}
	functions := strings.Split("abcdefghijklmnop", "")
	m := busyMachine{dir: tb.TempDir(), table: load.table(functions...), hits: map[string]int{}}
	write := func(name string, content []byte) {
		path := filepath.Join(m.dir, name)
		must(tb, os.MkdirAll(filepath.Dir(path), 0o700))
		must(tb, os.WriteFile(path, content, 0o600))
	}
	write("trace_clock", []byte("[mono]"))
	write("events/header_page", []byte(headerPage))
	random := rand.New(rand.NewPCG(1, 2))
	var record model.Record
	for cpu := range cpus {
		var pipe pages
		fetched := modeltest.Fetched{Time: uint64(time.Second), Tid: 10_000 + cpu, S: "hello, world"}
		for range recordsEach {
			fetched.Time += 1000 + random.Uint64N(4000)
			fetched.Probe = random.IntN(len(functions))
			fetched.N++
			fetched.Fill(&record)
			record.Data = record.Data[:cmp.Or(load.size, len(record.Data))]
			pipe.add(&record)
			m.hits[functions[fetched.Probe]]++
		}
		write(fmt.Sprintf("per_cpu/cpu%d/trace_pipe_raw", cpu), pipe.bytes)
		write(fmt.Sprintf("per_cpu/cpu%d/stats", cpu), nil)
	}
	return m
}

// show takes every record through the reader and the pipeline to a view, and returns how many that took.
func (m busyMachine) show(tb testing.TB, options view.Options, out io.Writer) uint64 {
	reader, err := ring.OpenTrace(m.dir)
	must(tb, err)
	sink, err := pipeline.New(m.table, modeltest.NoNames{}, view.New(bufio.NewWriter(out), options), 0)
	must(tb, err)
	must(tb, reader.Drain(sink.Record))
	must(tb, reader.Close())
	must(tb, sink.Close(model.End{}))
	return sink.Shown()
}

// count checks what the count view prints.
func (m busyMachine) count(tb testing.TB) uint64 {
	var out strings.Builder
	shown := m.show(tb, view.Options{Kind: view.Count, JSON: true}, &out)
	got := map[string]int{}
	for line := range strings.Lines(out.String()) {
		var row struct {
			Func  string
			Count int
		}
		must(tb, json.Unmarshal([]byte(line), &row))
		got[row.Func] += row.Count
	}
	if !maps.Equal(got, m.hits) {
		tb.Fatalf("counted %v, want %v", got, m.hits)
	}
	return shown
}

func TestCountOfManyCPUs(t *testing.T) { newBusyMachine(t, counting, 65, 200).count(t) }

// rate reports records for each second of user and system time, which other loads disturb less than the clock's.
func rate(b *testing.B, run func() (records uint64)) {
	cpuTime := func() time.Duration {
		var now unix.Timespec
		must(b, unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now))
		return time.Duration(now.Nano())
	}
	var records uint64
	start := cpuTime()
	for b.Loop() {
		records += run()
	}
	b.ReportMetric(float64(records)/1e6/(cpuTime()-start).Seconds(), "Mrecords/s")
}

// Both benchmarks include a system call for each page.
func BenchmarkCountOf64CPUs(b *testing.B) {
	m := newBusyMachine(b, counting, 64, 16_000)
	rate(b, func() uint64 { return m.count(b) })
}

func BenchmarkTraceOfOneCPU(b *testing.B) {
	m := newBusyMachine(b, tracing, 1, 500_000)
	rate(b, func() uint64 { return m.show(b, view.Options{Kind: view.Trace}, io.Discard) })
}
