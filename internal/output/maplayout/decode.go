package maplayout

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/cgroups"
	"github.com/uprobe/uprobe/internal/linux/kernelclock"
	"github.com/uprobe/uprobe/internal/text"
)

// Style is how decoded data is written.
type Style int

const (
	// Text is for people. It adds what a number stands for, such as a pid's name.
	Text Style = iota
	// JSON is a lone field's value, an object if any field has a name, or else an array.
	JSON
)

// Append appends data, which must be of the layout's size, decoded.
func (l *Schema) Append(dst, data []byte, style Style) []byte {
	return l.appendFields(dst, style, func(dst []byte, f field) []byte { return l.appendField(dst, f, f.in(data), style) })
}

func (f field) in(data []byte) []byte { return data[f.offset:][:f.size] }

func (l *Schema) appendFields(dst []byte, style Style, appendValue func([]byte, field) []byte) []byte {
	if len(l.fields) == 1 && !l.named {
		return appendValue(dst, l.fields[0])
	}
	brackets, separator := "{}", ", "
	if style == JSON {
		separator = ","
		if !l.named {
			brackets = "[]"
		}
	}
	dst = append(dst, brackets[0])
	for i, f := range l.fields {
		if i > 0 {
			dst = append(dst, separator...)
		}
		switch {
		case style == Text && f.name != "":
			dst = append(text.AppendEscaped(dst, f.name), '=')
		case f.name != "":
			dst = append(text.AppendJSON(dst, f.name), ':')
		case style == JSON && l.named:
			dst = append(text.AppendJSON(dst, strconv.Itoa(i)), ':')
		}
		dst = appendValue(dst, f)
	}
	return append(dst, brackets[1])
}

func (l *Schema) appendField(dst []byte, f field, data []byte, style Style) []byte {
	switch f.kind {
	case unsigned, bigEndian:
		return strconv.AppendUint(dst, f.number(data), 10)
	case signed:
		return strconv.AppendInt(dst, int64(f.number(data)), 10)
	case ktime, duration, pid, cgroup, errno:
		return l.names.append(dst, f.kind, f.number(data), style)
	case cString:
		data, _, _ = bytes.Cut(data, []byte{0})
		if style == JSON {
			return text.AppendJSON(dst, data)
		}
		return text.AppendQuoted(dst, data)
	default:
		if style == JSON {
			return append(f.appendWord(append(dst, '"'), data), '"')
		}
		return f.appendWord(dst, data)
	}
}

// appendWord writes the kinds that are strings in JSON but need no escaping.
func (f field) appendWord(dst, data []byte) []byte {
	switch f.kind {
	case hexNumber:
		return strconv.AppendUint(append(dst, "0x"...), f.number(data), 16)
	case ip:
		address, _ := netip.AddrFromSlice(data)
		return address.AppendTo(dst)
	case mac:
		return append(dst, net.HardwareAddr(data).String()...)
	default:
		return hex.AppendEncode(dst, data)
	}
}

func (f field) order() binary.ByteOrder {
	if f.kind == bigEndian {
		return binary.BigEndian
	}
	return binary.NativeEndian
}

// number reads an integer, extending the sign of a signed one.
func (f field) number(data []byte) (n uint64) {
	switch f.size {
	case 1:
		n = uint64(data[0])
	case 2:
		n = uint64(f.order().Uint16(data))
	case 4:
		n = uint64(f.order().Uint32(data))
	default:
		n = f.order().Uint64(data)
	}
	if unused := 64 - 8*f.size; f.kind == signed || f.kind == errno {
		n = uint64(int64(n<<unused) >> unused)
	}
	return n
}

// names looks up what numbers stand for, each thing once.
type names struct {
	comms      map[uint64]string
	tree       *cgroups.Tree
	soughtTree bool
}

func (n *names) append(dst []byte, k kind, value uint64, style Style) []byte {
	if k == cgroup && style == JSON {
		return text.AppendJSON(dst, n.cgroupPath(value))
	}
	if k == errno {
		dst = strconv.AppendInt(dst, int64(value), 10)
	} else {
		dst = strconv.AppendUint(dst, value, 10)
	}
	if style == JSON || value == 0 {
		return dst
	}
	meaning := n.meaning(k, value)
	switch {
	case meaning == "":
		return dst
	case k == cgroup && meaning[0] != '/':
		meaning = "no such cgroup here"
	}
	return append(text.AppendEscaped(append(dst, " ("...), meaning), ')')
}

func (n *names) meaning(k kind, value uint64) string {
	switch k {
	case pid:
		return n.comm(value)
	case cgroup:
		return n.cgroupPath(value)
	case errno:
		return unix.ErrnoName(unix.Errno(max(int64(value), -int64(value))))
	case ktime:
		now := uint64(kernelclock.Monotonic())
		if value > now {
			return "in the future"
		}
		return text.Duration(time.Duration(now-value)) + " ago"
	default:
		if time.Duration(value) < 0 {
			return ""
		}
		return text.Duration(time.Duration(value))
	}
}

func (n *names) comm(pid uint64) string {
	const pidLimit, maxCached = 4 << 20, 1 << 14
	if pid >= pidLimit {
		return "too large for a pid"
	}
	comm, cached := n.comms[pid]
	if !cached {
		if n.comms == nil || len(n.comms) >= maxCached {
			n.comms = map[uint64]string{}
		}
		content, _ := os.ReadFile("/proc/" + strconv.FormatUint(pid, 10) + "/comm")
		comm = string(bytes.TrimSuffix(content, []byte("\n")))
		n.comms[pid] = comm
	}
	return comm
}

func (n *names) cgroupTree() *cgroups.Tree {
	if !n.soughtTree {
		n.tree, _ = cgroups.Open() // without one, ids stay ids
		n.soughtTree = true
	}
	return n.tree
}

func (n *names) cgroupPath(id uint64) string {
	if n.cgroupTree() == nil {
		return cgroups.Unnamed(id)
	}
	return n.tree.Path(id)
}
