package scheduler

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"sort"
	"strconv"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/sorting"
)

// waitsIn names the kernel's functions that say why a thread under them blocks. Which of them are inlined
// differs from build to build, so most reasons have several.
var waitsIn = map[model.WaitReason][]string{
	model.OnLock: {
		"do_futex", "futex_wait", "futex_wait_queue", "futex_wait_queue_me", "futex_wait_multiple", "futex_lock_pi",
		"fcntl_setlk", "locks_lock_inode_wait", "__do_sys_flock", "do_semtimedop", "__do_semtimedop",
	},
	model.OnSleep: {"hrtimer_nanosleep", "do_nanosleep", "hrtimer_nanosleep_restart", "common_nsleep"},
	model.OnDisk: {
		"io_schedule", "io_schedule_timeout", "do_fsync", "vfs_fsync_range", "ksys_sync", "balance_dirty_pages",
		"jbd2_log_wait_commit", "wait_transaction_locked", "submit_bio_wait",
	},
	model.OnNetwork: {
		"tcp_recvmsg", "tcp_sendmsg", "udp_recvmsg", "udpv6_recvmsg", "inet_recvmsg", "inet6_recvmsg", "inet_sendmsg",
		"inet6_sendmsg", "inet_csk_accept", "__inet_stream_connect", "sk_wait_data", "sk_stream_wait_memory",
	},
	model.OnSocket: {
		"unix_stream_read_generic", "unix_stream_sendmsg", "unix_dgram_recvmsg", "__unix_dgram_recvmsg",
		"unix_dgram_sendmsg", "unix_accept", "unix_wait_for_peer",
	},
	model.OnPipe: {
		"pipe_read", "pipe_write", "anon_pipe_read", "anon_pipe_write", "fifo_open", "pipe_wait_readable",
		"pipe_wait_writable",
	},
	model.OnPoll:      {"ep_poll", "do_epoll_wait", "do_select", "core_sys_select", "do_sys_poll", "io_cqring_wait"},
	model.OnPageFault: {"handle_mm_fault", "do_user_addr_fault", "do_page_fault"},
	model.OnChild:     {"do_wait", "kernel_wait4", "kernel_waitid", "wait_for_vfork_done", "kernel_clone"},
	model.OnTerminal:  {"n_tty_read", "n_tty_write", "tty_read"},
	model.OnSignal:    {"sigsuspend", "do_sigtimedwait", "__do_sys_pause", "signalfd_read", "signalfd_read_iter"},
	model.OnStop:      {"do_signal_stop", "ptrace_stop", "do_freezer_trap", "__refrigerator"},
	forking:           {"copy_process"},
}

// forking is no reason. It marks a wait under kernel_clone that is for memory or a lock, and not for the child.
const forking model.WaitReason = "forking"

// An x86 kernel has one of three unwinders. The smallest guesses: it takes every address of code on the stack for a
// frame, even one left by an earlier system call. They are told apart by their functions.
const inEveryX86Unwinder = "unwind_get_return_address_ptr"

var inExactX86Unwinders = []string{"unwind_init", "update_stack_state", "unwind_dump"}

// kernelReasons are the addresses of those functions, in order.
type kernelReasons []kernelFunction

type kernelFunction struct {
	start, end uint64
	reason     model.WaitReason
}

// readReasons returns none if the kernel hides its addresses, or guesses its frames.
func readReasons() kernelReasons {
	file, err := os.Open("/proc/kallsyms")
	if err != nil {
		return nil
	}
	defer file.Close()
	return parseReasons(file)
}

// parseReasons reads lines such as "ffffffff81000000 T name". The kernel's own are in order, so each ends the last.
func parseReasons(kallsyms io.Reader) (reasons kernelReasons) {
	reasonOf := map[string]model.WaitReason{}
	for reason, names := range waitsIn {
		for _, name := range names {
			reasonOf[name] = reason
		}
	}
	var open kernelFunction
	var isX86, isExact bool
	lines := bufio.NewScanner(kallsyms)
	for lines.Scan() {
		digits, rest, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		_, name, _ := bytes.Cut(rest, []byte(" "))
		name, _, _ = bytes.Cut(name, []byte(".")) // a compiler's copy, such as pipe_read.isra.0
		isX86 = isX86 || string(name) == inEveryX86Unwinder
		isExact = isExact || slices.Contains(inExactX86Unwinders, string(name))
		reason := reasonOf[string(name)]
		if reason == "" && open.reason == "" {
			continue
		}
		address, _ := strconv.ParseUint(string(digits), 16, 64) // hidden ones are 0
		if open.reason != "" && address == open.start {
			continue // another name for it
		}
		if open.reason != "" && address > open.start {
			open.end = address
			reasons = append(reasons, open)
		}
		open = kernelFunction{start: address, reason: reason}
	}
	if isX86 && !isExact {
		return nil
	}
	sorting.Sort(reasons, func(a, b kernelFunction) int { return cmp.Compare(a.start, b.start) })
	return reasons
}

// of returns the reason of the outermost frame that has one: a socket that waits for the disk is still a socket.
// But any system call can fault on the memory that it is given, and then waits for that alone.
func (k kernelReasons) of(callchain []byte) (outermost model.WaitReason) {
	const wordSize = 8
	for frame := range slices.Chunk(callchain, wordSize) {
		call := binary.NativeEndian.Uint64(frame) - 1 // a return address may be past its function's end
		i := sort.Search(len(k), func(i int) bool { return k[i].end > call })
		switch {
		case i == len(k) || k[i].start > call:
		case k[i].reason == model.OnPageFault:
			return model.OnPageFault
		case k[i].reason == forking:
			return ""
		default:
			outermost = k[i].reason
		}
	}
	return outermost
}
