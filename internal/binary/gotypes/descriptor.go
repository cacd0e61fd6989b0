package gotypes

import (
	"iter"
	"reflect"
	"strings"
)

// descriptor is the runtime's description of one type (internal/abi.Type). It holds two words, the hash, four single
// bytes, two more words and two 32-bit offsets. What is particular to its kind follows, and then its uncommon part.
type descriptor struct {
	*image
	at uint64
}

// The bytes that follow the hash, by their distance from it.
const (
	flagsByte = 4
	alignByte = 5
	// KindByte holds a reflect.Kind in its lowest KindBits.
	KindByte = 7
	KindBits = 5
)

const (
	uncommonFlag  = 1 << 0
	extraStarFlag = 1 << 1
	namedFlag     = 1 << 2
	// directFlag is among the flags from Go 1.26, and in the kind's byte before.
	directFlag = 1 << 5
)

// HashWord is the word that holds the hash, both in a descriptor and in a method table.
const HashWord = 2

func (d descriptor) size() uint64 { return d.number(d.at, d.word) }
func (d descriptor) hash() uint32 { return uint32(d.number(d.at+HashWord*d.word, 4)) }

func (d descriptor) byteAfterHash(distance uint64) uint64 {
	return d.number(d.at+HashWord*d.word+distance, 1)
}

func (d descriptor) has(flag uint64) bool { return d.byteAfterHash(flagsByte)&flag != 0 }

func (d descriptor) kind() reflect.Kind {
	return reflect.Kind(d.byteAfterHash(KindByte) & (1<<KindBits - 1))
}

// isDirect reports a type whose value an interface holds in its second word, rather than behind it.
func (d descriptor) isDirect() bool {
	return d.has(directFlag) || d.byteAfterHash(KindByte)&directFlag != 0
}

// name is as %T prints it, with a package's name and not its path.
func (d descriptor) name() string {
	name := d.nameAtOffset(d.at + 4*d.word + 8)
	if d.has(extraStarFlag) {
		return strings.TrimPrefix(name, "*")
	}
	return name
}

// isSound rejects most of what is no descriptor.
func (d descriptor) isSound() bool {
	return d.at%4 == 0 && d.kind() > reflect.Invalid && d.kind() <= reflect.UnsafePointer
}

// particulars is the address of what is particular to the type's kind.
func (d descriptor) particulars() uint64 { return d.at + 4*d.word + 16 }

func (d descriptor) particular(index uint64) uint64 {
	return d.number(d.particulars()+index*d.word, d.word)
}

// elem is the target of a pointer, or the element of an array, slice or channel.
func (d descriptor) elem() descriptor { return descriptor{d.image, d.particular(0)} }

func (d descriptor) arrayLength() uint64 { return d.particular(2) }

// uncommon returns the address of the part that gives the package's path and then counts the methods, or 0.
func (d descriptor) uncommon() uint64 {
	if !d.has(uncommonFlag) {
		return 0
	}
	var size uint64
	switch d.kind() {
	case reflect.Pointer, reflect.Slice, reflect.Func:
		size = d.word
	case reflect.Chan:
		size = 2 * d.word
	case reflect.Array:
		size = 3 * d.word
	case reflect.Struct, reflect.Interface:
		size = 4 * d.word
	case reflect.Map:
		size = 8 * d.word
		if storage := (descriptor{d.image, d.particular(2)}); strings.Contains(storage.name(), "map.bucket[") {
			size = 4*d.word + 8 // it is not a Swiss table
		}
	}
	return d.particulars() + size
}

func (d descriptor) hasMethods() bool { return d.uncommon() != 0 && d.number(d.uncommon()+4, 2) > 0 }

// fullName is as DWARF has it, with the package's path in a named type or a pointer to one.
func (d descriptor) fullName() string {
	if d.kind() == reflect.Pointer && !d.has(namedFlag) && d.elem().has(namedFlag) {
		return "*" + d.elem().fullName()
	}
	name := d.name()
	_, bare, qualified := strings.Cut(name, ".")
	if !qualified || !d.has(namedFlag) || d.uncommon() == 0 {
		return name
	}
	if path := d.nameAtOffset(d.uncommon()); path != "" {
		return path + "." + bare
	}
	return name
}

// listLength is the number of a struct's fields or an interface's methods.
func (d descriptor) listLength() uint64 { return d.particular(2) }

// field is one of a struct's.
type field struct {
	nameAt, offset uint64
	typ            descriptor
}

func (d descriptor) fields() iter.Seq[field] {
	const maxFields, fieldWords = 4096, 3
	return func(yield func(field) bool) {
		for i := range min(d.listLength(), maxFields) {
			at := d.particular(1) + i*fieldWords*d.word
			f := field{
				nameAt: d.number(at, d.word), typ: descriptor{d.image, d.number(at+d.word, d.word)},
				offset: d.number(at+2*d.word, d.word),
			}
			if d.doubledOffsets {
				f.offset /= 2
			}
			if !f.typ.isSound() || !yield(f) {
				return
			}
		}
	}
}

// parts yields the types that this one is made of.
func (d descriptor) parts() iter.Seq[descriptor] {
	return func(yield func(descriptor) bool) {
		switch d.kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Chan:
			yield(d.elem())
		case reflect.Map:
			_ = yield(d.elem()) && yield(descriptor{d.image, d.particular(1)})
		case reflect.Struct:
			for f := range d.fields() {
				if !yield(f.typ) {
					return
				}
			}
		}
	}
}
