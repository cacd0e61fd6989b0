package unwind

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/analyze/symbols"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	waits = testkit.C("testdata/waits.c", "-O2", "-pthread")
	// waitsWithFramePointers has records for the unwinder to be misled by.
	waitsWithFramePointers = testkit.C("testdata/waits.c", "-O0", "-pthread")
)

// startReady runs a program until it prints "ready", and returns the lines before that.
func startReady(t testing.TB, program string, args ...string) (pid int, lines []string) {
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), "GODEBUG=asyncpreemptoff=1")
	output := bufio.NewScanner(check(cmd.StdoutPipe())(t))
	check(0, cmd.Start())(t)
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for output.Scan() && output.Text() != "ready" {
		lines = append(lines, output.Text())
	}
	return cmd.Process.Pid, lines
}

func threadsOf(t testing.TB, pid int) (tids []int) {
	for _, entry := range check(os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)))(t) {
		tids = append(tids, check(strconv.Atoi(entry.Name()))(t))
	}
	return tids
}

// awaitState waits until every thread is in a state: S for asleep, T for stopped.
func awaitState(t testing.TB, pid int, state string) {
	eventually(t, "every thread is in state "+state, func() bool {
		return !slices.ContainsFunc(threadsOf(t, pid), func(tid int) bool {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/status", pid, tid))
			return !strings.Contains(string(status), "State:\t"+state)
		})
	})
}

// stopAndSample leaves the process stopped, and returns a sample of each thread.
func stopAndSample(t testing.TB, pid int, p *process) map[int]*Sample {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	check(0, unix.Kill(pid, unix.SIGSTOP))(t)
	awaitState(t, pid, "T")
	memory, samples := openMemory(t, pid), map[int]*Sample{}
	for _, tid := range threadsOf(t, pid) {
		d := ptracer{t, tid}
		check(0, unix.PtraceSeize(tid))(t)
		d.wait()
		samples[tid] = newSample(AMD64, d.registers(), memory, p, 256<<10)
		check(0, unix.PtraceDetach(tid))(t)
	}
	awaitState(t, pid, "T")
	return samples
}

// sampleWaiting returns a sample of the thread that waits in a function, and what the program printed.
func sampleWaiting(t testing.TB, function, program string, args ...string) (*Sample, []string) {
	pid, lines := startReady(t, program, args...)
	awaitState(t, pid, "S")
	var u Unwinder
	for _, sample := range stopAndSample(t, pid, readProcess(t, pid)) {
		if slices.Contains(names(u.Unwind(sample)), function) {
			return sample, lines
		}
	}
	t.Fatalf("no thread is in %s", function)
	return nil, nil
}

var euStackLine = regexp.MustCompile(`(?m)^TID (\d+):|^#\d+ +0x(\w+)`)

// compareWithElfutils stops a process, and checks that every thread's stack is whole, and as eu-stack has it.
func compareWithElfutils(t *testing.T, u *Unwinder, pid int, p *process) {
	t.Helper()
	samples := stopAndSample(t, pid, p)
	cmd := exec.Command(testkit.NeedTool(t, "eu-stack"), "-q", "-n", "0", "--debuginfo-path=", "-p", strconv.Itoa(pid))
	cmd.Env = []string{} // no debuginfod
	truth, tid := map[int][]uint64{}, 0
	for _, m := range euStackLine.FindAllStringSubmatch(string(check(cmd.Output())(t)), -1) {
		if m[1] != "" {
			tid = check(strconv.Atoi(m[1]))(t)
		} else {
			truth[tid] = append(truth[tid], check(strconv.ParseUint(m[2], 16, 64))(t))
		}
	}
	for tid, sample := range samples {
		if status := checkAgainst(t, u, *sample, truth[tid]); status != Whole {
			t.Errorf("%v: %v", status, names(u.Unwind(sample)))
		}
	}
}

