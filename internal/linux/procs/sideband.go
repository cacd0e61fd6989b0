package procs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
)

// A sideBand is perf events that count nothing, but report tasks and mappings.
type sideBand struct {
	buffers []*perfevent.Buffer
	attr    unix.PerfEventAttr
	events  []int
	// hotplug is nil unless the events are on CPUs alone. options is for the buffers of those that arrive.
	hotplug *perfevent.Hotplug
	options perfevent.BufferOptions
}

// openSideBand reports forks and exits, and whatever else bits asks for.
func openSideBand(scope Scope, bits uint64, wakePercent int) (*sideBand, error) {
	// A short program leaves 100 bytes of records, or 1 KB with its mappings.
	const least = 64 << 10
	size := least
	if bits&unix.PerfBitMmap != 0 {
		size = min(max(8<<20/runtime.NumCPU(), least), 512<<10)
	}
	options := perfevent.BufferOptions{Size: size, Least: least, WakePercent: wakePercent, SystemWide: scope.IsEverything()}
	buffers, err := perfevent.MapAll(options)
	if err != nil {
		return nil, err
	}
	s := &sideBand{buffers: buffers, options: options, attr: unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Sample_type: unix.PERF_SAMPLE_TIME,
		Bits: bits | unix.PerfBitTask | unix.PerfBitSampleIDAll | unix.PerfBitExcludeKernel,
	}}
	if scope.IsEverything() {
		s.hotplug, err = perfevent.WatchHotplug()
		err = errors.Join(err, s.attach(everyTask))
	} else {
		err = scope.EachThread(s.attach)
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// everyTask stands for a thread's id in an event that is on a CPU alone.
const everyTask = -1

func (s *sideBand) attach(tid int) error {
	for _, buffer := range s.buffers {
		if err := s.attachTo(buffer, tid); err != nil {
			return err
		}
	}
	return nil
}

func (s *sideBand) attachTo(buffer *perfevent.Buffer, tid int) error {
	fd, err := perfevent.Open(s.attr, tid, buffer.CPU)
	if errors.Is(err, unix.ENODEV) {
		return nil // offline
	}
	if err != nil {
		return err
	}
	s.events = append(s.events, fd)
	return buffer.Collect(fd)
}

// coverNewCPUs reports whether any CPU has come online, and so has run for a while unwatched.
func (s *sideBand) coverNewCPUs() bool {
	if s.hotplug == nil {
		return false
	}
	arrived := s.hotplug.Arrived()
	for _, cpu := range arrived {
		i := slices.IndexFunc(s.buffers, func(buffer *perfevent.Buffer) bool { return buffer.CPU == cpu })
		if i < 0 {
			buffer, err := perfevent.Map(cpu, s.options)
			if err != nil {
				continue // it has left again, or there is no memory for it
			}
			i, s.buffers = len(s.buffers), append(s.buffers, buffer)
		}
		_ = s.attachTo(s.buffers[i], everyTask) // the same holds here
	}
	return len(arrived) > 0
}

// hasTasks asks the kernel, which hangs an event up once its task and all that inherited it have exited.
func (s *sideBand) hasTasks() bool {
	for _, fd := range s.events {
		event := []unix.PollFd{{Fd: int32(fd)}}
		if _, err := unix.Poll(event, 0); err != nil || event[0].Revents&unix.POLLHUP == 0 {
			return true
		}
	}
	return false
}

// read appends the changes in the buffers, and reports whether some may have
// found no room.
func (s *sideBand) read(changes []change) (_ []change, overflowed bool) {
	overflowed = s.coverNewCPUs()
	for _, buffer := range s.buffers {
		for {
			kind, misc, body, err := buffer.Next()
			if body == nil {
				overflowed = buffer.WasFull() || err != nil || overflowed
				break
			}
			if c, ok := parseChange(kind, misc, body); ok {
				changes = append(changes, c)
			}
		}
	}
	return changes, overflowed
}

func parseChange(kind uint32, misc uint16, body []byte) (c change, ok bool) {
	timeAt := len(body) - 8
	if timeAt < 0 {
		return c, false
	}
	c.time = binary.NativeEndian.Uint64(body[timeAt:])
	fields := perfevent.Fields{Rest: body[:timeAt]}
	id := func() int { return int(int32(fields.Uint32())) }
	switch {
	case kind == unix.PERF_RECORD_FORK, kind == unix.PERF_RECORD_EXIT:
		c.pid, c.parentPID, c.tid, c.parentTID = id(), id(), id(), id()
		if kind == unix.PERF_RECORD_EXIT {
			c.kind = exited
		}
	case kind == unix.PERF_RECORD_COMM && misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0:
		c.kind, c.pid, c.tid = execed, id(), id()
	case kind == unix.PERF_RECORD_MMAP2:
		c.kind, c.pid, c.tid = mapped, id(), id()
		c.maps = []*mapping{{region: parseRegion(&fields), time: c.time}}
	default:
		return c, false
	}
	return c, !fields.Short
}

func parseRegion(fields *perfevent.Fields) (r region) {
	r.start = fields.Uint64()
	r.end, r.offset = r.start+fields.Uint64(), fields.Uint64()
	fields.Skip(8) // device
	r.inode = fields.Uint64()
	fields.Skip(16) // generation, protection and flags
	if path, _, _ := bytes.Cut(fields.Rest, []byte{0}); string(path) != "//anon" {
		r.path, _ = cutDeleted(string(path))
	}
	return r
}

func (s *sideBand) close() error {
	var errs []error
	for _, fd := range s.events {
		errs = append(errs, unix.Close(fd))
	}
	errs = append(errs, perfevent.CloseAll(s.buffers))
	s.events, s.buffers = nil, nil
	return errors.Join(errs...)
}
