package semaphore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/procs"
)

const (
	followOptions = unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE |
		unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACESYSGOOD
	// systemCallStop is the signal that PTRACE_O_TRACESYSGOOD reports at a system call.
	systemCallStop = unix.SIGTRAP | 0x80
	// compatClose is the number of close in a 32-bit process, on x86 and Arm alike.
	compatClose = 6
)

// keeper is the state of the keeper's process.
type keeper struct {
	order order
	// busy is held from taking a thread's stop until resuming it. Exiting in between would lose its signal.
	busy sync.Mutex
	// loading has the threads whose process may yet load a library. They stop at each system call.
	loading map[int]bool
	// linking remembers the answers of linksLibraries.
	linking map[procs.Version]bool
}

// KeeperMain is the keeper's process. It runs on the main thread, from which all ptrace requests must then come.
func KeeperMain([]string) int {
	signal.Ignore(os.Interrupt, unix.SIGTERM, unix.SIGHUP, unix.SIGPIPE) // it ends with the run
	k := &keeper{loading: map[int]bool{}, linking: map[procs.Version]bool{}}
	if json.NewDecoder(os.Stdin).Decode(&k.order) != nil {
		return 1
	}
	const firstExtraFile = 3
	for i, image := range k.order.Images {
		image.file = procs.Identify(os.NewFile(uintptr(firstExtraFile+i), "probed file"))
	}
	failure := ""
	if err := k.order.Scope.EachThread(k.seize); err != nil {
		failure = err.Error()
	}
	_ = json.NewEncoder(os.Stdout).Encode(failure) // if the run has died, the read below ends at once

	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		k.busy.Lock()
		k.lowerAll()
		os.Exit(0) // which detaches from every thread, and resumes those that wait for us
	}()
	k.follow()
	select {}
}

// seize starts to follow a thread, without stopping it.
func (k *keeper) seize(tid int) error {
	if err := ptrace(unix.PTRACE_SEIZE, tid, 0, followOptions); err != nil {
		tracer := procs.Tracer(tid)
		switch {
		case tracer == os.Getpid(), !procs.Running(tid): // one that we follow has started it, or it has ended
			return nil
		case tracer != 0:
			return fmt.Errorf("process %d already ptraces thread %d", tracer, tid)
		}
		return fmt.Errorf("cannot ptrace thread %d: %w", tid, err)
	}
	if k.order.Scope.OnExec {
		return nil
	}
	lacksLibrary, err := setAll(k.order.Images, tid, true)
	if lacksLibrary {
		err = unix.PtraceInterrupt(tid) // only a thread that has stopped can be made to stop at system calls
	}
	if err != nil && procs.Running(tid) {
		return fmt.Errorf("cannot change the memory of thread %d: %w", tid, err)
	}
	return nil
}

// follow returns once no thread is left.
func (k *keeper) follow() {
	for {
		var info unix.Siginfo
		err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT|unix.WALL, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return
		}
		k.busy.Lock()
		var status unix.WaitStatus
		tid, _ := unix.Wait4(-1, &status, unix.WALL|unix.WNOHANG, nil) // an error shows again above
		if tid > 0 && status.Stopped() {
			k.answer(tid, status)
		} else {
			delete(k.loading, tid)
		}
		k.busy.Unlock()
	}
}

// answer lets a stopped thread go on as it would have. Requests fail only for a thread that has been killed.
func (k *keeper) answer(tid int, status unix.WaitStatus) {
	event, received := int(status>>16), status.StopSignal()
	var deliver unix.Signal
	switch {
	case event == unix.PTRACE_EVENT_STOP && received != unix.SIGTRAP: // job control, which lasts until SIGCONT
		_ = ptrace(unix.PTRACE_LISTEN, tid, 0, 0)
		return
	case event == unix.PTRACE_EVENT_EXEC:
		k.raise(tid)
	case event == unix.PTRACE_EVENT_STOP: // a new thread or process, which has its parent's semaphores
		if k.hasLibrary() {
			k.raise(tid)
		}
	case received == systemCallStop:
		// A loader closes a library once it has mapped it, and before it runs any of its code.
		if entersClose(tid) {
			k.raise(tid)
		}
	case event == 0:
		deliver = received
	}
	if k.loading[tid] {
		_ = unix.PtraceSyscall(tid, int(deliver))
	} else {
		_ = unix.PtraceCont(tid, int(deliver))
	}
}

func (k *keeper) raise(tid int) {
	lacksLibrary, _ := setAll(k.order.Images, tid, true) // what worked at the start fails only if it has been killed
	// A library that came by dlopen can go and come again. A process that was running already is spared that watch.
	k.loading[tid] = lacksLibrary || k.order.Scope.OnExec && k.hasLibrary() && !k.linksLibraries(tid)
}

func (k *keeper) hasLibrary() bool {
	return slices.ContainsFunc(k.order.Images, func(i *image) bool { return i.Library })
}

// linksLibraries reports whether a thread's program links all the libraries, which it can then never unload.
func (k *keeper) linksLibraries(tid int) bool {
	path := fmt.Sprintf("/proc/%d/exe", tid)
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	id := procs.VersionOf(info)
	links, known := k.linking[id]
	if known {
		return links
	}
	if program, err := elfsym.Open(path); err == nil {
		linked, _ := program.Libraries() // one that is not found counts as not linked
		unlinked := func(i *image) bool { return i.Library && !slices.ContainsFunc(linked, i.file.IsAt) }
		links = !slices.ContainsFunc(k.order.Images, unlinked)
		program.Close()
	}
	k.linking[id] = links
	return links
}

// lowerAll looks twice, as a process may fork just before its semaphores are lowered.
func (k *keeper) lowerAll() {
	for range 2 {
		pids, _ := procs.All() // without /proc, none was raised
		for _, pid := range pids {
			tids, _ := procs.Threads(pid) // one that has just exited has none
			i := slices.IndexFunc(tids, func(tid int) bool {
				return procs.Tracer(tid) == os.Getpid() && procs.Running(tid)
			})
			if i >= 0 {
				_, _ = setAll(k.order.Images, tids[i], false)
			}
		}
	}
}

// entersClose reports whether a thread that has stopped at a system call may be about to close a file.
func entersClose(tid int) bool {
	var info struct { // the start of struct ptrace_syscall_info
		operation uint8
		_         [23]byte
		number    uint64
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(tid),
		unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	if errno != 0 {
		return true // on a kernel that does not say, any call may be
	}
	return info.operation == unix.PTRACE_SYSCALL_INFO_ENTRY && (info.number == unix.SYS_CLOSE || info.number == compatClose)
}

func ptrace(request, tid int, address, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
