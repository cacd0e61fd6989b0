package compile

import (
	"reflect"
	"slices"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// maxBuffers is how many of a probe's buffers are captured. Any others get what tracefs has room for.
const maxBuffers = 4

// buffer describes the bytes at an address, of which there are as many as a field says.
//
// tracefs reads what it can: it needs no bpf(2), and it waits for pages that the program has yet to touch.
// So of a large buffer it gets the start, and only the rest is captured.
func (s *valueBuilder) buffer(address debuginfo.Operand, length value.Field) value.Value {
	size := max(s.stringSize, s.compiler.request.bufferSize)
	if length.Size == 0 {
		size = int(max(min(length.Add, fetch.MaxBuffer), 1))
	}
	extent, ok := s.compiler.extent(address, length)
	if !ok || size <= MaxStringSize && !address.IsKept() {
		return s.text(address, min(size, MaxStringSize))
	}
	v := value.Value{Kind: value.String}
	if !address.IsKept() {
		v = s.text(address, fetch.MaxBlock)
		if v.Kind == value.Missing {
			return v
		}
		extent.Skip = v.At.Size
		for _, f := range v.More {
			extent.Skip += f.Size
		}
	}
	read := fetch.Read{Kind: fetch.Buffer, Size: size - extent.Skip, Extent: &extent}
	index, ok := s.reads.addBuffer(read)
	rest := value.Field{Read: index, Size: read.Size}
	switch {
	case !ok:
		return s.text(address, min(size, fetch.MaxBlock))
	case extent.Skip == 0:
		v.At = rest
	default:
		v.More = append(v.More, rest)
	}
	return v
}

// extent says where a buffer is in terms that a program can follow. It fails where none can or may.
func (c *compiler) extent(address debuginfo.Operand, length value.Field) (extent fetch.Extent, ok bool) {
	extent = fetch.Extent{Address: address.Expr, Offset: address.Add, Length: fetch.Number{
		Size: length.Size, Shift: length.Shift, Bits: uint8(length.Width()), Add: length.Add, Signed: length.Signed,
	}}
	if length.Stride > 0 {
		return extent, false
	}
	if length.Size > 0 {
		from := c.reads.list[length.Read].From
		if last := len(from.Loads) - 1; last >= 0 {
			from = from.Pointer(last).Load(from.Loads[last] + int64(length.Offset))
		}
		extent.Length.From = from
	}
	for _, e := range []*fetch.Expr{&extent.Address, &extent.Length.From} {
		if _, isRegister := c.arch.Number(e.Base); !isRegister && !e.IsKept() && e.Base != "" && e.Base != `\0` {
			return extent, false
		}
		if e.Base == c.arch.IP && c.atExit { // one piece of code serves all the function's exits
			e.Base = fetch.Kept(fetch.Expr{Base: c.arch.IP}).Base
		}
	}
	return extent, c.where.Capturing.Allowed
}

// addBuffer returns the index of a captured buffer, which takes no room in the event.
func (r *reads) addBuffer(read fetch.Read) (index int, ok bool) {
	if i := slices.IndexFunc(r.list, func(have fetch.Read) bool { return reflect.DeepEqual(have, read) }); i >= 0 {
		return i, true
	}
	if r.buffers == maxBuffers {
		return 0, false
	}
	r.buffers++
	r.list = append(r.list, read)
	return len(r.list) - 1, true
}
