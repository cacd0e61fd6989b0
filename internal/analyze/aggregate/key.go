package aggregate

import (
	"encoding/binary"
	"iter"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// Key tells apart the rows of one function. It has a [Part] for each dimension of the query.
//
// The parts are packed into a string, so that finding an event's row takes one look-up and no allocation.
// Each is its kind in a byte, then a number in 8 bytes, or texts that each follow their length in 4.
type Key string

// PartKind says what a [Part] holds.
type PartKind uint8

const (
	// Missing means that the event does not have the property: its probe does not fetch it, or it is unknown.
	Missing PartKind = iota
	// NoResult means that the event would have had the value, if its return had been seen.
	NoResult
	// ID is a thread's or a process's, in Number.
	ID
	// Address is that of a caller without a name, in Number.
	Address
	// Name is a thread's, a caller's or a cgroup's, in Text. It is the traced program's own, and not escaped.
	Name
	// Integer is a value that is a whole number of at most 64 bits, in Number.
	Integer
	// Negative is such a value below zero, in Number as two's complement.
	Negative
	// Pointer is a value that may be an address, in Number. Text names the global that lies there, if any.
	Pointer
	// Value is any other, in Text, Status and Detail, as the query's [Notation] spells them.
	Value
	// Stack is a chain of calls, which [Table.Stack] unpacks.
	Stack
)

// Part is an event's place along one [Dimension].
type Part struct {
	Kind                 PartKind
	Number               uint64
	Text, Status, Detail string
}

// Notation spells the values in keys that are not integers. They can be of any type, and of another at each probe,
// so two are the same key when the output would show them alike.
type Notation interface {
	AppendValue(dst []byte, v *value.Value, slots *value.Slots) []byte
	// AppendStatus appends what else sets the value apart, such as why it could not be read.
	AppendStatus(dst []byte, name string, v *value.Value, slots *value.Slots) []byte
	// AppendDetail appends the value's rich form, if AppendValue leaves that out.
	AppendDetail(dst []byte, name string, v *value.Value, slots *value.Slots) []byte
}

const (
	numberBytes = 8
	lengthBytes = 4
)

var packing = binary.LittleEndian

// Parts returns the key's parts, in the order of the query's dimensions.
func (k Key) Parts() iter.Seq2[int, Part] {
	return func(yield func(int, Part) bool) {
		rest := string(k)
		for i := 0; rest != ""; i++ {
			var part Part
			part, rest = cutPart(rest)
			if !yield(i, part) {
				return
			}
		}
	}
}

func cutPart(packed string) (part Part, rest string) {
	part.Kind, rest = PartKind(packed[0]), packed[1:]
	switch part.Kind {
	case ID, Address, Integer, Negative:
		part.Number, rest = packing.Uint64([]byte(rest[:numberBytes])), rest[numberBytes:]
	case Pointer:
		part.Number = packing.Uint64([]byte(rest[:numberBytes]))
		part.Text, rest = cutText(rest[numberBytes:])
	case Name:
		part.Text, rest = cutText(rest)
	case Value, Stack:
		part.Text, rest = cutText(rest)
		part.Status, rest = cutText(rest)
		if part.Kind == Value {
			part.Detail, rest = cutText(rest)
		}
	case Missing, NoResult:
	}
	return part, rest
}

func cutText(packed string) (text, rest string) {
	end := lengthBytes + int(packing.Uint32([]byte(packed[:lengthBytes])))
	return packed[lengthBytes:end], packed[end:]
}

// appendPart packs the part of a hit, or of the two ends of a call. exit may be nil.
func (d *Dimension) appendPart(dst []byte, hit, exit *model.Hit, notation Notation) []byte {
	switch d.By {
	case ByValue:
		return d.appendValue(dst, hit, exit, notation)
	case ByTid:
		return appendNumber(dst, ID, uint64(hit.Tid))
	case ByComm:
		return appendName(dst, hit.Comm())
	case ByPid:
		if hit.Pid != 0 {
			return appendNumber(dst, ID, uint64(hit.Pid))
		}
	case ByCgroup:
		if path := hit.Cgroup(); path != "" {
			return appendName(dst, path)
		}
	case ByStack: // the table packs these, as it holds their frames
	case ByCaller:
		if hit.Caller.Address == 0 {
			break
		}
		if hit.Caller.Func == "" {
			return appendNumber(dst, Address, hit.Caller.Address)
		}
		return appendName(dst, hit.Caller.Func)
	}
	return append(dst, byte(Missing))
}

func appendNumber(dst []byte, kind PartKind, n uint64) []byte {
	return packing.AppendUint64(append(dst, byte(kind)), n)
}

func appendName[T string | []byte](dst []byte, name T) []byte {
	dst = packing.AppendUint32(append(dst, byte(Name)), uint32(len(name)))
	return append(dst, name...)
}

func (d *Dimension) appendValue(dst []byte, hit, exit *model.Hit, notation Notation) []byte {
	v, holder := d.valueAt(hit, exit)
	if v == nil {
		returnUnseen := hit.Probe.Tail || hit.Probe.Role == model.RoleEntry && exit == nil
		if d.isResult && returnUnseen {
			return append(dst, byte(NoResult))
		}
		return append(dst, byte(Missing))
	}
	slots := &holder.Slots
	// A pointer stands for the thing that it points to, such as one lock of many, and not for what that holds now.
	if v.IsAddress(holder.Probe.WordSize) {
		if address, read := v.Number(slots); read {
			name := holder.GlobalAt(address)
			dst = packing.AppendUint32(appendNumber(dst, Pointer, address), uint32(len(name)))
			return append(dst, name...)
		}
	}
	if v.Kind != value.Int || v.Raw || len(v.More) > 0 || v.Rich != nil {
		return d.appendSpelled(dst, v, slots, notation)
	}
	n, read := v.Number(slots)
	switch {
	case !read:
		return d.appendSpelled(dst, v, slots, notation)
	case v.At.Signed && int64(n) < 0:
		return appendNumber(dst, Negative, n)
	}
	return appendNumber(dst, Integer, n)
}

func (d *Dimension) appendSpelled(dst []byte, v *value.Value, slots *value.Slots, notation Notation) []byte {
	dst = append(dst, byte(Value))

	// Each length is filled in once the text after it has been written.
	textAt := len(dst)
	dst = notation.AppendValue(packing.AppendUint32(dst, 0), v, slots)
	statusAt := len(dst)
	dst = notation.AppendStatus(packing.AppendUint32(dst, 0), d.ValueName, v, slots)
	detailAt := len(dst)
	dst = notation.AppendDetail(packing.AppendUint32(dst, 0), d.ValueName, v, slots)
	packing.PutUint32(dst[textAt:], uint32(statusAt-textAt-lengthBytes))
	packing.PutUint32(dst[statusAt:], uint32(detailAt-statusAt-lengthBytes))
	packing.PutUint32(dst[detailAt:], uint32(len(dst)-detailAt-lengthBytes))
	return dst
}
