package unwind

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// debugger runs a program an instruction at a time.
type debugger interface {
	pid() int
	// resume delivers a signal, unless it is 0, and returns the one with which the program next stops.
	resume(oneStep bool, signal unix.Signal) unix.Signal
	// registers returns them in the order of perf's bits.
	registers() []uint64
}

// ptracer debugs a thread on this machine. It must be used from one goroutine, locked to its thread.
type ptracer struct {
	t   testing.TB
	tid int
}

func startPtraced(t *testing.T, cmd *exec.Cmd) debugger {
	runtime.LockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	check(0, cmd.Start())(t)
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	d := ptracer{t, cmd.Process.Pid}
	d.wait()
	return d
}

func (d ptracer) pid() int { return d.tid }

func (d ptracer) wait() unix.Signal {
	var status unix.WaitStatus
	check(unix.Wait4(d.tid, &status, unix.WALL, nil))(d.t)
	if !status.Stopped() {
		d.t.Fatalf("the program ended: %#x", status)
	}
	return status.StopSignal()
}

func (d ptracer) resume(oneStep bool, signal unix.Signal) unix.Signal {
	request := uintptr(unix.PTRACE_CONT)
	if oneStep {
		request = unix.PTRACE_SINGLESTEP
	}
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, request, uintptr(d.tid), 0, uintptr(signal), 0, 0); errno != 0 {
		d.t.Fatal(errno)
	}
	return d.wait()
}

func (d ptracer) registers() []uint64 {
	var r unix.PtraceRegs
	// Unlike a register set, this request gives the 64-bit layout for a 32-bit program too.
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETREGS, uintptr(d.tid), 0,
		uintptr(unsafe.Pointer(&r)), 0, 0)
	if errno != 0 {
		d.t.Fatal(errno)
	}
	return []uint64{
		r.Rax, r.Rbx, r.Rcx, r.Rdx, r.Rsi, r.Rdi, r.Rbp, r.Rsp, r.Rip, r.Eflags, r.Cs, r.Ss, r.Ds, r.Es, r.Fs, r.Gs,
		r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15,
	}
}

// emulator debugs an arm64 program under qemu, through gdb's remote protocol.
type emulator struct {
	t       testing.TB
	process int
	socket  *bufio.ReadWriter
}

func startEmulated(t *testing.T, cmd *exec.Cmd) debugger {
	socket := filepath.Join(testkit.TempDir(t), "gdb")
	cmd.Path = testkit.NeedTool(t, "qemu-aarch64-static")
	cmd.Args = append([]string{cmd.Path, "-L", "/usr/aarch64-linux-gnu", "-g", socket}, cmd.Args...)
	check(0, cmd.Start())(t)
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	var conn net.Conn
	eventually(t, "qemu listens", func() bool {
		conn, _ = net.Dial("unix", socket)
		return conn != nil
	})
	t.Cleanup(func() { _ = conn.Close() })
	return emulator{t, cmd.Process.Pid, bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn))}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func (e emulator) pid() int { return e.process }

func (e emulator) ask(request string) string {
	var checksum byte
	for _, b := range []byte(request) {
		checksum += b
	}
	fmt.Fprintf(e.socket, "$%s#%02x", request, checksum)
	check(0, e.socket.Flush())(e.t)
	check(e.socket.ReadString('$'))(e.t)
	reply := check(e.socket.ReadString('#'))(e.t)
	check(e.socket.WriteString("+"))(e.t)
	check(0, e.socket.Flush())(e.t)
	return strings.TrimSuffix(reply, "#")
}

