// Package value turns the bytes that the kernel copied at a hit back into source-level values.
// A recording stores its types through types of its own, in internal/source/recording.
package value

import (
	"errors"
	"fmt"
	"slices"
)

// Kind says how a Value's fields are understood.
type Kind string

const (
	// Missing could not be read at all, for Reason.
	Missing Kind = "missing"
	// Int is At as a decimal number. More may hold the upper half of one that takes two words.
	Int Kind = "int"
	// Hex is At as an address or a pattern of bits.
	Hex Kind = "hex"
	// Bool is At as true or false.
	Bool Kind = "bool"
	// Char is At as one byte of text, or as a code point when it is wider.
	Char Kind = "char"
	// Float is At as an IEEE 754 number of 32 or 64 bits. More holds the upper part of a long double.
	Float Kind = "float"
	// Enum is At by its name in Labels, or else as a number. With a Reason, such a number is not shown.
	Enum Kind = "enum"
	// String is the bytes of At and More, up to Length if there is one and otherwise up to a NUL.
	String Kind = "string"
	// Bytes is a String that is an array of numbers in JSON.
	Bytes Kind = "bytes"
	// KernelString is a string that the kernel measured; At is its length<<16|offset word.
	KernelString Kind = "kernel_string"
	// Struct is its Members by name.
	Struct Kind = "struct"
	// Array has Length or Count elements, of which Members are the first.
	Array Kind = "array"
	// Pointer is Members[0], unless the address At is null or invalid.
	Pointer Kind = "pointer"
	// Interface is Go's: nil if At is zero, and otherwise Members[0], its dynamic type.
	Interface Kind = "interface"
	// Variant is the member whose label At equals, or else a last member that has no label.
	Variant Kind = "variant"
)

// The kinds that only Go has.
const (
	// TypeName is the name that Types has for the hash At.
	TypeName Kind = "type_name"
	// GoDuration is At nanoseconds.
	GoDuration Kind = "duration"
	// Time is a time.Time, whose Members time.go lists.
	Time Kind = "time"
	// Message is an error's text: that of each of its Members. Those are strings, interfaces and the kinds below.
	Message Kind = "message"
	// Literal is Text.
	Literal Kind = "literal"
	// Quoted is the text of its Members, as %q prints it.
	Quoted Kind = "quoted"
	// Errno is the text of the system's error At.
	Errno Kind = "errno"
	// NetError is a net.OpError, and IPAddress a net.TCPAddr or UDPAddr. message.go lists their Members.
	NetError  Kind = "net_error"
	IPAddress Kind = "ip_address"
)

// Indirection says what an address is in the source, and so what an expression means by its name.
type Indirection string

const (
	// PlainPointer stands for the address itself.
	PlainPointer Indirection = "pointer"
	// Reference is C++'s, which always stands for its target.
	Reference Indirection = "reference"
	// Borrow is Rust's reference. It is compared as its target, but * applies to the address.
	Borrow Indirection = "borrow"
)

// IsReference reports an address that stands for its target.
func (v *Value) IsReference() bool { return v.Indirection == Reference || v.Indirection == Borrow }

// The reasons that depend on a hit's data.
const (
	NullPointer    = "null pointer"
	InvalidPointer = "invalid pointer"
	InvalidLength  = "invalid length"
	InvalidVariant = "invalid variant"
	NarrowPointer  = "32-bit pointer that a 64-bit kernel cannot follow"
	OutOfRange     = "index out of range"
	PageEnd        = "at the end of a page, where the kernel may have read only part of it"
	Truncated      = "truncated"
	Fault          = "unreadable memory"
	ZeroOrFault    = "zero or unreadable"
	RawRegister    = "raw register of unknown type"
	ShortRecord    = "not in the record"
)

// Field is some bytes of one read, usually taken as a number.
type Field struct {
	Read   int
	Offset int
	// Size is in bytes. At 0 nothing is read, so the number is the constant Add.
	Size int
	// The number is Bits bits (all if 0) of the bytes, shifted right by Shift and increased by Add.
	Shift  uint8
	Add    uint64
	Bits   uint8
	Signed bool
	// With a Stride, the bytes are the address at which some elements of that size end, and the number is their
	// count. The address of the first is at StartOffset in StartRead.
	Stride                 uint64
	StartRead, StartOffset int
}

// Bound is an index that must be less than a length.
type Bound struct {
	Length Field
	Index  uint64
}

// Label names one number.
type Label struct {
	Number uint64
	Name   string
}

