package ring

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/tracefs"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var callsProgram = testkit.C("testdata/calls.c", "-O0", "-pthread", "-no-pie", "-fcf-protection=none")

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is a private copy of calls.c with an entry and a return event on work.
type rig struct {
	t           testing.TB
	path        string
	file        *elfsym.File
	work        elfsym.Symbol
	fs          *tracefs.FS
	entry, exit tracefs.Event
	entryFormat *events.Format
	exitFormat  *events.Format
}

func newRig(t testing.TB) *rig {
	testkit.NeedTracing(t)
	group := privateName()
	r := &rig{
		t: t, path: callsProgram.Copy(t), fs: tracefs.At(testkit.Tracefs),
		entry: tracefs.Event{Group: group, Name: "entry"}, exit: tracefs.Event{Group: group, Name: "exit"},
	}
	var err error
	r.file, err = elfsym.Open(r.path)
	check(t, err)
	t.Cleanup(func() { check(t, r.file.Close()) })
	symbols, err := r.file.Lookup("work")
	check(t, err)
	r.work = symbols[0]
	offset, err := r.file.Offset(r.work.Address)
	check(t, err)
	first := map[string]string{"amd64": "%di", "arm64": "%x0"}[testkit.Arch()]
	check(t, r.fs.Define(
		tracefs.Probe{Event: r.entry, Path: r.path, Offset: uint64(offset), Args: []tracefs.Arg{
			{Name: "n", Fetch: first, Type: "s64"},
			// These make records fill a page exactly, with no room to count losses.
			{Fetch: `\0`, Type: "u64"}, {Fetch: `\0`, Type: "u32"},
		}},
		tracefs.Probe{Event: r.exit, Path: r.path, Offset: uint64(offset), Return: true},
	).Apply())
	t.Cleanup(func() { check(t, r.fs.Remove(r.entry, r.exit).Apply()) })
	r.entryFormat, r.exitFormat = r.format(r.entry), r.format(r.exit)
	return r
}

func (r *rig) format(event tracefs.Event) *events.Format {
	text, err := r.fs.Instance("").Format(event)
	check(r.t, err)
	format, err := events.ParseFormat(strings.NewReader(text))
	check(r.t, err)
	return format
}

// hits is the kernel's own count for the entry event.
func (r *rig) hits() int {
	counts, err := r.fs.Counts()
	check(r.t, err)
	for _, count := range counts {
		if count.Probe.Event == r.entry {
			return int(count.Hits)
		}
	}
	r.t.Fatal("the entry event is not listed")
	return 0
}

// openTrace reads the entry event through a new instance. stop disables it.
func (r *rig) openTrace(kilobytes int) (reader *Reader, stop func() error) {
	in := r.fs.Instance(privateName())
	check(r.t, in.Create().Apply())
	r.t.Cleanup(func() { check(r.t, in.Remove().Apply()) })
	for _, change := range []tracefs.Change{
		in.SetClock("mono"), in.SetOption("overwrite", true), in.SetWakePercent(WakePercent), in.SetBufferSize(kilobytes), in.Enable(r.entry, true),
	} {
		check(r.t, change.Apply())
	}
	reader, err := OpenTrace(in.Path(""))
	check(r.t, err)
	r.t.Cleanup(func() { check(r.t, reader.Close()) })
	return reader, in.Enable(r.entry, false).Apply
}

func (r *rig) openPerf(options PerfOptions) *Reader {
	if !options.PerCPU {
		needPerf(r.t)
	}
	if options.Events == nil {
		options.Events = []PerfEvent{{ID: r.entryFormat.ID}}
	}
	reader, err := OpenPerf(options)
	check(r.t, err)
	r.t.Cleanup(func() { check(r.t, reader.Close()) })
	return reader
}

func needPerf(t testing.TB) {
	if err := perfevent.Usable(); err != nil {
		if testkit.Kernel() == "6.12" {
			t.Fatal(err)
		}
		testkit.SkipExpected(t, err.Error())
	}
}

// eachRoute runs a test on an instance, and on perf's events for a process and for each CPU.
func eachRoute(t *testing.T, test func(t *testing.T, r *rig, open opener)) {
	eachGaplessRoute(t, test)
	t.Run("per-CPU", func(t *testing.T) {
		r := newRig(t)
		test(t, r, func(_ *program, kilobytes int) (*Reader, func() error) {
			reader := r.openPerf(PerfOptions{PerCPU: true, BufferKB: kilobytes})
			return reader, reader.Stop
		})
	})
}