func (e emulator) resume(oneStep bool, signal unix.Signal) unix.Signal {
	gdbNumbers := []unix.Signal{5: unix.SIGTRAP, 11: unix.SIGSEGV, 30: unix.SIGUSR1, 31: unix.SIGUSR2}
	action := "c"
	if oneStep {
		action = "s"
	}
	if signal != 0 {
		action = fmt.Sprintf("%s%02x", strings.ToUpper(action), slices.Index(gdbNumbers, signal))
	}
	// Signals and steps are for the first thread. While it steps, the others stand still.
	action += fmt.Sprintf(":%x", e.process)
	if !oneStep {
		action += ";c"
	}
	reply := e.ask("vCont;" + action)
	if reply[0] != 'T' {
		e.t.Fatalf("the program ended: %s", reply)
	}
	return gdbNumbers[check(strconv.ParseUint(reply[1:3], 16, 5))(e.t)]
}

func (e emulator) registers() []uint64 {
	values := make([]uint64, 33)
	check(binary.Decode(check(hex.DecodeString(e.ask("g")))(e.t), binary.LittleEndian, values))(e.t)
	return values
}

// shadowStack knows the true callers, from having watched every call and return.
type shadowStack struct {
	machine *Machine
	// outer has the callers of main.
	outer []uint64
	calls []shadowCall
}

// shadowCall ends when the program is at address with the stack pointer at sp, or a little above.
type shadowCall struct {
	address, sp uint64
	// interrupted marks where a signal came. qemu may not stop there again, as it steps too far after a system call.
	interrupted bool
}

func (s *shadowStack) truth(pc uint64) []uint64 {
	all := []uint64{pc}
	for _, call := range slices.Backward(s.calls) {
		all = append(all, call.address)
	}
	return append(all, s.outer...)
}

// link returns what the return address would be if a call had just been made.
func (s *shadowStack) link(now *Sample) uint64 {
	if s.machine == ARM64 {
		return now.Registers.values[s.machine.link] & (1<<48 - 1) // without a signature
	}
	return binary.LittleEndian.Uint64(now.Stack) & (1<<(8*s.machine.wordSize) - 1)
}

func (s *shadowStack) observe(before, now *Sample, signalled bool) {
	m := s.machine
	pc, sp := now.Registers.pc, now.Registers.values[m.sp]
	oldPC, oldSP := before.Registers.pc, before.Registers.values[m.sp]
	link, last := s.link(now), len(s.calls)-1
	follows := link-oldPC-1 < 15
	if m == ARM64 {
		follows = link == oldPC+4
	}
	switch {
	case signalled:
		s.calls = append(s.calls, shadowCall{oldPC, oldSP, true}, shadowCall{link, sp + m.pushed, false})
	case last >= 0 && (pc == s.calls[last].address || s.calls[last].interrupted) && sp >= s.calls[last].sp:
		s.calls = s.calls[:last]
	case follows && pc != link && sp == oldSP-m.pushed:
		s.calls = append(s.calls, shadowCall{link, oldSP, false})
	}
}

const noTables = " -fno-asynchronous-unwind-tables -fno-unwind-tables"

