package value

import (
	"bytes"
	"encoding/binary"
	"math"
)

// Slots is one record and where a probe's reads lie in it. Reuse one to avoid allocation.
type Slots struct {
	Data []byte
	// At[i] is the position of read i in Data.
	At    []int
	Order binary.ByteOrder
	// Memory tells which reads faulted. Without it, all are believed.
	Memory *Memory
	// Flawed is set when [Value.AppendJSON] meets something that has a Status. Clearing it first saves asking every value.
	Flawed bool
	// Detailed is set when it meets something that has a rich form.
	Detailed bool
	// scratch is made on first use, so that the slots of an open call stay small.
	scratch *scratch
}

// scratch is where text is put together while values are shown.
type scratch struct {
	// message holds the text of an error.
	message message
	// joined holds a string that arrived in several reads.
	joined []byte
	// path holds the name of the member whose status is being written.
	path []byte
}

func (s *Slots) room() *scratch {
	if s.scratch == nil {
		s.scratch = new(scratch)
	}
	return s.scratch
}

func (s *Slots) bytes(f *Field) ([]byte, bool) {
	if f.Size == 0 {
		return nil, true
	}
	if f.Read < 0 || f.Read >= len(s.At) || f.Size < 0 || f.Offset < 0 {
		return nil, false
	}
	start := s.At[f.Read]
	if start < 0 || start > len(s.Data) || f.Offset > len(s.Data)-start || f.Size > len(s.Data)-start-f.Offset {
		return nil, false
	}
	return s.Data[start+f.Offset:][:f.Size], true
}

// raw is the field's bytes as one unsigned number.
func (s *Slots) raw(f *Field) (n uint64, ok bool) {
	big := s.Order == binary.BigEndian
	// Nearly every field starts its read and has a whole word after it, which one load serves.
	if !big && f.Offset == 0 && uint(f.Size-1) < 8 && uint(f.Read) < uint(len(s.At)) {
		if start := s.At[f.Read]; start >= 0 && start <= len(s.Data)-8 {
			return binary.LittleEndian.Uint64(s.Data[start:]) & (math.MaxUint64 >> (uint(64-8*f.Size) & 63)), true
		}
	}
	b, ok := s.bytes(f)
	if big {
		for _, c := range b {
			n = n<<8 | uint64(c)
		}
		return n, ok
	}
	if len(b) == 8 {
		return binary.LittleEndian.Uint64(b), ok
	}
	for i, c := range b {
		n |= uint64(c) << (8 * i)
	}
	return n, ok
}

// Word returns the bytes at an offset in a read as one unsigned number, or 0 if the record does not hold them.
func (s *Slots) Word(read, offset, size int) uint64 {
	n, _ := s.raw(&Field{Read: read, Offset: offset, Size: size})
	return n
}

// Width is the number of bits in the field's number.
func (f *Field) Width() int {
	switch {
	case f.Bits != 0:
		return min(int(f.Bits), 64)
	case f.Size > 0:
		return min(f.Size, 8) * 8
	}
	return 64
}

// number is the field's value, its sign extended to 64 bits if it has one.
func (s *Slots) number(f *Field) (uint64, bool) {
	raw, ok := s.raw(f)
	if f.Stride > 0 && ok {
		return s.count(f, raw)
	}
	return f.extract(raw), ok
}

func (f *Field) extract(raw uint64) uint64 {
	spare := uint(64-f.Width()) & 63 // the mask spares the shifts their range checks
	n := (raw>>f.Shift + f.Add) << spare
	if f.Signed {
		return uint64(int64(n) >> spare)
	}
	return n >> spare
}

// unusable says why the kernel cannot have read through a pointer, or returns "".
func (s *Slots) unusable(pointer *Field) string {
	whole, ok := s.raw(pointer)
	switch address, fault := pointer.extract(whole), s.fault(pointer); {
	case !ok:
		return ShortRecord
	case fault != "":
		return fault
	case address == 0:
		return NullPointer
	case !isUserAddress(address):
		return InvalidPointer
	case whole>>pointer.Width() != 0:
		return NarrowPointer
	}
	return ""
}

