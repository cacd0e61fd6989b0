// Package maplayout decodes the keys and values of BPF maps by a typed description, such as "pid,comm=str16".
package maplayout

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/text/suggest"
)

type kind int

const (
	unsigned kind = iota
	signed
	hexNumber
	bigEndian
	ktime
	duration
	pid
	cgroup
	errno
	ip
	mac
	cString
	rawBytes
	padding
)

// fieldType has size 0 if it takes whatever the other fields leave.
type fieldType struct {
	kind        kind
	size, align int
}

// maxFields is far above any struct that someone would type.
const maxFields = 4096

func namedTypes() map[string]fieldType {
	types := map[string]fieldType{
		"ktime": {ktime, 8, 8}, "duration": {duration, 8, 8},
		"pid": {pid, 4, 4}, "cgroup": {cgroup, 8, 8}, "errno": {errno, 4, 4},
		"ipv4": {ip, 4, 4}, "ipv6": {ip, 16, 4}, "mac": {mac, 6, 1},
		"be16": {bigEndian, 2, 2}, "be32": {bigEndian, 4, 4}, "be64": {bigEndian, 8, 8},
		"string": {cString, 0, 1}, "str": {cString, 0, 1}, "char": {cString, 1, 1},
		"hex": {rawBytes, 0, 1}, "pad": {padding, 0, 1},
	}
	for size := 1; size <= 8; size *= 2 {
		for prefix, kind := range map[string]kind{"u": unsigned, "s": signed, "i": signed, "x": hexNumber} {
			types[prefix+strconv.Itoa(8*size)] = fieldType{kind, size, size}
		}
	}
	return types
}

type field struct {
	fieldType
	name   string
	offset int
}

// Types is a description that has not yet been fitted to a map.
type Types struct {
	text   string
	fields []field
}

// Parse reads comma-separated fields, each [NAME=]TYPE. TYPE[N] repeats a type, and for
// the types without a size of their own it, like TYPEN, gives the size in bytes.
func Parse(text string) (*Types, error) {
	spec, types := &Types{text: text}, namedTypes()
	for item := range strings.SplitSeq(text, ",") {
		name, typeName := "", strings.TrimSpace(item)
		if at := strings.IndexAny(typeName, "=:"); at >= 0 {
			name, typeName = strings.TrimSpace(typeName[:at]), strings.TrimSpace(typeName[at+1:])
		}
		t, repeat, err := parseType(typeName, types)
		if err != nil {
			return nil, err
		}
		if repeat > maxFields-len(spec.fields) {
			return nil, fmt.Errorf("a layout can have %d fields at most", maxFields)
		}
		for i := range repeat {
			f := field{fieldType: t, name: name}
			if repeat > 1 && name != "" {
				f.name += strconv.Itoa(i)
			}
			if name != "" && slices.ContainsFunc(spec.fields, func(other field) bool { return other.name == f.name }) {
				return nil, fmt.Errorf("two fields are called %q", f.name)
			}
			if t.size == 0 && slices.ContainsFunc(spec.fields, func(other field) bool { return other.size == 0 }) {
				return nil, errors.New("only one field can go without a size; write the others as in str16")
			}
			spec.fields = append(spec.fields, f)
		}
	}
	return spec, nil
}

func parseType(text string, types map[string]fieldType) (t fieldType, repeat int, err error) {
	if t, known := types[text]; known {
		return t, 1, nil
	}
	base, count, bracketed := strings.Cut(text, "[")
	closed := true
	if bracketed {
		count, closed = strings.CutSuffix(count, "]")
	} else {
		base = strings.TrimRight(text, "0123456789")
		count = text[len(base):]
	}
	t, known := types[base]
	sized := t.kind >= cString
	if !known || !bracketed && !sized {
		hint := suggest.Hint(suggest.Nearest(text, maps.Keys(types)))
		if hint == "" {
			hint = "; --help lists the types"
		}
		return t, 0, fmt.Errorf("there is no type %q%s", text, hint)
	}
	n, err := strconv.ParseUint(count, 10, 24)
	if err != nil || n == 0 || !closed {
		return t, 0, fmt.Errorf("%q needs a count from 1 to %d, as in %s[16]", text, 1<<24-1, base)
	}
	if sized {
		t.size = int(n)
		return t, 1, nil
	}
	return t, int(n), nil
}

// Schema is a description fitted to keys or values of one size.
type Schema struct {
	size int
	// fields leaves out padding.
	fields []field
	named  bool
	names  *names
}

// Fit places the fields as C would or, if only that gives the size, end to end. what is "key" or "value".
func (s *Types) Fit(what string, size int) (*Schema, error) {
	aligned, alignedSize := s.place(size, true)
	packed, packedSize := s.place(size, false)
	fields := aligned
	switch {
	case alignedSize == int64(size):
	case packedSize == int64(size):
		fields = packed
	case packedSize == alignedSize:
		return nil, fmt.Errorf("the layout %q has %d bytes, but the map's %ss have %d", s.text, packedSize, what, size)
	default:
		return nil, fmt.Errorf("the layout %q has %d bytes (%d with C's padding), but the map's %ss have %d",
			s.text, packedSize, alignedSize, what, size)
	}
	fields = slices.DeleteFunc(fields, func(f field) bool { return f.kind == padding })
	named := slices.ContainsFunc(fields, func(f field) bool { return f.name != "" })
	return &Schema{size: size, fields: fields, named: named, names: &names{}}, nil
}

// place gives the field without a size as much as makes the whole fit, and at least a byte.
func (s *Types) place(size int, aligned bool) (fields []field, end int64) {
	fields = slices.Clone(s.fields)
	roundUp := func(n int64, align int) int64 { return (n + int64(align) - 1) &^ (int64(align) - 1) }
	widest := 1
	for i := range fields {
		f := &fields[i]
		if aligned {
			end, widest = roundUp(end, f.align), max(widest, f.align)
		}
		if f.size == 0 {
			rest := int64(size) - end
			for _, later := range fields[i+1:] {
				rest -= int64(later.size)
			}
			f.size = int(max(rest, 1))
		}
		f.offset = int(end)
		end += int64(f.size)
	}
	return fields, roundUp(end, widest)
}

// Counters returns the layout to sum values by when none was given: 64-bit counters, or one smaller one.
func Counters(size int) (*Schema, error) {
	text := fmt.Sprintf("u%d", 8*size)
	if size%8 == 0 {
		text = fmt.Sprintf("u64[%d]", size/8)
	}
	spec, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("values of %d bytes are not plain counters; describe them with --value", size)
	}
	return spec.Fit("value", size)
}
