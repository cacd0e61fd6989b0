package capturer

import (
	"encoding/binary"
	"strings"
	"testing"
)

// fakeRing is busy for a number of looks, and then gives its messages.
type fakeRing struct {
	messages  [][]byte
	busyLooks int
}

func (r *fakeRing) Peek() ([]byte, bool) {
	r.busyLooks--
	if r.busyLooks >= 0 || len(r.messages) == 0 {
		return nil, r.busyLooks >= 0
	}
	return r.messages[0], false
}

func (r *fakeRing) Release([]byte) { r.messages = r.messages[1:] }

// message has one part, with more room than data.
func message(time uint64, tid int, data string) []byte {
	const pid, room = 7 << 32, 16
	order := binary.NativeEndian
	m := order.AppendUint64(order.AppendUint64(nil, time), pid|uint64(tid))
	for _, field := range []int{1, 0, room, len(data)} {
		m = order.AppendUint16(m, uint16(field))
	}
	return append(m, data+strings.Repeat("?", room-len(data))...)
}

func taken(j *Joiner, tid int, time uint64) string {
	var parts []string
	for _, read := range j.Take(tid, time) {
		parts = append(parts, string(read.Data))
	}
	return strings.Join(parts, "+")
}

func TestARecordGetsItsOwnHit(t *testing.T) {
	j := NewJoiner(&fakeRing{busyLooks: 3, messages: [][]byte{
		message(10, 1, "no record"), message(21, 2, "other"), message(20, 1, "a"), message(20, 1, "b"),
		message(30, 1, "later"), message(40, 1, "lost record"), message(60, 3, "stranger"),
	}})
	for _, test := range []struct {
		tid  int
		time uint64
		want string
	}{{1, 22, "a+b"}, {1, 23, ""}, {2, 24, "other"}, {1, 31, "later"}} {
		if got := taken(j, test.tid, test.time); got != test.want {
			t.Errorf("thread %d at %d got %q, want %q", test.tid, test.time, got, test.want)
		}
	}
	j.Forget(50)
	if got := taken(j, 1, 55); got != "" {
		t.Errorf("a record after a gap got %q", got)
	}
	j.Idle(61 + uint64(patience))
	if len(j.waiting) != 0 {
		t.Errorf("%d threads still wait", len(j.waiting))
	}
}
