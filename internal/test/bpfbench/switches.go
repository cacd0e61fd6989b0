package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx"
)

const roundTrips = 5000

// tracer is a tool to measure under. counts finds the numbers of waits in its output.
type tracer struct {
	name    string
	command []string
	counts  *regexp.Regexp
}

func benchmarkSwitches(rounds int) error {
	ours := regexp.MustCompile(`(?m)^\{"type":"summary".*?"count":(\d+)`)
	tracers := []tracer{
		{name: "nothing"},
		{"runqlat", []string{"runqlat"}, regexp.MustCompile(`-> \d+ +: (\d+)`)},
		{"uprobe sched", []string{"uprobe", "sched", "--json"}, ours},
		{"uprobe sched --by process", []string{"uprobe", "sched", "--json", "--by", "process"}, ours},
	}
	costs, added := make([]samples, len(tracers)), make([]samples, len(tracers))
	for round := range rounds {
		for i, t := range tracers {
			cost, err := t.measure()
			if err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
			costs[i] = append(costs[i], cost)
			added[i] = append(added[i], cost-costs[0][round])
		}
	}
	fmt.Printf("a context switch under nothing: %v µs\n", costs[0])
	for i := 1; i < len(tracers); i++ {
		fmt.Printf("%s adds %v µs, %.2f times what runqlat does\n",
			tracers[i].name, added[i], added[i].median()/added[1].median())
	}
	return nil
}

// measure returns the microseconds that a switch takes, having checked that the tool saw them all.
func (t tracer) measure() (float64, error) {
	if err := waitForSwitchLink(false); err != nil {
		return 0, err
	}
	if t.command == nil {
		return pingPong()
	}
	var output bytes.Buffer
	cmd := exec.Command(t.command[0], t.command[1:]...)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	var cost float64
	err := waitForSwitchLink(true)
	if err == nil {
		cost, err = pingPong()
	}
	if err = errors.Join(err, cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
		return 0, fmt.Errorf("%w\n%s", err, &output)
	}
	counted := 0
	for _, match := range t.counts.FindAllSubmatch(output.Bytes(), -1) {
		n, _ := strconv.Atoi(string(match[1]))
		counted += n
	}
	if counted < 2*roundTrips*99/100 {
		return 0, fmt.Errorf("it counted %d waits in %d switches\n%s", counted, 2*roundTrips, &output)
	}
	return cost, nil
}

// waitForSwitchLink waits until a tool has attached to sched_switch, or until none is attached.
func waitForSwitchLink(attached bool) error {
	const settle = 500 * time.Millisecond
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		links, err := ebpfx.Links()
		if err != nil {
			return err
		}
		onSwitch := slices.ContainsFunc(links, func(l ebpfx.LinkInfo) bool { return l.Target == "sched_switch" })
		if onSwitch == attached {
			time.Sleep(settle)
			return nil
		}
	}
	return fmt.Errorf("waited a minute for attached to sched_switch to be %t", attached)
}

// pingPong passes a byte to and fro between two processes on one CPU, which makes two switches a trip.
func pingPong() (float64, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "ping"), os.NewFile(uintptr(ends[1]), "pong")
	defer ours.Close()
	echo := exec.Command(self, "-echo")
	echo.Stdin, echo.Stderr = theirs, os.Stderr
	if err := errors.Join(echo.Start(), theirs.Close()); err != nil {
		return 0, err
	}
	unpin, err := pin()
	if err != nil {
		return 0, err
	}
	// Most short stretches are not interrupted by the emulator's host, so their median ignores its load.
	const stretch = 5
	costs := make(samples, roundTrips/stretch)
	for i := range costs {
		start := time.Now()
		for range stretch {
			if !transfer(unix.SYS_WRITE, ends[0]) || !transfer(unix.SYS_READ, ends[0]) {
				return 0, errors.New("the other end went away")
			}
		}
		costs[i] = time.Since(start).Seconds() * 1e6 / (2 * stretch)
	}
	return costs.median(), errors.Join(unpin(), ours.Close(), echo.Wait())
}

func echoBytes() {
	if _, err := pin(); err != nil {
		log.Fatal(err)
	}
	for transfer(unix.SYS_READ, 0) {
		transfer(unix.SYS_WRITE, 0)
	}
}

func pin() (unpin func() error, err error) {
	runtime.LockOSThread()
	var before, first unix.CPUSet
	first.Set(0)
	unpin = func() error { return unix.SchedSetaffinity(0, &before) }
	return unpin, errors.Join(unix.SchedGetaffinity(0, &before), unix.SchedSetaffinity(0, &first))
}

// transfer moves one byte behind the Go scheduler's back, so that it wakes no other thread.
func transfer(call uintptr, fd int) bool {
	var b byte
	for {
		n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&b)), 1)
		if errno != unix.EINTR {
			return n == 1
		}
	}
}