func TestAgreesWithElfutils(t *testing.T) {
	for name, c := range map[string]struct {
		program  *testkit.Fixture
		argument string
	}{
		"200 frames":     {waits, "200"},
		"thread":         {waits, "thread"},
		"signal":         {waits, "signal"},
		"static thread":  {testkit.C("testdata/waits.c", "-O2", "-pthread", "-static", "-s"), "thread"},
		"rust":           {testkit.Rust("testdata/waits.rs"), ""},
		"optimised rust": {testkit.Rust("testdata/waits.rs", "-O"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			pid, _ := startReady(t, c.program.Path(t), c.argument)
			awaitState(t, pid, "S")
			compareWithElfutils(t, new(Unwinder), pid, readProcess(t, pid))
		})
	}
}

func TestBusyInterpretersAgreeWithElfutils(t *testing.T) {
	const samples = 10
	for program, script := range map[string]string{
		"/bin/bash": `f() { if (($1)); then f $(($1 - 1)); else x=${PATH//:/ }; fi; }; echo ready; while :; do f 9; done`,
		"/usr/bin/python3": "import json, time\nprint('ready', flush=True)\n" +
			"while True: sorted(json.loads(json.dumps([[time.time()]] * 9)), key=lambda x: repr(x))",
	} {
		t.Run(program, func(t *testing.T) {
			testkit.NeedFile(t, program)
			pid, _ := startReady(t, testkit.CopyFile(t, program), "-c", script)
			p := readProcess(t, pid)
			var u Unwinder
			for range samples {
				compareWithElfutils(t, &u, pid, p)
				check(0, unix.Kill(pid, unix.SIGCONT))(t)
				awaitState(t, pid, "R")
			}
		})
	}
}

func TestWhereStacksEnd(t *testing.T) {
	musl := testkit.Script("waits", `musl-gcc -O2 "$1" -o "$OUT"`, "testdata/waits.c").Needs("musl-gcc")
	for _, c := range []struct {
		program  *testkit.Fixture
		argument string
		// want matches the names of the callers of waits.
		want   string
		status Status
	}{
		{waits, "altstack", `nest nest nest (in_thread )?(on_signal )?\S+ \S*kill`, OtherStack},
		{waits, "coroutine", ``, OtherStack},
		{waits, "5000", `(nest )+nest`, TooManyFrames},
		{waitsWithFramePointers, "jit", `\? generated main \S+ \S+ _start`, Whole},
		{waitsWithFramePointers, "frameless-jit", `\?`, NoTable},
		{musl, "1", `nest nest main \?`, Whole},
		{musl, "thread", `nest nest nest in_thread \?`, Whole},
		{musl, "signal", `nest nest nest (in_thread )?(on_signal )?\S+ kill interrupted main \?`, Whole},
	} {
		t.Run(c.argument, func(t *testing.T) {
			sample, _ := sampleWaiting(t, "waits", c.program.Path(t), c.argument)
			stack := new(Unwinder).Unwind(sample)
			all := names(stack)
			got := strings.Join(all[slices.Index(all, "waits")+1:], " ")
			if !regexp.MustCompile("^" + c.want + "$").MatchString(got) {
				t.Errorf("got %s, want %s", got, c.want)
			}
			if stack.Status != c.status {
				t.Errorf("got %v, want %v", stack.Status, c.status)
			}
		})
	}
}

func TestStaleReturnAddressInGeneratedCode(t *testing.T) {
	sample, _ := sampleWaiting(t, "waits", waits.Path(t), "stale-jit")
	var u Unwinder
	if status := u.Unwind(sample).Status; status != NoTable {
		t.Errorf("got %v", status)
	}
	for i := range mappedIn(sample).mappings {
		mappedIn(sample).mappings[i].KeepsFramePointer = true
	}
	if status := u.Unwind(sample).Status; status != Whole {
		t.Errorf("once vouched for, got %v", status)
	}
}

