package events

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// maxFormatSize is far above the largest built-in event's format file.
const maxFormatSize = 1 << 20

// A Format describes the records of one event: events/GROUP/NAME/format.
type Format struct {
	Name string
	// ID is what the first two bytes of the event's records hold.
	ID int
	// Fields starts with those common to all events, such as common_pid.
	Fields []Field
}

// A Field is a place in [Record.Data]. Probe arguments are not aligned.
type Field struct {
	Name string
	// Type is the C type, with any array suffix: "u64", "char[16]", "u8[]", or
	// "__data_loc char[]" for a string stored after the fixed fields.
	Type         string
	Offset, Size int
	Signed       bool
}

// ParseFormat reads an event's format file, of at most 1 MiB.
func ParseFormat(r io.Reader) (*Format, error) {
	format, err := parseDescription(r)
	switch {
	case err != nil:
		return nil, err
	case format.Name == "" || format.ID < 0 || len(format.Fields) == 0:
		return nil, errors.New("not an event format: it needs a name, an ID and fields")
	}
	return format, nil
}

// parseDescription reads the syntax shared by format files and header_page.
func parseDescription(r io.Reader) (*Format, error) {
	content, err := io.ReadAll(io.LimitReader(r, maxFormatSize+1))
	if err != nil {
		return nil, fmt.Errorf("reading an event format: %w", err)
	}
	if len(content) > maxFormatSize {
		return nil, errors.New("not an event format: it is larger than 1 MiB")
	}
	format := &Format{ID: -1}
	lines := bufio.NewScanner(bytes.NewReader(content))
	lines.Buffer(nil, maxFormatSize+1)
	for number := 1; lines.Scan(); number++ {
		key, value, _ := strings.Cut(strings.TrimSpace(lines.Text()), ":")
		value = strings.TrimSpace(value)
		switch key {
		case "name":
			format.Name = value
		case "ID":
			id, err := strconv.ParseUint(value, 10, 16)
			if err != nil {
				return nil, fmt.Errorf("event format, line %d: the ID is not a number below 65536", number)
			}
			format.ID = int(id)
		case "field":
			field, err := parseField(value)
			if err != nil {
				return nil, fmt.Errorf("event format, line %d: %w", number, err)
			}
			format.Fields = append(format.Fields, field)
		case "print fmt":
			return format, nil
		}
	}
	return format, nil
}

// parseField reads "u8 ar[2]; offset:16; size:2; signed:0;".
func parseField(text string) (Field, error) {
	declaration, attributes, _ := strings.Cut(text, ";")
	suffix := ""
	if open := strings.LastIndexByte(declaration, '['); open >= 0 && strings.HasSuffix(declaration, "]") {
		declaration, suffix = declaration[:open], declaration[open:]
	}
	split := strings.LastIndexAny(declaration, " *") + 1
	field := Field{Name: declaration[split:], Type: strings.TrimSpace(declaration[:split]) + suffix, Offset: -1, Size: -1}
	if split == 0 || field.Name == "" {
		return Field{}, errors.New("a field needs a type and a name")
	}
	for attribute := range strings.SplitSeq(attributes, ";") {
		key, value, _ := strings.Cut(strings.TrimSpace(attribute), ":")
		number, err := strconv.ParseUint(value, 10, 30)
		if err != nil {
			continue
		}
		switch key {
		case "offset":
			field.Offset = int(number)
		case "size":
			field.Size = int(number)
		case "signed":
			field.Signed = number != 0
		}
	}
	if field.Offset < 0 || field.Size < 0 {
		return Field{}, fmt.Errorf("field %q has no valid offset and size", field.Name)
	}
	return field, nil
}

// Field returns the field with this name.
func (f *Format) Field(name string) (Field, bool) {
	for _, field := range f.Fields {
		if field.Name == name {
			return field, true
		}
	}
	return Field{}, false
}

// Uint returns the field's integer value, sign-extended if it is Signed. It
// reports false if the field lies outside data or has no integer's size.
func (f *Field) Uint(data []byte, order binary.ByteOrder) (uint64, bool) {
	raw, ok := within(data, f.Offset, f.Size)
	if !ok {
		return 0, false
	}
	var value uint64
	switch f.Size {
	case 1:
		value = uint64(raw[0])
	case 2:
		value = uint64(order.Uint16(raw))
	case 4:
		value = uint64(order.Uint32(raw))
	case 8:
		value = order.Uint64(raw)
	default:
		return 0, false
	}
	if f.Signed {
		unused := 64 - 8*f.Size
		value = uint64(int64(value<<unused) >> unused)
	}
	return value, true
}

// Bytes returns the part of data that holds the field. For a __data_loc or
// __rel_loc field it is the part pointed at: a string includes its NUL, and is
// empty if the kernel could not read it. It reports false if data is too short.
func (f *Field) Bytes(data []byte, order binary.ByteOrder) ([]byte, bool) {
	raw, ok := within(data, f.Offset, f.Size)
	relative := strings.HasPrefix(f.Type, "__rel_loc ")
	if !ok || f.Size != 4 || !relative && !strings.HasPrefix(f.Type, "__data_loc ") {
		return raw, ok
	}
	location := order.Uint32(raw)
	offset, size := int(location&0xffff), int(location>>16)
	if size == 0 {
		return nil, true
	}
	if relative {
		offset += f.Offset + f.Size
	}
	return within(data, offset, size)
}

func within(data []byte, offset, size int) ([]byte, bool) {
	if offset < 0 || size < 0 || offset > len(data) || size > len(data)-offset {
		return nil, false
	}
	return data[offset : offset+size], true
}
