package events_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/tracefs"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var talk = testkit.C("testdata/talk.c", "-O0", "-no-pie")

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func apply(t *testing.T, changes ...tracefs.Change) {
	t.Helper()
	for _, change := range changes {
		if err := change.Apply(); err != nil {
			t.Fatal(err)
		}
	}
}

// A subject is a private copy of talk.c, with events on say's entry and return.
type subject struct {
	path        string
	say         uint64
	entry, exit tracefs.Event
	fs          *tracefs.FS
}

func newSubject(t *testing.T) *subject {
	testkit.NeedTracing(t)
	group := testkit.PrivateName()
	s := &subject{
		path: talk.Copy(t), fs: tracefs.At(testkit.Tracefs),
		entry: tracefs.Event{Group: group, Name: "said"}, exit: tracefs.Event{Group: group, Name: "back"},
	}
	file := must(elfsym.Open(s.path))(t)
	defer file.Close()
	address := must(file.Lookup("say"))(t)[0].Address
	offset := uint64(must(file.Offset(address))(t))
	s.say = uint64(address)
	registers := map[string][2]string{"amd64": {"%di", "%si"}, "arm64": {"%x0", "%x1"}}[testkit.Arch()]
	text := "+0(" + registers[1] + ")"
	apply(t, s.fs.Define(
		tracefs.Probe{Event: s.entry, Path: s.path, Offset: offset, Args: []tracefs.Arg{
			{Name: "small", Fetch: `\-2`, Type: "s8"},
			{Name: "n", Fetch: registers[0], Type: "s64"},
			{Name: "s", Fetch: text, Type: "string"},
			{Name: "pair", Fetch: text, Type: "x8[2]"},
			{Name: "bad", Fetch: "+0(" + registers[0] + ")", Type: "string"},
		}},
		tracefs.Probe{Event: s.exit, Path: s.path, Offset: offset, Return: true, Args: []tracefs.Arg{{Name: "n", Fetch: "$retval", Type: "s64"}}},
	))
	t.Cleanup(func() { apply(t, s.fs.Remove(s.entry, s.exit)) })
	return s
}

func (s *subject) instance(t *testing.T, enabled ...tracefs.Event) tracefs.Instance {
	in := s.fs.Instance(testkit.PrivateName())
	apply(t, in.Create())
	t.Cleanup(func() {
		// trace-cmd removes an instance that it has read.
		if _, err := os.Stat(in.Path("")); err == nil {
			apply(t, in.Remove())
		}
	})
	apply(t, in.SetClock("mono"))
	for _, event := range enabled {
		apply(t, in.Enable(event, true))
	}
	return in
}

func (s *subject) run(t *testing.T, calls, pause, length int) (pid int) {
	cmd := exec.Command(s.path, strconv.Itoa(calls), strconv.Itoa(pause), strconv.Itoa(length))
	testkit.Run(t, cmd).OK(t)
	return cmd.Process.Pid
}

// drain returns what each read of a pipe gives, until it is empty.
func drain(t *testing.T, path string) (reads [][]byte) {
	fd := must(unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0))(t)
	defer unix.Close(fd)
	buffer := make([]byte, 1<<16)
	for empty := 0; empty < 10; {
		n, err := unix.Read(fd, buffer)
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ENODEV) {
			break
		}
		if must(n, err)(t) == 0 {
			empty++
			continue
		}
		reads = append(reads, bytes.Clone(buffer[:n]))
	}
	return reads
}

// scan parses text, all of which must be understood, and drops the comments.
func scan(t *testing.T, text []byte) (lines []events.Event, overwritten int64) {
	t.Helper()
	for s := events.NewScanner(bytes.NewReader(text)); s.Scan(); {
		switch e := *s.Event(); e.Kind {
		case events.Unparsed:
			t.Errorf("not understood: %.200q", e.Line)
		case events.Comment:
			overwritten += e.Lost
		default:
			e.Args = slices.Clone(e.Args)
			lines = append(lines, e)
		}
	}
	return lines, overwritten
}