// TestEveryInstruction steps through calls, prologues, stubs, lazy binding, the vDSO and a signal handler.
func TestEveryInstruction(t *testing.T) {
	const arm64GCC, arm64Clang = "aarch64-linux-gnu-gcc", "clang --target=aarch64-linux-gnu"
	for _, c := range []struct {
		build   string
		machine *Machine
		// whole is the least share of stacks, in percent, that must be. None may ever have a false frame.
		whole int
	}{
		{"gcc -O0", AMD64, 100},
		{"gcc -O2 -s -rdynamic", AMD64, 100},
		{"gcc -O2 -static", AMD64, 99},
		{"gcc -O2 -g" + noTables, AMD64, 100},
		{"gcc -O2" + noTables, AMD64, 90},
		{"gcc -O0 -s -rdynamic" + noTables, AMD64, 80},
		{"gcc -O2 -s -rdynamic" + noTables, AMD64, 70},
		{"clang -O0", AMD64, 100},
		{"clang -O2 -fuse-ld=lld -Wl,-z,now", AMD64, 100},
		{"clang -O2 -fuse-ld=lld", AMD64, 95},
		{"musl-gcc -O2", AMD64, 70},
		{"musl-gcc -O2 -static", AMD64, 90},
		{"i686-linux-gnu-gcc -O2 -static", I386, 50},
		{arm64GCC + " -O0", ARM64, 95},
		{arm64GCC + " -O2 -mbranch-protection=standard", ARM64, 95},
		{arm64GCC + " -O2 -s -rdynamic" + noTables, ARM64, 70},
		{arm64Clang + " -O0", ARM64, 95},
		{arm64Clang + " -O2", ARM64, 95},
		{arm64Clang + " -O2" + noTables, ARM64, 90},
	} {
		t.Run(c.build, func(t *testing.T) {
			recipe := c.build + ` "$1" -o "$OUT"`
			path := testkit.Script("shapes", recipe, "testdata/shapes.c").Needs(strings.Fields(c.build)[0]).Path(t)
			start := startPtraced
			if c.machine == ARM64 {
				start = startEmulated
			}
			statuses := stepThrough(t, start(t, exec.Command(path)), c.machine)
			total := 0
			for _, count := range statuses {
				total += count
			}
			t.Log(statuses)
			if total < 300 {
				t.Errorf("only %d instructions ran", total)
			}
			if 100*statuses[Whole] < c.whole*total {
				t.Errorf("fewer than %d%% of the stacks are whole", c.whole)
			}
		})
	}
}

func stepThrough(t *testing.T, d debugger, machine *Machine) map[Status]int {
	if signal := d.resume(false, 0); signal != unix.SIGUSR2 {
		t.Fatalf("stopped by %v", signal)
	}
	p, memory := readProcess(t, d.pid()), openMemory(t, d.pid())
	take := func() *Sample { return newSample(machine, d.registers(), memory, p, 32<<10) }
	var u Unwinder
	for nameOf(u.Unwind(take()).Frames[0]) != "main" {
		d.resume(true, 0)
	}
	sample := take()
	start := u.Unwind(sample)
	if start.Status != Whole {
		t.Fatalf("in main: %v, %v", names(start), start.Status)
	}
	shadow := shadowStack{machine: machine, outer: addresses(start)[1:]}
	statuses := map[Status]int{}
	for deliver := unix.Signal(0); ; {
		signal := d.resume(true, deliver)
		if signal == unix.SIGUSR2 {
			return statuses
		}
		before := sample
		sample = take()
		shadow.observe(before, sample, deliver != 0)
		deliver = 0
		if signal == unix.SIGUSR1 {
			deliver = signal
		}
		statuses[checkAgainst(t, &u, *sample, shadow.truth(sample.Registers.pc))]++
	}
}

// checkAgainst also checks that the bytes said to be needed are enough, and that fewer are not.
func checkAgainst(t testing.TB, u *Unwinder, sample Sample, truth []uint64) Status {
	t.Helper()
	unwind := func() Stack {
		stack := u.Unwind(&sample)
		if !isPrefix(addresses(stack), truth) || stack.Status == Whole && len(stack.Frames) != len(truth) {
			t.Fatalf("at %v with %d bytes, %v:\n got %x %v\nwant %x",
				stack.Frames[0].Offset, len(sample.Stack), stack.Status, addresses(stack), names(stack), truth)
		}
		return stack
	}
	stack := unwind()
	if stack.Status != Whole || stack.Needed == 0 {
		return stack.Status
	}
	sample.Stack = sample.Stack[:min(stack.Needed, len(sample.Stack))]
	if status := unwind().Status; status != Whole {
		t.Fatalf("with the %d bytes needed: %v", stack.Needed, status)
	}
	sample.Stack = sample.Stack[:stack.Needed/2]
	if short := unwind(); short.Status != Whole && short.Needed <= len(sample.Stack) {
		t.Fatalf("with half the bytes needed: %v, and %d are said to be enough", short.Status, short.Needed)
	}
	return Whole
}