// Value describes how to show one argument, result, member or element.
type Value struct {
	Name string
	Kind Kind
	// Through are the pointers that the kernel followed to get here. It does not report a fault,
	// so they are checked first. One with fewer Bits than Size must have no other bit set.
	Through []Field
	// Within are the slices that must be long enough to hold it.
	Within []Bound
	At     Field
	More   []Field
	Length *Field
	// Data is the address of a string's or slice's contents. It may be null if Length is 0.
	Data *Field
	// Origin is the address at which At's read starts. It is set for arm64, whose kernel
	// keeps only the first byte of a word that runs into an unmapped page.
	Origin *Field
	// Raw marks an Int that is a whole register, of which any part or none may be the result.
	Raw bool
	// Integer says that a Raw register does hold an integer result, so that a small one needs no mark.
	Integer bool
	// Untyped marks a Hex that is a bare word, whose width and sign are not known.
	Untyped bool
	// Absolute marks a value at an address that was typed, which may be unreadable although it has no Through.
	Absolute bool
	// Count is the declared number of bytes, elements or members, of which fewer may have been read.
	Count   int
	Members []Value
	Labels  []Label
	// Indirection is that of a Pointer, or of a Hex that is a reference. Early recordings do not have it.
	Indirection Indirection
	// Null is the language's word for a null Pointer; NULL if empty.
	Null   string
	Reason string
	// Rich is the form that text shows in place of this one. A Variant there chooses among forms, and may choose none.
	Rich *Value
	// Asserts are the interfaces and variants on the way here. Each must lead to something that can be read,
	// such as an Enum that has a label for a dynamic type.
	Asserts []Value
	// Otherwise is read in this value's place if one of Asserts fails. It is of the same Kind.
	Otherwise *Value
	// ZeroIfNull marks a number that is 0 if the last of Through is null, as the length of a nil map is.
	ZeroIfNull bool
	Types      *TypeNames
	Text       string
}

const (
	maxDepth     = 64
	maxFieldSize = 1 << 16
)

// Validate checks a value from a file, whose probe has the given number of reads.
func (v *Value) Validate(reads int) error {
	if err := v.validate(reads, 0); err != nil {
		return fmt.Errorf("the description of value %q is damaged: %w", v.Name, err)
	}
	return nil
}

func (v *Value) validate(reads, depth int) error {
	if depth > maxDepth {
		return errors.New("it is nested too deeply")
	}
	if err := v.validateShape(); err != nil {
		return err
	}
	widest := 8
	if v.Kind == String || v.Kind == Bytes {
		widest = maxFieldSize
	}
	err := errors.Join(validateFields(reads, widest, v.At),
		validateFields(reads, widest, v.More...), validateFields(reads, 8, v.Through...))
	for _, f := range []*Field{v.Length, v.Data, v.Origin} {
		if err == nil && f != nil {
			err = validateFields(reads, 8, *f)
		}
	}
	for i := 0; err == nil && i < len(v.Within); i++ {
		err = validateFields(reads, 8, v.Within[i].Length)
	}
	for i := 0; err == nil && i < len(v.Members); i++ {
		err = v.Members[i].validate(reads, depth+1)
	}
	for i := 0; err == nil && i < len(v.Asserts); i++ {
		err = v.Asserts[i].validate(reads, depth+1)
	}
	for _, other := range []*Value{v.Rich, v.Otherwise} {
		if err == nil && other != nil {
			err = other.validate(reads, depth+1)
		}
	}
	return err
}

func (v *Value) validateShape() error {
	const maxPieces = 128
	if v.Count < 0 || len(v.More) > maxPieces {
		return errors.New("its size is impossible")
	}
	if v.Otherwise != nil && v.Otherwise.Kind != v.Kind && v.Otherwise.Kind != Missing {
		return errors.New("its two forms are of different kinds")
	}
	switch v.Kind {
	case Missing:
		if v.Reason == "" {
			return errors.New("it is missing without a reason")
		}
	case Pointer, Interface, Library:
		if len(v.Members) != 1 {
			return fmt.Errorf("a %s has %d targets", v.Kind, len(v.Members))
		}
	case Variant:
		if len(v.Members) < len(v.Labels) {
			return errors.New("a variant has more labels than members")
		}
	case Int, Hex, Bool, Char, Float, Enum, String, Bytes, KernelString, Struct, Array, Absent:
	case RustType:
		if v.Types == nil || len(v.More) != 1 {
			return errors.New("a vtable is not described")
		}
	case TypeName, GoDuration, Time, Message, Literal, Quoted, Errno, NetError, IPAddress:
		return v.validateGoShape()
	default:
		return fmt.Errorf("kind %q is unknown to this version", v.Kind)
	}
	return nil
}

func (v *Value) validateGoShape() error {
	members := len(v.Members)
	isCompound := func(m Value) bool { return m.Kind != Int && m.Kind != String && m.Kind != Missing }
	switch {
	case (v.Kind == Quoted || v.Kind == Time) && slices.ContainsFunc(v.Members, isCompound):
		return fmt.Errorf("a %s has a member that is neither a number nor a string", v.Kind)
	case v.Kind == TypeName && v.Types == nil:
		return errors.New("the names of the types are missing")
	case v.Kind == Time && members != timeZoneFrom && members != timeMembers,
		v.Kind == NetError && members != netErrorMembers, v.Kind == IPAddress && members != ipAddressMembers:
		return fmt.Errorf("a %s has %d members", v.Kind, members)
	}
	return nil
}

func validateFields(reads, widest int, fields ...Field) error {
	for _, f := range fields {
		switch {
		case f.Size < 0 || f.Size > widest || f.Offset < 0 || f.Offset > maxFieldSize || f.Bits > 64 || f.Shift > 63:
			return errors.New("a field has an impossible size or position")
		case f.Size > 0 && (f.Read < 0 || f.Read >= reads):
			return fmt.Errorf("it uses read %d of %d", f.Read, reads)
		case f.Stride > 0 && (f.StartRead < 0 || f.StartRead >= reads || f.StartOffset < 0 || f.StartOffset > maxFieldSize):
			return errors.New("a count starts at an impossible position")
		}
	}
	return nil
}
