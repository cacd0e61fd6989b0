package cfi

import "bytes"

// The DW_EH_PE_ encodings of a pointer. The low bits say how it is stored, and the high bits what it counts from.
const (
	peAbsPtr     = 0x00
	peULEB128    = 0x01
	peUdata2     = 0x02
	peUdata4     = 0x03
	peUdata8     = 0x04
	peSLEB128    = 0x09
	peSdata2     = 0x0a
	peSdata4     = 0x0b
	peSdata8     = 0x0c
	peFormatMask = 0x0f

	pePCRel   = 0x10
	peDataRel = 0x30
	peOmit    = 0xff
)

// cursor reads fields in turn. Once it has failed, it is empty and every field is zero.
type cursor struct {
	Format
	data []byte
	// position is that of data[0]: an address in .eh_frame, an offset in .debug_frame.
	position uint64
	failed   bool
}

func (c *cursor) fail() { c.data, c.failed = nil, true }

func (c *cursor) skip(size uint64) {
	c.data = c.data[size:]
	c.position += size
}

// take splits off the next size bytes.
func (c *cursor) take(size uint64) cursor {
	if size > uint64(len(c.data)) {
		c.fail()
		return *c
	}
	part := *c
	part.data = c.data[:size]
	c.skip(size)
	return part
}

// block splits off a run of bytes that starts with its length.
func (c *cursor) block() cursor { return c.take(c.uleb128()) }

func (c *cursor) byte() byte {
	if len(c.data) == 0 {
		c.fail()
		return 0
	}
	b := c.data[0]
	c.skip(1)
	return b
}

// text reads a string that ends with a NUL.
func (c *cursor) text() string {
	text, _, found := bytes.Cut(c.data, []byte{0})
	if !found {
		c.fail()
		return ""
	}
	c.skip(uint64(len(text)) + 1)
	return string(text)
}

// fixed reads an unsigned number of 1, 2, 4 or 8 bytes.
func (c *cursor) fixed(size int) uint64 {
	field := c.data
	if size > len(field) || c.failed {
		c.fail()
		return 0
	}
	c.skip(uint64(size))
	switch size {
	case 2:
		return uint64(c.Order.Uint16(field))
	case 4:
		return uint64(c.Order.Uint32(field))
	case 8:
		return c.Order.Uint64(field)
	}
	if size != 1 {
		c.fail()
		return 0
	}
	return uint64(field[0])
}

// signedFixed reads a signed number of 1, 2, 4 or 8 bytes.
func (c *cursor) signedFixed(size int) int64 { return signExtend(c.fixed(size), uint(8*size)) }

// leb128 reads a number stored seven bits to a byte, and returns how many bits that gave.
func (c *cursor) leb128() (value uint64, bits uint) {
	const more = 0x80
	for {
		b := c.byte()
		value |= uint64(b&^more) << bits
		bits += 7
		if b&more == 0 {
			return value, bits
		}
	}
}

func (c *cursor) uleb128() uint64 {
	value, _ := c.leb128()
	return value
}

func (c *cursor) sleb128() int64 { return signExtend(c.leb128()) }

func signExtend(value uint64, bits uint) int64 {
	spare := 64 - min(bits, 64)
	return int64(value) << spare >> spare
}

// pointer reads an address in one of the DW_EH_PE_ encodings.
func (c *cursor) pointer(encoding byte) uint64 {
	here := c.position
	var value uint64
	switch encoding & peFormatMask {
	case peAbsPtr:
		value = c.fixed(c.WordSize)
	case peULEB128:
		value = c.uleb128()
	case peUdata2:
		value = c.fixed(2)
	case peUdata4:
		value = c.fixed(4)
	case peUdata8, peSdata8:
		value = c.fixed(8)
	case peSLEB128:
		value = uint64(c.sleb128())
	case peSdata2:
		value = uint64(c.signedFixed(2))
	case peSdata4:
		value = uint64(c.signedFixed(4))
	default:
		c.fail()
	}
	switch encoding &^ peFormatMask {
	case peAbsPtr:
	case pePCRel:
		value += here
	default:
		c.fail()
	}
	return c.wrap(value)
}
