package value

import "encoding/binary"

// A captured read is one that a BPF program makes, beside the record that tracefs writes. The program knows which
// of its reads fail, so they need no witnesses: in a hit's data, each comes after a header that says how it went.

// The reasons why a captured read has nothing.
const (
	// NotResident is a fault in a BPF program, which cannot wait for a page to be brought in.
	NotResident = "unreadable or paged-out memory"
	NotCaptured = "not captured"
	NeedsBPF    = "needs bpf(2)"
)

// Shortfall says why a captured read has no more bytes than it has.
type Shortfall uint32

const (
	// Faulted is for a read that was made.
	Faulted Shortfall = iota
	// Uncaptured is for one of which nothing arrived: the entry was not seen, or a map or buffer was full.
	Uncaptured
	// WithoutBPF is for every read in a run that could not load its program.
	WithoutBPF
)

var shortfallReasons = [...]string{Faulted: NotResident, Uncaptured: NotCaptured, WithoutBPF: NeedsBPF}

// CapturedHeaderSize is the room that a captured read needs before its bytes.
const CapturedHeaderSize = 8

// PutCaptured writes a captured read's header and bytes.
func PutCaptured(room, data []byte, why Shortfall) {
	binary.LittleEndian.PutUint32(room, uint32(len(data)))
	binary.LittleEndian.PutUint32(room[4:], uint32(why))
	copy(room[CapturedHeaderSize:], data)
}

// captured is [Slots.readable] for a captured read.
func (s *Slots) captured(f *Field, size int) (count int, problem string) {
	start := s.At[f.Read]
	if start < CapturedHeaderSize || start > len(s.Data) {
		return 0, ShortRecord
	}
	header := s.Data[start-CapturedHeaderSize:]
	count = max(int(binary.LittleEndian.Uint32(header))-f.Offset, 0)
	if count >= size {
		return size, ""
	}
	return count, shortfallReasons[min(Shortfall(binary.LittleEndian.Uint32(header[4:])), WithoutBPF)]
}

// After is a value that is read when a call returns, and is no result: an output parameter, say.
type After struct {
	Value
	// When, unless nil, says of which calls the value means something.
	When *Filter
}

// Applies reports whether the value is to be shown. One whose condition could not be tested says why itself.
func (a *After) Applies(s *Slots) bool {
	holds, decided := a.When.Match(s)
	return holds || !decided
}

// Buffer returns what was read of a String that has a length, and nil for any other value.
// It is valid until the slots are next used.
func (v *Value) Buffer(s *Slots) []byte {
	if v.Kind != String || v.Length == nil {
		return nil
	}
	if r := v.read(s); r.problem == "" {
		return r.text
	}
	return nil
}