func TestGoAgreesWithItsRuntime(t *testing.T) {
	const oldGo = "/usr/lib/go-1.19/bin/go"
	cgo := testkit.Script("gostacks", `CGO_ENABLED=1 go build -buildmode=pie -ldflags='-s -w' -o "$OUT" "$1"/*.go`,
		"testdata/gostacks").Needs("go", "gcc")
	for name, program := range map[string]*testkit.Fixture{
		"stripped": testkit.Go("testdata/gostacks/main.go", "-ldflags=-s -w"),
		"cgo":      cgo,
		"1.19": testkit.Script("gostacks", `cp "$1" "$DIR"; cd "$DIR"; GO111MODULE=off GOROOT= `+oldGo+
			` build -ldflags='-s -w' -o "$OUT" main.go`, "testdata/gostacks/main.go").Needs(oldGo),
	} {
		for _, argument := range []string{"calls", "fault"} {
			t.Run(name+" "+argument, func(t *testing.T) {
				sample, want := sampleWaiting(t, "main.waits", program.Path(t), argument)
				checkGoCallers(t, new(Unwinder).Unwind(sample), want)
			})
		}
	}
	t.Run("in C", func(t *testing.T) {
		sample, _ := sampleWaiting(t, "runtime.asmcgocall", cgo.Path(t), "c")
		stack := new(Unwinder).Unwind(sample)
		if last := nameOf(stack.Frames[len(stack.Frames)-1]); last != "runtime.asmcgocall" {
			t.Errorf("the stack goes on to %s", last)
		}
		if stack.Status != OtherStack {
			t.Errorf("got %v", stack.Status)
		}
	})
}

// checkGoCallers compares the callers of main.waits with what the program printed.
func checkGoCallers(t *testing.T, stack Stack, want []string) {
	t.Helper()
	var resolver symbols.Resolver
	var got []string
	for _, frame := range stack.Frames[slices.Index(names(stack), "main.waits")+1:] {
		for _, call := range resolver.Frames(frame.File, frame.Site()) {
			got = append(got, fmt.Sprintf("%s:%d", call.Func, call.Line))
		}
	}
	// The runtime hides its own wrappers.
	got = slices.DeleteFunc(got, regexp.MustCompile(`^runtime\.(deferCallSave|runOpenDeferFrame)`).MatchString)
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	if stack.Status != Whole {
		t.Fatalf("got %v", stack.Status)
	}
}

func TestEveryGoInstruction(t *testing.T) {
	for machine, start := range map[*Machine]func(*testing.T, *exec.Cmd) debugger{
		AMD64: startPtraced, ARM64: startEmulated,
	} {
		t.Run(machine.name, func(t *testing.T) {
			recipe := "GOARCH=" + machine.name + ` go build -ldflags='-s -w' -o "$OUT" "$1"`
			path := testkit.Script("gostacks", recipe, "testdata/gostacks/main.go").Needs("go").Path(t)
			output := check(os.Create(testkit.TempDir(t) + "/output"))(t)
			defer output.Close()
			cmd := exec.Command(path, "fault", "stepped")
			cmd.Env, cmd.Stdout = []string{"GODEBUG=asyncpreemptoff=1"}, output
			d := start(t, cmd)
			for signal := unix.Signal(0); signal != unix.SIGUSR2; {
				signal = d.resume(false, signal)
			}
			want := strings.Fields(strings.TrimSuffix(string(check(os.ReadFile(output.Name()))(t)), "ready\n"))
			p, memory := readProcess(t, d.pid()), openMemory(t, d.pid())
			var u Unwinder
			for range 120 {
				checkGoCallers(t, u.Unwind(newSample(machine, d.registers(), memory, p, 8<<10)), want)
				d.resume(true, 0)
			}
		})
	}
}

// slotOf returns the offset in a sample's stack of the first copy of an address.
func slotOf(sample *Sample, address uint64) int {
	for offset := 0; ; offset += 8 {
		if binary.LittleEndian.Uint64(sample.Stack[offset:]) == address {
			return offset
		}
	}
}

