package maplayout

import (
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/text"
)

// Encode turns comma-separated values, one a field, into bytes. Padding is zero.
func (l *Schema) Encode(values string) ([]byte, error) {
	// The last field takes the rest, so that a lone string may hold commas.
	items := strings.SplitN(values, ",", len(l.fields))
	if len(items) != len(l.fields) {
		return nil, fmt.Errorf("the layout has %s, but %q has %d", text.Count(len(l.fields), "field"), values, len(items))
	}
	data := make([]byte, l.size)
	for i, f := range l.fields {
		encoded, ok := l.encodeField(f, items[i])
		if !ok || len(encoded) > f.size || len(encoded) < f.size && f.kind != cString {
			return nil, fmt.Errorf("%q is not a value for field %d of the layout, which has %s",
				items[i], i+1, text.Count(f.size, "byte"))
		}
		copy(f.in(data), encoded)
	}
	return data, nil
}

func (l *Schema) encodeField(f field, item string) ([]byte, bool) {
	if f.kind == cString {
		return []byte(item), true
	}
	switch item = strings.TrimSpace(item); {
	case f.kind == ip:
		address, err := netip.ParseAddr(item)
		return address.AsSlice(), err == nil
	case f.kind == mac:
		address, err := net.ParseMAC(item)
		return address, err == nil
	case f.kind == rawBytes:
		data, err := hex.DecodeString(item)
		return data, err == nil
	case f.kind == cgroup && strings.HasPrefix(item, "/") && l.names.cgroupTree() != nil:
		id := l.names.tree.ID(item)
		return f.bytes(id), id != 0
	case f.kind == signed || f.kind == errno:
		n, err := strconv.ParseInt(item, 0, 8*f.size)
		return f.bytes(uint64(n)), err == nil
	}
	n, err := strconv.ParseUint(item, 0, 8*f.size)
	return f.bytes(n), err == nil
}

func (f field) bytes(n uint64) []byte {
	data := make([]byte, f.size)
	switch f.size {
	case 1:
		data[0] = byte(n)
	case 2:
		f.order().PutUint16(data, uint16(n))
	case 4:
		f.order().PutUint32(data, uint32(n))
	default:
		f.order().PutUint64(data, n)
	}
	return data
}
