package scheduler

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/tracefs"
)

// Every tracepoint's record starts with a u16 id, a byte of flags, one more byte, and the thread that was running.
const (
	flagsOffset, commonPidOffset = 2, 4
	// inInterrupt has the flags for a hard interrupt, a soft one and an NMI.
	inInterrupt = 0x08 | 0x10 | 0x40
	// waitingStates are the bits of prev_state that say why a thread cannot run. The next one marks a preemption.
	waitingStates = 0xff
	intSize       = 4
)

// A comm is a thread's name as the kernel keeps it.
type comm [16]byte

// tracepoints says where this kernel's scheduler events have their fields. Their thread ids are the host's.
type tracepoints struct {
	wakingID, switchID, migrateID int
	// The others are offsets: in sched_waking, in sched_switch and in sched_migrate_task.
	wokenPid                    int
	prevComm, nextComm, nextPid int
	movedPid, destination       int
	// prevState is a long, whose size is the kernel's and may not be ours.
	prevState events.Field
}

// openTracepoints leaves none of them open if it fails.
func (s *eventSet) openTracepoints(fs *tracefs.FS) (err error) {
	points, err := readTracepoints(fs)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.closeEvents())
		}
	}()
	open := func(kind kind, id int) error {
		attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: uint64(id), Sample: 1, Sample_type: unix.PERF_SAMPLE_RAW}
		return s.open(event{kind, attr, s.states}, everyTask)
	}
	if err := open(handover, points.switchID); err != nil {
		return err
	}
	if !s.seesASwitch() {
		return errors.New("sched_switch gives no records, as when another tool's BPF program on it discards them")
	}
	if err := cmp.Or(open(waking, points.wakingID), open(migration, points.migrateID)); err != nil {
		return err
	}
	s.tracepoints = points
	return nil
}

// seesASwitch sleeps until there is a record. A sleep nearly always makes a switch.
func (s *eventSet) seesASwitch() bool {
	const tries = 50
	for range tries {
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(100*time.Microsecond))), nil) // a signal only costs a try
		if slices.ContainsFunc(s.states, func(b *perfevent.Buffer) bool { return !b.Empty() }) {
			return true
		}
	}
	return false
}

func readTracepoints(fs *tracefs.FS) (*tracepoints, error) {
	var errs []error
	read := func(name string) *events.Format {
		source, err := fs.Instance("").Format(tracefs.Event{Group: "sched", Name: name})
		if err == nil {
			var format *events.Format
			if format, err = events.ParseFormat(strings.NewReader(source)); err == nil {
				return format
			}
		}
		errs = append(errs, err)
		return &events.Format{Name: name}
	}
	field := func(format *events.Format, name string, sizes ...int) events.Field {
		i := slices.IndexFunc(format.Fields, func(f events.Field) bool { return f.Name == name && slices.Contains(sizes, f.Size) })
		if i < 0 {
			errs = append(errs, fmt.Errorf("%s has no field %s of %d bytes", format.Name, name, sizes[0]))
			return events.Field{}
		}
		return format.Fields[i]
	}
	offset := func(format *events.Format, name string, size int) int { return field(format, name, size).Offset }
	waking, switched, migrated := read("sched_waking"), read("sched_switch"), read("sched_migrate_task")
	points := &tracepoints{
		wakingID: waking.ID, switchID: switched.ID, migrateID: migrated.ID,
		wokenPid: offset(waking, "pid", intSize),
		prevComm: offset(switched, "prev_comm", len(comm{})), nextComm: offset(switched, "next_comm", len(comm{})),
		nextPid: offset(switched, "next_pid", intSize), prevState: field(switched, "prev_state", 2*intSize, intSize),
		movedPid: offset(migrated, "pid", intSize), destination: offset(migrated, "dest_cpu", intSize),
	}
	if len(errs) > 0 {
		return nil, errs[0] // the others follow from it
	}
	return points, nil
}

var errBadRecord = errors.New("the kernel wrote a scheduler event of an unexpected shape")

// read fills in what a tracepoint's record says.
func (t *tracepoints) read(seen *observation, raw []byte) (err error) {
	field := func(offset, size int) []byte {
		if offset+size > len(raw) {
			err = errBadRecord
			return make([]byte, size)
		}
		return raw[offset : offset+size]
	}
	number := func(offset int) int32 { return int32(binary.NativeEndian.Uint32(field(offset, intSize))) }
	seen.hostTid = number(commonPidOffset)
	switch seen.kind {
	case handover:
		seen.subject = number(t.nextPid)
		state := uint64(number(t.prevState.Offset))
		if t.prevState.Size > intSize {
			state = binary.NativeEndian.Uint64(field(t.prevState.Offset, t.prevState.Size))
		}
		seen.preempted = state&waitingStates == 0
		copy(seen.comm[:], field(t.prevComm, len(comm{})))
		copy(seen.nextComm[:], field(t.nextComm, len(comm{})))
	case migration:
		seen.subject, seen.destination = number(t.movedPid), number(t.destination)
	default:
		seen.subject = number(t.wokenPid)
		seen.inInterrupt = field(flagsOffset, 1)[0]&inInterrupt != 0
	}
	return err
}
