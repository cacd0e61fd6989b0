package capture

import (
	"encoding/binary"

	"github.com/uprobe/uprobe/internal/model"
)

// A message in the ring buffer is a header and then parts, one for each read. A hit may give several messages.
const (
	// The header has the time of the hit and the thread's id on the host.
	messageTime, messageThread = 0, 8
	messageHeaderSize          = 16

	// A part starts with four u16s. Of the room that follows them, count bytes were read.
	partCapture, partRead, partRoom, partCount = 0, 2, 4, 6
	partHeaderSize                             = 8
)

// Message is what a program wrote to the ring buffer.
type Message []byte

// Time is the same in all the messages of a hit, and a little before that of its record.
func (m Message) Time() uint64 { return binary.NativeEndian.Uint64(m[messageTime:]) }

// HostTid is the thread's id in the initial PID namespace.
func (m Message) HostTid() int { return int(uint32(binary.NativeEndian.Uint64(m[messageThread:]))) }

// AppendTo copies the message's reads, into the memory of any that the list once had beyond its end.
func (m Message) AppendTo(reads []model.Captured) []model.Captured {
	for rest := m[messageHeaderSize:]; len(rest) > 0; {
		field := func(at int) int { return int(binary.NativeEndian.Uint16(rest[at:])) }
		var spare []byte
		if len(reads) < cap(reads) {
			spare = reads[:len(reads)+1][len(reads)].Data[:0]
		}
		data := append(spare, rest[partHeaderSize:][:field(partCount)]...)
		reads = append(reads, model.Captured{Capture: field(partCapture), Read: field(partRead), Data: data})
		rest = rest[partHeaderSize+field(partRoom):]
	}
	return reads
}
