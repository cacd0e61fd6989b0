package events

import (
	"encoding/binary"
	"reflect"
	"strings"
	"testing"
)

const sampleFormat = `name: ev
ID: 1234
format:
	field:unsigned short common_type;	offset:0;	size:2;	signed:0;

	field:s8 small;	offset:2;	size:1;	signed:1;
	field:u8 old[2];	offset:3;	size:2;	signed:0;
	field:u8 new[];	offset:3;	size:2;
	field:__data_loc char[] s;	offset:5;	size:4;	signed:1;
	field:__rel_loc char[] near;	offset:9;	size:4;	signed:1;
	field:const void *p;	offset:13;	size:8;	signed:0;

print fmt: "field:x", REC->small
`

func TestParseFormat(t *testing.T) {
	got, err := ParseFormat(strings.NewReader(sampleFormat))
	want := &Format{Name: "ev", ID: 1234, Fields: []Field{
		{"common_type", "unsigned short", 0, 2, false}, {"small", "s8", 2, 1, true},
		{"old", "u8[2]", 3, 2, false}, {"new", "u8[]", 3, 2, false},
		{"s", "__data_loc char[]", 5, 4, true}, {"near", "__rel_loc char[]", 9, 4, true}, {"p", "const void *", 13, 8, false},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
	data := []byte("\x04\xd2\xfe..\x00\x03\x00\x0d\x00\x02\x00\x01hi\x00")
	if value, ok := got.Fields[1].Uint(data, binary.BigEndian); !ok || int64(value) != -2 {
		t.Errorf("small is %d, %v", value, ok)
	}
	for i, want := range map[int]string{2: "..", 4: "hi\x00", 5: "i\x00", 6: ""} {
		if value, ok := got.Fields[i].Bytes(data, binary.BigEndian); string(value) != want || ok != (want != "") {
			t.Errorf("%s is %q, %v", got.Fields[i].Name, value, ok)
		}
	}
}

func TestBadFormats(t *testing.T) {
	for want, text := range map[string]string{
		"needs a name":      "",
		"line 2: the ID":    strings.Replace(sampleFormat, "1234", "70000", 1),
		`"small" has no`:    strings.Replace(sampleFormat, "offset:2;", "offset:-2;", 1),
		"a type and a name": strings.Replace(sampleFormat, "s8 small", "small", 1),
		"larger than":       sampleFormat + strings.Repeat(" ", maxFormatSize),
	} {
		if _, err := ParseFormat(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestParseLayout(t *testing.T) {
	const header = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n" +
		"\tfield: local_t commit;\toffset:8;\tsize:4;\tsigned:1;\n\tfield: char data;\toffset:12;\tsize:8180;\tsigned:0;\n"
	if got, err := ParseLayout(strings.NewReader(header), binary.BigEndian); err != nil || got != (Layout{true, 4, 8192}) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := ParseLayout(strings.NewReader(sampleFormat), binary.BigEndian); err == nil {
		t.Errorf("an event's format gave %+v", got)
	}
}

func FuzzFormat(f *testing.F) {
	f.Add(sampleFormat, []byte("0123456789abcdefghijklmnop"))
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		format, err := ParseFormat(strings.NewReader(text))
		if err != nil {
			return
		}
		for _, field := range format.Fields {
			_, number := field.Uint(data, binary.LittleEndian)
			_, present := field.Bytes(data, binary.LittleEndian)
			if field.Name == "" || (number || present) && field.Offset+field.Size > len(data) {
				t.Errorf("%+v was read from %d bytes", field, len(data))
			}
		}
	})
}
