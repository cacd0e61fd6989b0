package value

import "testing"

func TestStatusNamesTheParts(t *testing.T) {
	path := cString
	path.Name = "path"
	list := Value{Name: "list", Kind: Array, Count: 3, Members: []Value{int32Value, {Kind: Missing, Reason: "gone"}}}
	request := Value{Kind: Pointer, At: word(2), Members: []Value{{Kind: Struct, Members: []Value{path, list}}}}
	for _, c := range []struct {
		value Value
		slots *Slots
		want  string
	}{
		{request, record(0, "long", 8192), `"req":"null pointer","req.path":"null pointer","req.list":"truncated","req.list[1]":"gone"`},
		{request, record(0, "long", 0), `"req":"null pointer"`},
		{cString, record(8192, "long"), `"req":"truncated"`},
		{cString, record(8192, "ok\x00\x00"), ""},
	} {
		buf := make([]byte, 0, 256)
		if got := string(c.value.AppendStatusJSON(buf, "req", c.slots)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
		if n := testing.AllocsPerRun(5, func() { c.value.AppendStatusJSON(buf, "req", c.slots) }); n != 0 {
			t.Errorf("%s allocates %v times", c.want, n)
		}
	}
}
