package value

import (
	"cmp"
	"net/netip"
	"strconv"
	"syscall"
)

// message is the text of a Go error, put together as its Error method would.
type message struct {
	text    []byte
	cut     bool
	problem string
	// cause names the type of an inner value whose text is not known. The message ends there.
	cause *Value
}

// The members of a NetError and of an IPAddress.
const (
	netOp, netNetwork, netSource, netAddress, netCause, netErrorMembers = 0, 1, 2, 3, 4, 5
	ipBytes, ipPort, ipZoneLength, ipAddressMembers                     = 0, 1, 2, 3
)

func (v *Value) readMessage(s *Slots) reading {
	m := &s.room().message
	*m = message{text: m.text[:0]}
	m.addAll(v.Members, s)
	// The type vouches for the length, but the bytes may be in memory that the program has unmapped.
	if m.problem == "" && !m.cut && len(m.text) > 0 && allZero(m.text) {
		m.problem = ZeroOrFault
	}
	return reading{problem: m.problem, text: m.text, cut: m.cut}
}

func (m *message) isOver() bool { return m.cut || m.problem != "" }

func (m *message) addText(text string) {
	if !m.isOver() {
		m.text = append(m.text, text...)
	}
}

func (m *message) addAll(pieces []Value, s *Slots) {
	for i := range pieces {
		m.add(&pieces[i], s)
	}
}

func (m *message) add(v *Value, s *Slots) {
	if m.isOver() {
		return
	}
	r := v.readPiece(s)
	if r.problem != "" {
		m.problem = r.problem
		return
	}
	switch v.Kind {
	case Literal:
		m.addText(v.Text)
	case Message:
		m.addAll(v.Members, s)
	case Quoted:
		m.addQuoted(v, s)
	case Errno:
		m.addErrno(r.low)
	case NetError:
		m.addNetError(v.Members, s)
	case IPAddress:
		m.addIPAddress(v.Members, s)
	case Interface:
		m.addHeld(v, &r, s)
	default:
		m.text, m.cut = append(m.text, r.text...), r.cut
	}
}

// readPiece does not start another message for one that is a part of this.
func (v *Value) readPiece(s *Slots) reading {
	if v.Kind == Message {
		return reading{problem: v.unreachable(s)}
	}
	return v.read(s)
}

func (m *message) addQuoted(v *Value, s *Slots) {
	start := len(m.text)
	m.addAll(v.Members, s)
	m.text = strconv.AppendQuote(m.text[:start], string(m.text[start:]))
	if m.cut {
		m.text = m.text[:len(m.text)-1]
	}
}

// addErrno uses this program's own texts, which are the traced program's too: both are Go's, for Linux.
func (m *message) addErrno(number uint64) {
	m.addText(syscall.Errno(number).Error())
}

// addHeld adds the text of an inner error or address.
func (m *message) addHeld(holder *Value, r *reading, s *Slots) {
	if len(r.members) == 0 {
		m.problem = NilInterface
		return
	}
	if holder.Rich != nil && holder.Rich.Kind == Variant {
		if chosen := holder.Rich.read(s); chosen.problem == "" {
			m.add(&chosen.members[0], s)
			return
		}
	}
	m.cut, m.cause = true, &r.members[0]
}

// addNetError follows the Error method of net.OpError, which leaves out what is empty or nil.
func (m *message) addNetError(parts []Value, s *Slots) {
	isSet := func(part int) bool {
		r := parts[part].readPiece(s)
		return r.problem != "" || len(r.text)+len(r.members) > 0
	}
	m.add(&parts[netOp], s)
	if isSet(netNetwork) {
		m.addText(" ")
		m.add(&parts[netNetwork], s)
	}
	beforeAddress := " "
	if isSet(netSource) {
		m.addText(" ")
		m.add(&parts[netSource], s)
		beforeAddress = "->"
	}
	if isSet(netAddress) {
		m.addText(beforeAddress)
		m.add(&parts[netAddress], s)
	}
	m.addText(": ")
	m.add(&parts[netCause], s)
}

// addIPAddress follows the String method of net.TCPAddr. The message ends where an IPv6 zone would start.
func (m *message) addIPAddress(parts []Value, s *Slots) {
	port, zone, ip := parts[ipPort].readPiece(s), parts[ipZoneLength].readPiece(s), parts[ipBytes].readPiece(s)
	address, isAddress := netip.AddrFromSlice(ip.text)
	address = address.Unmap()
	switch {
	case port.problem != "" || zone.problem != "" || ip.problem != "":
		m.problem = cmp.Or(port.problem, zone.problem, ip.problem)
		return
	case ip.cut || !isAddress && len(ip.text) > 0:
		m.cut = true
		return
	}
	if address.Is6() {
		m.addText("[")
	}
	m.text = address.AppendTo(m.text)
	m.cut = zone.low != 0
	if address.Is6() {
		m.addText("]")
	}
	m.addText(":" + strconv.FormatInt(int64(port.low), 10))
}
