package gotypes

import (
	"math/bits"
	"reflect"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
)

const (
	// maxNesting bounds how deep values lie inside each other, which damage could make endless.
	maxNesting = 100
	// maxSize keeps arithmetic on sizes from overflowing.
	maxSize = 1 << 40
)

// layouts turns descriptors into types of the same shape as Go's DWARF gives, so that either can be shown.
type layouts struct {
	made map[uint64]*debuginfo.Type
	// pending are the pointers whose targets are yet to be made. A target may hold the pointer itself.
	pending []pendingPointer
}

type pendingPointer struct {
	pointer *debuginfo.Type
	target  descriptor
}

func (l *layouts) of(d descriptor) *debuginfo.Type {
	if l.made == nil {
		l.made = map[uint64]*debuginfo.Type{}
	}
	t := l.value(d, 0)
	for len(l.pending) > 0 {
		next := l.pending[0]
		l.pending = l.pending[1:]
		next.pointer.Elem = l.value(next.target, 0)
	}
	return t
}

// value returns an opaque type for a descriptor that contradicts itself.
func (l *layouts) value(d descriptor, depth int) *debuginfo.Type {
	if t, ok := l.made[d.at]; ok {
		return t
	}
	// Until it is finished, a type that contains itself finds this.
	l.made[d.at] = &debuginfo.Type{Name: "damaged type", Align: 1}
	align := d.byteAfterHash(alignByte)
	if !d.isSound() || depth > maxNesting || d.size() > maxSize || bits.OnesCount64(align) != 1 {
		return l.made[d.at]
	}
	name := d.fullName()
	t := &debuginfo.Type{Name: name, Tag: name, Size: int64(d.size()), Align: int64(align), GoKind: d.kind()}
	if l.fill(t, d, depth) {
		l.made[d.at] = t
	}
	return l.made[d.at]
}

// fill adds what depends on the kind, and reports whether that agrees with the size.
func (l *layouts) fill(t *debuginfo.Type, d descriptor, depth int) bool {
	word := int64(d.word)
	switch kind := d.kind(); kind {
	case reflect.Bool:
		t.Kind = debuginfo.Bool
		return t.Size == 1
	case reflect.Float32, reflect.Float64:
		t.Kind = debuginfo.Float
		return t.Size == 4 || t.Size == 8
	case reflect.Complex64, reflect.Complex128:
		part := &debuginfo.Type{Kind: debuginfo.Float, Name: "float", Size: t.Size / 2, Align: t.Align}
		t.Kind = debuginfo.Struct
		t.Members = []debuginfo.Member{{Name: "real", Type: part}, {Name: "imag", Type: part, Offset: part.Size}}
		return t.Size == 8 || t.Size == 16
	case reflect.Pointer, reflect.UnsafePointer, reflect.Map, reflect.Chan, reflect.Func:
		t.Kind = debuginfo.Pointer
		if kind == reflect.Pointer {
			l.pending = append(l.pending, pendingPointer{t, d.elem()})
		}
		return t.Size == word
	case reflect.String, reflect.Slice, reflect.Interface:
		t.Kind, t.Members = debuginfo.Struct, l.header(d)
		return t.Size == word*int64(len(t.Members))
	case reflect.Array:
		t.Kind, t.Elem, t.Count = debuginfo.Array, l.value(d.elem(), depth+1), int64(min(d.arrayLength(), maxSize))
		overflow, size := bits.Mul64(uint64(t.Count), uint64(t.Elem.Size))
		return overflow == 0 && size == d.size()
	case reflect.Struct:
		t.Kind = debuginfo.Struct
		return l.addFields(t, d, depth)
	default:
		t.Kind, t.Signed = debuginfo.Int, kind <= reflect.Int64
		return t.Size <= 8 && bits.OnesCount64(d.size()) == 1
	}
}

// header returns the words of a string, a slice or an interface.
func (l *layouts) header(d descriptor) (members []debuginfo.Member) {
	word := int64(d.word)
	pointer := &debuginfo.Type{Kind: debuginfo.Pointer, Name: "unsafe.Pointer", Size: word, Align: word}
	count := &debuginfo.Type{Kind: debuginfo.Int, Name: "int", Size: word, Align: word, Signed: true}
	add := func(name string, t *debuginfo.Type) {
		members = append(members, debuginfo.Member{Name: name, Type: t, Offset: word * int64(len(members))})
	}
	switch {
	case d.kind() == reflect.String:
		add("str", pointer)
		add("len", count)
	case d.kind() == reflect.Slice:
		l.pending = append(l.pending, pendingPointer{pointer, d.elem()})
		add("array", pointer)
		add("len", count)
		add("cap", count)
	case d.listLength() == 0:
		add("_type", pointer)
		add("data", pointer)
	default:
		add("tab", pointer)
		add("data", pointer)
	}
	return members
}

func (l *layouts) addFields(t *debuginfo.Type, d descriptor, depth int) bool {
	for f := range d.fields() {
		member := debuginfo.Member{Name: d.nameAt(f.nameAt), Type: l.value(f.typ, depth+1), Offset: int64(f.offset)}
		if member.Name == "" || f.offset > d.size() || member.Type.Size > t.Size-member.Offset {
			return false
		}
		t.Members = append(t.Members, member)
	}
	return uint64(len(t.Members)) == d.listLength()
}
