package scheduler

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
)

// everyTask stands for a thread's id in an event that is on a CPU alone.
const everyTask = -1

// identity starts every sample and ends every other record.
const identity = unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME

// An eventSet is the open events and their buffers, of which each CPU has two. The large copies of stacks have one to
// themselves, so that an overflow there costs a wait its stack, and never its length.
type eventSet struct {
	states, stacks []*perfevent.Buffer
	fds            []int
	// clocks has those of the fds that a [pace] chooses between.
	clocks map[clockSet][]int
	// kinds says by its id what an event's samples are.
	kinds     map[uint64]kind
	sampling  model.Sampling
	registers int
	// tracepoints is nil without them, and degraded says why if they were asked for.
	tracepoints *tracepoints
	degraded    error
	// byHandovers says that the threads have no records of their own for switches. See switches.go.
	byHandovers bool
	// marking says that each CPU marks its switches, and switchFD is one of the events on sched_switch. See marks.go.
	marking  bool
	switchFD int
	// threads are those that the events were opened on. It is empty if they are on the CPUs.
	threads []int
	// takesNewThreads says that the threads which they start get the events too.
	takesNewThreads bool
	// onlyPids, if there are any, are the processes to follow, even where their children get the events too.
	onlyPids []int
	// onCPUs are the events that a CPU needs when it comes online, which hotplug tells.
	onCPUs  []event
	hotplug *perfevent.Hotplug
}

// An event is opened once for each of its buffers, as an inherited one can only write to the buffer of a CPU.
type event struct {
	kind    kind
	attr    unix.PerfEventAttr
	buffers []*perfevent.Buffer
}

func openEvents(options Options) (_ *eventSet, err error) {
	s := &eventSet{kinds: map[uint64]kind{}, clocks: map[clockSet][]int{}, sampling: options.Sampling}
	s.registers = bits.OnesCount64(options.Sampling.Registers)
	defer func() {
		if err != nil {
			err = errors.Join(err, s.close())
		}
	}()
	if s.hotplug, err = perfevent.WatchHotplug(); err != nil {
		return nil, err
	}
	if err := s.mapBuffers(options.BufferBytes); err != nil {
		return nil, err
	}
	if options.Tracepoints != nil {
		s.degraded = s.openTracepoints(options.Tracepoints)
	}
	if options.Processes == nil {
		return s, s.follow(everyTask, 0)
	}
	if s.tracepoints != nil {
		s.byHandovers = true
		if _, err := s.markIfNeeded(); err != nil {
			return nil, err
		}
		if err := s.open(s.clock(cpuSample, sparsePeriod, unix.PerfBitDisabled), everyTask); err != nil {
			return nil, err
		}
	}
	err = s.followAll(*options.Processes)
	if errors.Is(err, unix.EMFILE) {
		const perCPU = 4
		return nil, fmt.Errorf("each thread needs %d file descriptors; raise `ulimit -n`", perCPU*len(s.states))
	}
	return s, err
}

func (s *eventSet) mapBuffers(stateBytes int) (err error) {
	const wakePercent = 20
	// The sizes are for a machine of few CPUs. With more, each gets less.
	share := func(most, least int) perfevent.BufferOptions {
		const fewCPUs = 4
		size := max(min(most, most*fewCPUs/runtime.NumCPU()), least)
		return perfevent.BufferOptions{Size: size, Least: least / 2, WakePercent: wakePercent}
	}
	states := share(2<<20, 512<<10)
	if stateBytes > 0 {
		const leastBytes = 64 << 10 // a smaller one always counts as full
		states.Size = max(stateBytes, leastBytes)
		states.Least = states.Size
	}
	if s.states, err = perfevent.MapAll(states); err != nil {
		return err
	}
	s.stacks, err = perfevent.MapAll(share(8<<20, 1<<20))
	return err
}

func (s *eventSet) followAll(processes procs.Scope) error {
	inherit := processes.InheritBits()
	s.takesNewThreads = inherit != 0
	if inherit == perfevent.BitsInheritThreads {
		s.onlyPids = processes.Pids
	}
	return processes.EachThread(func(tid int) error {
		err := s.follow(tid, inherit)
		if errors.Is(err, unix.EINVAL) && inherit == perfevent.BitsInheritThreads {
			inherit = perfevent.BitsInheritAll // before Linux 5.13, new threads come only together with children
			err = s.follow(tid, inherit)
		}
		if err == nil {
			s.threads = append(s.threads, tid)
		}
		return err
	})
}

// leavesOut reports a child that has no calls to explain.
func (s *eventSet) leavesOut(pid int32) bool {
	return len(s.onlyPids) > 0 && !slices.Contains(s.onlyPids, int(pid))
}