// eachGaplessRoute leaves out the route that misses the first moments of a CPU that comes online.
func eachGaplessRoute(t *testing.T, test func(t *testing.T, r *rig, open opener)) {
	t.Run("instance", func(t *testing.T) {
		r := newRig(t)
		test(t, r, func(_ *program, kilobytes int) (*Reader, func() error) { return r.openTrace(kilobytes) })
	})
	t.Run("perf", func(t *testing.T) {
		testkit.NeedTracing(t)
		needPerf(t)
		r := newRig(t)
		test(t, r, func(p *program, kilobytes int) (*Reader, func() error) {
			reader := r.openPerf(PerfOptions{Processes: familyOf(p.Pid), BufferKB: kilobytes})
			return reader, reader.Stop
		})
	})
}

type opener func(p *program, kilobytes int) (reader *Reader, stop func() error)

type program struct {
	*testkit.Process
	t     testing.TB
	stdin io.WriteCloser
}

// start runs the program until it waits to be released.
func (r *rig) start(mode string, calls int) *program {
	cmd := exec.Command(r.path, mode, strconv.Itoa(calls))
	stdin, err := cmd.StdinPipe()
	check(r.t, err)
	p := &program{Process: testkit.StartCommand(r.t, cmd), t: r.t, stdin: stdin}
	p.WaitStdout("ready")
	return p
}

func (p *program) release() {
	_, err := p.stdin.Write([]byte{0})
	check(p.t, err)
}

// A tally checks a stream against what the program is known to do.
type tally struct {
	t                    testing.TB
	entryID, exitID      uint16
	n                    events.Field
	next                 map[int]int64 // by thread
	gapsSeen             map[int]int   // by thread: gaps when it was last heard of
	entries, exits, gaps int
	lost                 int64
	// skips counts calls missing from a thread with no gap to explain them.
	skips, backwards int
	time             uint64
}

func (r *rig) tally() *tally {
	n, _ := r.entryFormat.Field("n")
	return &tally{
		t: r.t, entryID: uint16(r.entryFormat.ID), exitID: uint16(r.exitFormat.ID), n: n,
		next: map[int]int64{}, gapsSeen: map[int]int{},
	}
}

func threadOf(record *model.Record) int {
	return int(binary.NativeEndian.Uint32(record.Data[commonPidOffset:]))
}

func (c *tally) emit(record *model.Record) error {
	if record.Time < c.time {
		c.backwards++
	}
	c.time = record.Time
	if record.Lost != 0 {
		c.gaps++
		c.lost += max(record.Lost, 0)
		return nil
	}
	switch binary.NativeEndian.Uint16(record.Data) {
	case c.exitID:
		c.exits++
	case c.entryID:
		c.entries++
		tid := threadOf(record)
		n, _ := c.n.Uint(record.Data, binary.NativeEndian)
		if int64(n) < c.next[tid] {
			c.t.Fatalf("thread %d: call %d came after call %d", tid, n, c.next[tid]-1)
		}
		if int64(n) > c.next[tid] && c.gapsSeen[tid] == c.gaps {
			c.skips++
		}
		c.next[tid], c.gapsSeen[tid] = int64(n)+1, c.gaps
	}
	return nil
}

func (c *tally) wantExactly(entries int) {
	c.t.Helper()
	if c.entries != entries || c.gaps != 0 || c.skips != 0 {
		c.t.Fatalf("got %d calls with %d gaps and %d skips, want %d and none", c.entries, c.gaps, c.skips, entries)
	}
}

// follow releases the program and reads until it has ended.
func (p *program) follow(reader *Reader, stop func() error, emit func(*model.Record) error) {
	ctx, cancel := context.WithCancel(p.t.Context())
	result := make(chan testkit.Result, 1)
	p.release()
	go func() {
		defer cancel()
		result <- p.Wait()
	}()
	check(p.t, reader.Run(ctx, emit, nil))
	(<-result).OK(p.t)
	check(p.t, stop())
	check(p.t, reader.Drain(emit))
}

// scaled shrinks a workload for an emulated machine.
func scaled(n int) int {
	if testkit.InGuest() {
		return n / 10
	}
	return n
}

// privateName stays unique in a PID namespace, where every test has the same pid.
func privateName() string { return testkit.PrivateName() + "_" + rand.Text()[:8] }
