package ring

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/events"
)

// ftraceFrames is the length of user_stack's array of callers.
const ftraceFrames = 8

// A stackLayout writes perf's call chains as ftrace's user_stack records.
type stackLayout struct {
	id           uint16
	tgid, caller events.Field
}

func newStackLayout(format *events.Format) (*stackLayout, error) {
	if format == nil {
		return nil, nil
	}
	tgid, _ := format.Field("tgid")
	caller, _ := format.Field("caller")
	if tgid.Size != 4 || tgid.Offset+4 > caller.Offset || caller.Size != 4*ftraceFrames && caller.Size != 8*ftraceFrames {
		return nil, errors.New("the format of user_stack has no tgid followed by eight callers")
	}
	return &stackLayout{id: uint16(format.ID), tgid: tgid, caller: caller}, nil
}

func (s *stackLayout) appendRecord(dst []byte, from task, chain []byte) []byte {
	order := binary.NativeEndian
	dst = append(dst, make([]byte, s.caller.Offset)...)
	order.PutUint16(dst, s.id)
	order.PutUint32(dst[commonPidOffset:], from.tid)
	order.PutUint32(dst[s.tgid.Offset:], from.pid)
	for ; len(chain) > 0; chain = chain[8:] {
		switch address := order.Uint64(chain); {
		case int64(address) < 0 && int64(address) >= unix.PERF_CONTEXT_MAX:
			// A marker between the kernel's part and the user's.
		case s.caller.Size == 4*ftraceFrames:
			dst = order.AppendUint32(dst, uint32(address))
		default:
			dst = order.AppendUint64(dst, address)
		}
	}
	return append(dst, make([]byte, max(s.caller.Offset+s.caller.Size-len(dst), 0))...)
}