// follow opens the events of a thread, or of [everyTask].
func (s *eventSet) follow(tid int, flags uint64) error {
	life := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Bits: flags | unix.PerfBitTask}
	if !s.byHandovers {
		life.Bits |= unix.PerfBitContextSwitch
	}
	if err := s.open(event{exited, life, s.states}, tid); err != nil {
		return err
	}
	stops := s.withStack(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CONTEXT_SWITCHES, 1, flags)
	if s.tracepoints != nil { // a tracepoint's samples are not shared with other tools; see shared.go
		stops.Type, stops.Config = unix.PERF_TYPE_TRACEPOINT, uint64(s.tracepoints.switchID)
	}
	stops.Sample_type |= unix.PERF_SAMPLE_CALLCHAIN
	stops.Bits |= unix.PerfBitExcludeCallchainUser
	if err := s.open(event{stopSample, stops, s.stacks}, tid); err != nil {
		return err
	}
	if err := s.open(s.clock(clockSample, samplePeriod, flags), tid); err != nil {
		return err
	}
	switch {
	case s.tracepoints != nil:
		wakes := s.withStack(unix.PERF_TYPE_TRACEPOINT, uint64(s.tracepoints.wakingID), 1, flags)
		wakes.Sample_type |= unix.PERF_SAMPLE_RAW
		return s.open(event{wakerSample, wakes, s.stacks}, tid)
	case tid != everyTask:
		return s.open(s.clock(clockSample, sparsePeriod, flags|unix.PerfBitDisabled), tid)
	default:
		return nil
	}
}

// clock returns an event that samples whatever runs under it.
func (s *eventSet) clock(kind kind, period time.Duration, flags uint64) event {
	flags |= unix.PerfBitExcludeIdle
	return event{kind, s.withStack(unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK, uint64(period), flags), s.stacks}
}

func (s *eventSet) withStack(source uint32, config, period, flags uint64) unix.PerfEventAttr {
	// The kernel takes a multiple of eight that is under 64 KB.
	const wordSize, mostBytes = 8, 1<<16 - 8
	attr := unix.PerfEventAttr{Type: source, Config: config, Sample: period, Bits: flags}
	if s.registers > 0 {
		attr.Sample_type = unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER
		attr.Sample_regs_user = s.sampling.Registers
		attr.Sample_stack_user = uint32(min(s.sampling.StackBytes, mostBytes) / wordSize * wordSize)
	}
	return attr
}

func (s *eventSet) open(e event, tid int) error {
	if e.kind != switchMark {
		e.attr.Sample_type |= identity
		e.attr.Bits |= unix.PerfBitSampleIDAll
	}
	if tid == everyTask {
		s.onCPUs = append(s.onCPUs, e)
	}
	for _, buffer := range e.buffers {
		if err := s.openInto(buffer, e, tid); err != nil {
			return err
		}
	}
	return nil
}

func (s *eventSet) openInto(buffer *perfevent.Buffer, e event, tid int) error {
	fd, err := perfevent.Open(e.attr, tid, buffer.CPU)
	if errors.Is(err, unix.ENODEV) {
		return nil // offline
	}
	if err != nil {
		return err
	}
	s.fds = append(s.fds, fd)
	if e.kind == handover {
		s.switchFD = fd
	}
	// Where every process is followed, the clocks are on the CPUs from the start, and need no other pace.
	if e.kind == cpuSample || e.kind == clockSample && tid != everyTask {
		set := clockSet{buffer.CPU, time.Duration(e.attr.Sample)}
		s.clocks[set] = append(s.clocks[set], fd)
	}
	if e.kind == wakerSample {
		// The stack that an interrupt happens to find is of no use. A kernel that refuses this only copies more.
		_ = perfevent.SetFilter(fd, fmt.Sprintf("!(common_flags & %d)", inInterrupt))
	}
	var id uint64
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.PERF_EVENT_IOC_ID, uintptr(unsafe.Pointer(&id)))
	if errno != 0 {
		return os.NewSyscallError("asking for a perf event's id", errno)
	}
	s.kinds[id] = e.kind
	return buffer.Collect(fd)
}

// coverNewCPUs returns the CPUs that have come online, and so have run for a while without their events.
func (s *eventSet) coverNewCPUs() (arrived []int, err error) {
	if len(s.onCPUs) == 0 {
		return nil, nil
	}
	arrived = s.hotplug.Arrived()
	for _, e := range s.onCPUs {
		for _, buffer := range e.buffers {
			if slices.Contains(arrived, buffer.CPU) {
				err = errors.Join(err, s.openInto(buffer, e, everyTask))
			}
		}
	}
	return arrived, err
}

func (s *eventSet) closeEvents() error {
	var errs []error
	for _, fd := range s.fds {
		errs = append(errs, unix.Close(fd))
	}
	s.fds, s.onCPUs = nil, nil
	clear(s.clocks)
	clear(s.kinds)
	return errors.Join(errs...)
}

func (s *eventSet) close() error {
	return errors.Join(s.closeEvents(), perfevent.CloseAll(s.states), perfevent.CloseAll(s.stacks))
}