func TestKernelReturnProbes(t *testing.T) {
	sample, _ := sampleWaiting(t, "waits", waits.Path(t), "3")
	var u Unwinder
	truth := addresses(u.Unwind(sample))
	sp, slot := sample.Registers.values[AMD64.sp], slotOf(sample, truth[3])

	binary.LittleEndian.PutUint64(sample.Stack[slot:], trampoline)
	if status := checkAgainst(t, &u, *sample, truth); status != ReturnProbe {
		t.Errorf("with an unknown return address: %v", status)
	}
	mappedIn(sample).pending = map[uint64]uint64{sp + uint64(slot): truth[3]}
	if status := checkAgainst(t, &u, *sample, truth); status != Whole {
		t.Errorf("with a known return address: %v", status)
	}

	// The return probe fires with the address popped, and put in the PC.
	sample.Returned, sample.Stack = true, sample.Stack[slot+8:]
	sample.Registers.pc = truth[3]
	sample.Registers.set(AMD64.sp, sp+uint64(slot)+8)
	if status := checkAgainst(t, &u, *sample, truth[3:]); status != Whole {
		t.Errorf("after the return: %v", status)
	}
	if !u.Unwind(sample).Frames[0].AfterCall {
		t.Error("the first frame is not at its call")
	}
}

func TestBadReturnAddresses(t *testing.T) {
	sample, _ := sampleWaiting(t, "waits", waits.Path(t), "3")
	var u Unwinder
	truth := addresses(u.Unwind(sample))
	slot := sample.Stack[slotOf(sample, truth[3]):]
	for address, want := range map[uint64]Status{2: Unmapped, 0x6418ec8348d38948: Unmapped, truth[3] + 1: BadReturn} {
		binary.LittleEndian.PutUint64(slot, address)
		if status := checkAgainst(t, &u, *sample, truth); status != want {
			t.Errorf("%#x gives %v, want %v", address, status, want)
		}
	}
}

// Damage can turn one sound rule into another, so this asks only for an end, and that the damage be noticed.
func TestDamagedTablesCutTheStack(t *testing.T) {
	sample, _ := sampleWaiting(t, "waits", waits.Path(t), "signal")
	content, path := check(os.ReadFile(waits.Path(t)))(t), testkit.TempDir(t)+"/damaged"
	var u Unwinder
	program := u.Unwind(sample).Frames[1].File
	table := program.ELF().Section(".eh_frame")
	sound := mappedIn(sample).mappings
	random, statuses := rand.New(rand.NewPCG(1, 2)), map[Status]int{}
	for range 300 {
		damaged := slices.Clone(content)
		for range 6 {
			damaged[table.Offset+random.Uint64N(table.Size)] = byte(random.Uint32())
		}
		check(0, os.WriteFile(path, damaged, 0o755))(t)
		file, p := check(elfsym.Open(path))(t), &process{mappings: slices.Clone(sound)}
		for i := range p.mappings {
			if p.mappings[i].File == program {
				p.mappings[i].File = file
			}
		}
		sample.Process = p
		statuses[u.Unwind(sample).Status]++
		check(0, file.Close())(t)
	}
	if statuses[DamagedTable] == 0 {
		t.Errorf("got %v", statuses)
	}
	if len(u.rules.modules) > keptModules {
		t.Errorf("%d files are kept", len(u.rules.modules))
	}
}

func TestKnownAddressesNeedNoAllocation(t *testing.T) {
	for _, argument := range []string{"signal", "jit"} {
		sample, _ := sampleWaiting(t, "waits", waitsWithFramePointers.Path(t), argument)
		var u Unwinder
		if allocations := testing.AllocsPerRun(10, func() { u.Unwind(sample) }); allocations != 0 {
			t.Errorf("%s: %v allocations", argument, allocations)
		}
	}
}

func BenchmarkTwentyFrames(b *testing.B) {
	sample, _ := sampleWaiting(b, "waits", waitsWithFramePointers.Path(b), "13")
	var u Unwinder
	if stack := u.Unwind(sample); len(stack.Frames) != 20 {
		b.Fatal(names(stack))
	}
	b.ReportAllocs()
	for b.Loop() {
		u.Unwind(sample)
	}
}
