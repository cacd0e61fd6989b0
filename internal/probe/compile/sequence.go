package compile

import (
	"reflect"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
)

// findMember finds a member at any depth, as libraries wrap theirs differently from version to version.
func findMember(o object, kind debuginfo.Kind, names ...string) (object, bool) {
	return findMemberWhere(o, func(m debuginfo.Member) bool { return m.Type.Kind == kind && slices.Contains(names, m.Name) })
}

// findMemberWhere returns the wanted member that is least deep.
func findMemberWhere(o object, wanted func(debuginfo.Member) bool) (object, bool) {
	const maxVisits = 64
	queue := []object{o}
	for i := 0; i < len(queue) && i < maxVisits; i++ {
		for _, m := range queue[i].typ.Members {
			if wanted(m) {
				return queue[i].member(m), true
			}
			queue = append(queue, queue[i].member(m))
		}
	}
	return object{}, false
}

// ownMember returns the member of o itself that has one of the names.
func ownMember(o object, names ...string) (object, bool) {
	for _, m := range o.typ.Members {
		if slices.Contains(names, m.Name) {
			return o.member(m), true
		}
	}
	return o, false
}

func memberByPath(o object, path ...string) (object, bool) {
	for _, name := range path {
		member, ok := ownMember(o, name)
		if !ok {
			return o, false
		}
		o = member
	}
	return o, true
}

// rustTexts are the types without a size that are shown as text.
var rustTexts = []string{"str", "std::path::Path", "std::ffi::os_str::OsStr"}

// sequence is a string or slice that knows its length.
type sequence struct {
	data, length object
	// elem is nil for text.
	elem *debuginfo.Type
	// capacity, unless 0, is the most that length can be.
	capacity int64
}

// rustUnsized names the target of a Rust pointer that carries a length. That may be a struct which only ends in the
// elements.
func rustUnsized(t *debuginfo.Type) string {
	if len(t.Members) != 2 || t.Members[0].Name != "data_ptr" {
		return ""
	}
	for _, pointer := range []string{"&mut ", "&", "*const ", "*mut ", "alloc::boxed::Box<", "Box<"} {
		if target, ok := strings.CutPrefix(t.Tag, pointer); ok {
			target, _, _ = strings.Cut(target, ",")
			return target
		}
	}
	return ""
}

// asSequence recognises the strings and slices of Go, C++ and Rust.
func asSequence(o object) (s sequence, ok bool) {
	t := o.typ
	if o.length != nil {
		return sequence{data: o, length: *o.length, elem: o.elem, capacity: o.capacity}, true
	}
	if t.Kind != debuginfo.Struct {
		return s, false
	}
	unsized := rustUnsized(t)
	isRustSlice := strings.HasPrefix(unsized, "[")
	isVec := strings.HasPrefix(t.Tag, "Vec<") && len(t.Members) == 2 && t.Members[0].Name == "buf"
	isCppText := strings.HasPrefix(t.Tag, "basic_string<char,") || strings.HasPrefix(t.Tag, "basic_string_view<char,")
	isRustText := t.Tag == "String" && len(t.Members) == 1 && t.Members[0].Name == "vec" ||
		slices.Contains(rustTexts, unsized)
	isText := t.GoKind == reflect.String || isCppText || isRustText
	if !isText && !isRustSlice && !isVec && t.GoKind != reflect.Slice {
		return s, false
	}
	data, hasData := findMember(o, debuginfo.Pointer, "str", "array", "_M_p", "_M_str", "data_ptr", "pointer")
	length, hasLength := findMember(o, debuginfo.Int, "len", "_M_string_length", "_M_len", "length")
	s = sequence{data: data, length: length}
	if !hasData || !hasLength || isText {
		return s, hasData && hasLength
	}
	if !isVec {
		t = data.typ
	}
	elem, err := t.Target()
	s.elem = elem
	return s, err == nil
}