// compare checks the pages of a buffer against the kernel's text for it.
func (s *subject) compare(t *testing.T, in tracefs.Instance) (hits int, gaps []int64, overwritten int64) {
	t.Helper()
	var want, got []string
	lines, overwritten := scan(t, must(os.ReadFile(in.Path("trace")))(t))
	for _, e := range lines {
		want = append(want, fmt.Sprintf("%d %d %d %#x %s %s %s", e.CPU, e.Time/1000, e.TID, e.Address, e.Args[0].Value, e.Args[1].Value, e.Args[2].Value))
	}
	format := must(events.ParseFormat(strings.NewReader(must(in.Format(s.entry))(t))))(t)
	layout := must(events.ParseLayout(bytes.NewReader(must(os.ReadFile(in.Path("events/header_page")))(t)), binary.NativeEndian))(t)
	for cpu := range must(os.ReadDir(in.Path("per_cpu")))(t) {
		decoder := events.PageDecoder{Layout: layout, CPU: cpu}
		for _, page := range drain(t, in.Path(fmt.Sprintf("per_cpu/cpu%d/trace_pipe_raw", cpu))) {
			if len(page) != layout.PageSize {
				t.Errorf("read %d bytes with the layout %+v", len(page), layout)
			}
			decoder.Reset(page)
			for r := new(events.Record); decoder.Next(r); {
				if r.Lost != 0 {
					gaps = append(gaps, r.Lost)
				} else {
					got = append(got, describe(format, r))
				}
			}
			must(0, decoder.Err())(t)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("the pages say\n%.100s\nwhere the text says\n%.100s", got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d records for %d lines", len(got), len(want))
	}
	return len(got), gaps, overwritten
}

func describe(format *events.Format, r *events.Record) string {
	number := func(name string) int64 {
		field, _ := format.Field(name)
		value, _ := field.Uint(r.Data, binary.NativeEndian)
		return int64(value)
	}
	field, _ := format.Field("s")
	text, _ := field.Bytes(r.Data, binary.NativeEndian)
	return fmt.Sprintf("%d %d %d %#x %d %d %s", r.CPU, (r.Time+500)/1000, number("common_pid"), number("__probe_ip"),
		number("small"), number("n"), bytes.TrimSuffix(text, []byte{0}))
}

func TestLivePagesMatchText(t *testing.T) {
	s := newSubject(t)
	in := s.instance(t, s.entry)
	// A pause of over 134 ms needs a time extend; over 112 bytes, a long record.
	s.run(t, 4, 150, 5)
	for _, length := range []int{0, 76, 80, 84, 88, 500, 3000} {
		s.run(t, 20, 0, length)
	}
	if hits, gaps, _ := s.compare(t, in); hits != 144 || len(gaps) != 0 {
		t.Errorf("got %d hits and the gaps %v", hits, gaps)
	}
}

func TestLivePagesAfterOverruns(t *testing.T) {
	s := newSubject(t)
	// The small records fill a page exactly, leaving no room for its count.
	for _, length := range []int{8, 1500} {
		in := s.instance(t, s.entry)
		apply(t, in.SetBufferSize(16))
		s.run(t, 1000, 0, length)
		hits, gaps, overwritten := s.compare(t, in)
		if overwritten == 0 {
			t.Errorf("length %d: nothing was overwritten", length)
		}
		if int64(hits)+overwritten != 1000 {
			t.Errorf("length %d: %d hits and %d overwritten do not make 1000", length, hits, overwritten)
		}
		if len(gaps) != 1 {
			t.Fatalf("length %d: got the gaps %v, want one", length, gaps)
		}
		if gaps[0] != overwritten && (length > 8 || gaps[0] != events.LostUnknown) {
			t.Errorf("length %d: the gap is %d, but %d were overwritten", length, gaps[0], overwritten)
		}
		t.Log(gaps)
	}
}

func TestLivePagesOfAnotherSize(t *testing.T) {
	s := newSubject(t)
	in := s.instance(t)
	err := os.WriteFile(in.Path("buffer_subbuf_size_kb"), []byte("32"), 0)
	if errors.Is(err, os.ErrPermission) && testkit.Kernel() != "6.12" {
		testkit.SkipExpected(t, "this kernel's sub-buffers cannot be resized")
	}
	must(0, err)(t)
	apply(t, in.Enable(s.entry, true))
	s.run(t, 100, 0, 1000)
	if hits, _, _ := s.compare(t, in); hits != 100 {
		t.Errorf("got %d hits", hits)
	}
}

// checkCalls expects the lines of s.run(t, 2, _, 3).
func (s *subject) checkCalls(t *testing.T, lines []events.Event, pid int) {
	t.Helper()
	var got []string
	for _, e := range lines {
		if e.Kind == events.Hit {
			got = append(got, fmt.Sprintf("%s %d %s %#x %v %v %v", e.Comm, e.TID, e.Name, e.Address, e.Return, e.ReturnSite > s.say, e.Args))
		}
	}
	var want []string
	for n := range 2 {
		start := fmt.Sprintf("%s %d", filepath.Base(s.path), pid)
		want = append(want,
			fmt.Sprintf("%s said %#x false false [{small -2 false} {n %d false} {s xxx true} {pair {0x78,0x78} false} {bad (fault) false}]", start, s.say, n),
			fmt.Sprintf("%s back %#x true true [{n %d false}]", start, s.say, n+1))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestLiveTextUnderOptions(t *testing.T) {
	s := newSubject(t)
	in := s.instance(t, s.entry, s.exit)
	lines := func(t *testing.T) ([]events.Event, int) {
		pid := s.run(t, 2, 0, 3)
		snapshot, _ := scan(t, must(os.ReadFile(in.Path("trace")))(t))
		piped, _ := scan(t, bytes.Join(drain(t, in.Path("trace_pipe")), nil))
		s.checkCalls(t, snapshot, pid)
		s.checkCalls(t, piped, pid)
		if t.Failed() {
			t.FailNow()
		}
		return piped, pid
	}
	for _, test := range []struct {
		option string
		on     bool
		holds  func(lines []events.Event, pid int) bool
	}{
		{"irq-info", true, func(l []events.Event, _ int) bool { return l[0].Flags != "" && l[0].PID == 0 && !l[0].Ticks }},
		{"irq-info", false, func(l []events.Event, _ int) bool { return l[0].Flags == "" }},
		{"record-tgid", true, func(l []events.Event, pid int) bool { return l[0].PID == pid }},
		{"latency-format", true, func(l []events.Event, _ int) bool { return l[0].Flags != "" && !l[0].Ticks }},
		{"userstacktrace", true, func(l []events.Event, _ int) bool {
			return l[1].Kind == events.UserStack && l[2].Kind == events.Frame && l[2].Address == s.say
		}},
		{"stacktrace", true, func(l []events.Event, _ int) bool {
			return l[1].Kind == events.KernelStack && l[2].Kind == events.Frame && l[2].Symbol != ""
		}},
	} {
		t.Run(fmt.Sprint(test.option, "=", test.on), func(t *testing.T) {
			if test.option == "userstacktrace" {
				testkit.NeedArch(t, "amd64")
			}
			was := must(os.ReadFile(in.Path("options/" + test.option)))(t)[0] == '1'
			apply(t, in.SetOption(test.option, test.on))
			defer apply(t, in.SetOption(test.option, was))
			if got, pid := lines(t); !test.holds(got, pid) {
				t.Errorf("got %+v", got)
			}
		})
	}
	t.Run("counter", func(t *testing.T) {
		apply(t, in.SetClock("counter"))
		if got, _ := lines(t); !got[0].Ticks || got[1].Time <= got[0].Time {
			t.Errorf("got %+v", got)
		}
	})
}

func TestLiveTextOfLossesAndLongLines(t *testing.T) {
	s := newSubject(t)
	in := s.instance(t, s.entry)
	apply(t, in.SetBufferSize(16))
	s.run(t, 1000, 0, 3)
	lines, _ := scan(t, bytes.Join(drain(t, in.Path("trace_pipe")), nil))
	if len(lines) == 0 || lines[0].Kind != events.Lost || int(lines[0].Lost)+len(lines)-1 != 1000 {
		t.Errorf("%d lines, starting %+v", len(lines), lines[:min(len(lines), 1)])
	}
	// Where a line is limited to 4 KiB these are cut, with a mark or without.
	apply(t, in.SetBufferSize(128))
	lengths := []int{3970, 3980, 3990, 4000, 4010, 4016, 3}
	for _, length := range lengths {
		s.run(t, 1, 0, length)
	}
	lines, _ = scan(t, bytes.Join(drain(t, in.Path("trace_pipe")), nil))
	for _, e := range lines {
		if e.Address != s.say || e.Truncated == strings.HasSuffix(e.Line, " bad=(fault)") {
			t.Errorf("Truncated is %v for %q", e.Truncated, strings.ReplaceAll(e.Line, "xxxxxxxxxx", ""))
		}
	}
	if len(lines) != len(lengths) {
		t.Errorf("got %d lines for %d calls", len(lines), len(lengths))
	}
}

func tool(t *testing.T, name string, args ...string) []byte {
	return []byte(testkit.Run(t, exec.Command(testkit.NeedTool(t, name), args...)).OK(t).Stdout)
}

// checkToolText allows for the values that other tools print differently.
func (s *subject) checkToolText(t *testing.T, text []byte, pid int) []events.Event {
	t.Helper()
	lines, _ := scan(t, []byte(strings.NewReplacer("small=254", "small=-2", `bad=""`, "bad=(fault)").Replace(string(text))))
	if len(lines) < 4 {
		t.Fatalf("got %s", text)
	}
	s.checkCalls(t, lines, cmp.Or(pid, lines[0].TID))
	return lines
}

func TestGuestTextOfTraceCmd(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "nobtf") // it reads every event's format, and this kernel has the fewest
	if testkit.Kernel() == "arm64" {
		testkit.SkipExpected(t, "this kernel records no user stacks")
	}
	s := newSubject(t)
	in := s.instance(t, s.entry, s.exit)
	apply(t, in.SetOption("userstacktrace", true))
	pid, data := s.run(t, 2, 0, 3), filepath.Join(testkit.TempDir(t), "data")
	tool(t, "trace-cmd", "extract", "-B", in.Name(), "-o", data)
	for _, flag := range []string{"-t", "-l"} {
		lines := s.checkToolText(t, tool(t, "trace-cmd", "report", "-N", flag, "-i", data), pid)
		if lines[1].Kind != events.UserStack {
			t.Errorf("the second line's kind is %v, want %v", lines[1].Kind, events.UserStack)
		}
		if lines[2].Kind != events.Frame {
			t.Errorf("the third line's kind is %v, want %v", lines[2].Kind, events.Frame)
		}
		if lines[2].Address != s.say {
			t.Errorf("the first frame is %#x, want %#x", lines[2].Address, s.say)
		}
		if lines[3].Address == 0 {
			t.Errorf("the second frame has no address: %+v", lines[3])
		}
	}
}

func TestLiveTextOfPerfScript(t *testing.T) {
	s := newSubject(t)
	if testkit.InGuest() {
		testkit.SkipExpected(t, "perf is slow to emulate, so the host is enough")
	}
	data := filepath.Join(testkit.TempDir(t), "data")
	tool(t, "perf", "record", "-qgBN", "--no-bpf-event", "-o", data, "-e", s.entry.Group+":*", "--", s.path, "2", "0", "3")
	lines := s.checkToolText(t, tool(t, "perf", "script", "-i", data), 0)
	if lines[0].Group != s.entry.Group || lines[1].Kind != events.Frame || !strings.HasPrefix(lines[1].Symbol, "say+0x0 ") {
		t.Errorf("got %+v", lines[:2])
	}
	lines = s.checkToolText(t, tool(t, "perf", "script", "-G", "--ns", "-F+pid", "-i", data), 0)
	if lines[0].PID != lines[0].TID {
		t.Errorf("got %+v", lines[0])
	}
}