func isUserAddress(address uint64) bool {
	const firstPage, kernelHalf = 4096, 0xffff << 48
	return firstPage <= address && address < kernelHalf
}

// reading is what one hit says about a Value, leaving its members aside.
type reading struct {
	// problem is why there is nothing to show.
	problem   string
	low, high uint64
	text      []byte
	members   []Value
	cut       bool
	// isMessage says that the text of a RustType is not a name.
	isMessage bool
}

// nilContainer is no problem of a value that is ZeroIfNull, but says that it is zero.
const nilContainer = "nil"

// unreachable says what is wrong on the way to a value, or returns "".
func (v *Value) unreachable(s *Slots) string {
	if problem := v.failedAssertion(s); problem != "" {
		return problem
	}
	var problem string
	for i := 0; problem == "" && i < len(v.Through); i++ {
		problem = s.unusable(&v.Through[i])
		if problem == NullPointer && v.ZeroIfNull && i == len(v.Through)-1 {
			problem = nilContainer
		}
		if problem == NullPointer && v.countsFrom(&v.Through[i]) { // an empty vector may have no storage
			return OutOfRange
		}
	}
	if problem != "" && problem != nilContainer {
		return problem
	}
	for i := range v.Within {
		if fault := s.fault(&v.Within[i].Length); fault != "" {
			return fault
		}
		switch length, _ := s.number(&v.Within[i].Length); {
		case length == noCount:
			return InvalidLength
		case v.Within[i].Index >= length:
			return OutOfRange
		}
	}
	return problem
}

func (v *Value) read(s *Slots) (r reading) {
	if v.Kind == Missing {
		return reading{problem: v.Reason}
	}
	if len(v.Through)+len(v.Within)+len(v.Asserts) > 0 {
		if v.Otherwise != nil && v.failedAssertion(s) != "" {
			return v.Otherwise.read(s)
		}
		switch problem := v.unreachable(s); {
		case problem == nilContainer && v.Kind == Int:
			return reading{}
		case problem != "":
			return reading{problem: problem}
		}
	}
	switch v.Kind {
	case Message:
		return v.readMessage(s)
	case Time:
		return v.readTime(s)
	case String, Bytes:
		return v.readString(s)
	case Struct, Library:
		return reading{members: v.Members, cut: v.Count > len(v.Members)}
	case Array:
		length, problem := v.length(s)
		shown := int(min(length, uint64(len(v.Members))))
		return reading{problem: problem, members: v.Members[:shown], cut: length > uint64(shown)}
	}
	var ok bool
	r.low, ok = s.number(&v.At)
	if ok && len(v.More) > 0 {
		r.high, ok = s.number(&v.More[0])
		if width := v.At.Width(); width < 64 {
			r.low, r.high = r.low|r.high<<width, uint64(int64(r.high)>>(64-width))
		}
	}
	if !ok {
		return reading{problem: ShortRecord}
	}
	if s.Memory != nil {
		problem := s.fault(&v.At)
		if problem == "" && len(v.More) > 0 {
			problem = s.fault(&v.More[0])
		}
		if problem != "" {
			return reading{problem: problem}
		}
	}
	if v.Origin != nil {
		wordOffset := v.At.Offset &^ 7
		word, _ := s.bytes(&Field{Read: v.At.Read, Offset: wordOffset, Size: 8})
		if v.mayHaveFaulted(s, wordOffset, word) {
			return reading{problem: PageEnd}
		}
	}
	switch v.Kind {
	case Int:
		if v.At.Stride > 0 && r.low == noCount {
			return reading{problem: InvalidLength}
		}
	case RustType:
		return v.rustType(s, r.low, r.high)
	case KernelString:
		r.text, r.problem = s.kernelString(r.low)
	case TypeName:
		return v.typeName(s, r.low)
	case Enum:
		if v.Reason != "" && v.label(r.low) == len(v.Labels) {
			r.problem = v.Reason
		}
	case Pointer:
		r.problem, r.members = s.unusable(&v.At), v.Members
		if r.problem == "" && s.dangles(&v.At) {
			r.problem = Fault
		}
	case Interface:
		if r.low != 0 {
			r.problem, r.members = s.unusable(&v.At), v.Members
		}
	case Variant:
		i := v.label(r.low)
		if i >= len(v.Members) {
			return reading{problem: InvalidVariant}
		}
		r.members = v.Members[i : i+1]
	}
	return r
}

