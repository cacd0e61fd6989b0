package capturer

import (
	"maps"
	"time"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/capture"
)

const (
	// patience is how long a thread may be held up in the kernel, inside a program or between that and its record.
	patience = 2 * time.Second
	// busyPause is how long to wait before looking again at a message that is being written.
	busyPause = 50 * time.Microsecond
)

// Ring is the ring buffer that the programs write to.
type Ring interface {
	Peek() (message []byte, busy bool)
	Release(message []byte)
}

// A Joiner gives each record what was captured at its hit.
//
// A program runs just before tracefs writes the record, so a thread's latest messages belong to its next record.
// Each program takes the time before it reserves room, so no message from after a record is ahead of that record's own.
type Joiner struct {
	ring Ring
	// waiting holds the latest hit of each thread, by its id on the host, until its record comes.
	waiting map[int]*hit
	// given is the hit of the last record, and spare are those whose memory can be reused.
	given *hit
	spare []*hit
	// stuck says that the oldest message has been waited for in vain.
	stuck bool
}

type hit struct {
	time  uint64
	reads []model.Captured
}

// NewJoiner returns a joiner of the messages in a ring.
func NewJoiner(ring Ring) *Joiner { return &Joiner{ring: ring, waiting: map[int]*hit{}} }

// Take returns what was captured for a thread's record. Records must come in time order.
// The result is valid until the next call.
func (j *Joiner) Take(hostTid int, recordTime uint64) []model.Captured {
	if j.given != nil {
		j.spare, j.given = append(j.spare, j.given), nil
	}
	j.readUpTo(recordTime)
	latest := j.waiting[hostTid]
	if latest == nil || latest.time > recordTime {
		return nil
	}
	delete(j.waiting, hostTid)
	j.given = latest
	if j.stuck { // a later hit of the thread may be behind that message
		return nil
	}
	return latest.reads
}

// Forget drops all that was captured up to a time. Its records are missing, so it could be taken for a later one's.
func (j *Joiner) Forget(until uint64) {
	j.readUpTo(until)
	j.dropUpTo(until)
}

// Idle says that every record up to now has come. What has none by then is from a process that is not traced.
func (j *Joiner) Idle(now uint64) {
	j.readUpTo(now)
	j.dropUpTo(now - min(now, uint64(patience)))
}

func (j *Joiner) dropUpTo(until uint64) {
	maps.DeleteFunc(j.waiting, func(_ int, h *hit) bool { return h.time <= until })
}

func (j *Joiner) readUpTo(until uint64) {
	for {
		message := j.peek()
		if message == nil || message.Time() > until {
			return
		}
		latest := j.waiting[message.HostTid()]
		if latest == nil {
			latest = j.newHit()
			j.waiting[message.HostTid()] = latest
		}
		if latest.time != message.Time() {
			latest.time, latest.reads = message.Time(), latest.reads[:0]
		}
		latest.reads = message.AppendTo(latest.reads)
		j.ring.Release(message)
	}
}

func (j *Joiner) newHit() *hit {
	if len(j.spare) == 0 {
		return &hit{}
	}
	last := len(j.spare) - 1
	h := j.spare[last]
	j.spare, h.time, h.reads = j.spare[:last], 0, h.reads[:0]
	return h
}

// peek waits for a message that is being written, as finished ones may be behind it.
func (j *Joiner) peek() capture.Message {
	message, busy := j.ring.Peek()
	if busy && !j.stuck {
		for deadline := time.Now().Add(patience); busy && time.Now().Before(deadline); {
			time.Sleep(busyPause)
			message, busy = j.ring.Peek()
		}
	}
	j.stuck = busy
	return message
}