// mayHaveFaulted reports whether word, which lies offset bytes past Origin,
// crosses into another page and holds what a fault leaves.
func (v *Value) mayHaveFaulted(s *Slots, offset int, word []byte) bool {
	origin, _ := s.number(v.Origin)
	return (origin+uint64(offset))%pageSize > pageSize-8 && len(word) > 1 && len(bytes.TrimLeft(word[1:], "\x00")) == 0
}

// label returns the index of n in Labels, or their count.
func (v *Value) label(n uint64) int {
	for i := range v.Labels {
		if v.Labels[i].Number == n {
			return i
		}
	}
	return len(v.Labels)
}

func (v *Value) length(s *Slots) (n uint64, problem string) {
	if v.Length == nil {
		return uint64(max(v.Count, 0)), ""
	}
	n, ok := s.number(v.Length)
	switch fault := s.fault(v.Length); {
	case !ok:
		return 0, ShortRecord
	case fault != "":
		return 0, fault
	case n > math.MaxInt64:
		return 0, InvalidLength
	case n > 0 && v.Data != nil:
		return n, s.unusable(v.Data)
	}
	return n, ""
}

func (v *Value) readString(s *Slots) reading {
	b, ok := s.bytes(&v.At)
	if len(v.More) > 0 {
		room := s.room()
		room.joined = append(room.joined[:0], b...)
		for i := 0; ok && i < len(v.More); i++ {
			b, ok = s.bytes(&v.More[i])
			room.joined = append(room.joined, b...)
		}
		b = room.joined
	}
	if !ok {
		return reading{problem: ShortRecord}
	}
	r := v.measure(s, b)
	if v.Origin != nil && r.problem == "" {
		last := len(r.text) // its NUL
		if v.Length != nil {
			last--
		}
		start := (v.At.Offset+last)&^7 - v.At.Offset
		if 0 <= start && start < last && v.mayHaveFaulted(s, v.At.Offset+start, b[start:min(start+8, len(b))]) {
			return reading{problem: PageEnd}
		}
	}
	if s.Memory != nil && r.problem == "" {
		terminated := v.Length == nil && !r.cut && len(r.text) < len(b)
		return v.withoutFaults(s, r, terminated)
	}
	return r
}

// measure finds how much of b is the string.
func (v *Value) measure(s *Slots, b []byte) reading {
	if v.Length != nil {
		length, problem := v.length(s)
		return reading{problem: problem, text: b[:min(length, uint64(len(b)))], cut: length > uint64(len(b))}
	}
	if end := bytes.IndexByte(b, 0); end >= 0 {
		return reading{text: b[:end]}
	}
	if v.Count > 0 && v.Count <= len(b) {
		return reading{text: b}
	}
	// The last byte was read only to tell a string that just fits from a longer one.
	return reading{text: b[:max(len(b)-1, 0)], cut: true}
}

func (s *Slots) kernelString(location uint64) (text []byte, problem string) {
	start, end, problem := KernelStringBounds(s.Data, location)
	if problem != "" {
		return nil, problem
	}
	return s.Data[start:end], ""
}

// KernelStringBounds reads the kernel's word for a string: its length, NUL included, above its offset in the record.
// The bounds leave the NUL out, and are 0 if there is a problem.
func KernelStringBounds(record []byte, location uint64) (start, end int, problem string) {
	start, length := splitLocation(location)
	switch {
	case length == 0:
		return 0, 0, Fault
	case start+length > len(record):
		return 0, 0, ShortRecord
	}
	if nul := bytes.IndexByte(record[start:start+length], 0); nul >= 0 {
		length = nul
	}
	return start, start + length, ""
}

func splitLocation(location uint64) (start, length int) {
	return int(location & 0xffff), int(location >> 16 & 0xffff)
}
