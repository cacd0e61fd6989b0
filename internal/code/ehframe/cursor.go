package ehframe

import "encoding/binary"

// Parts of a pointer's encoding.
const (
	formatMask = 0x0f
	pcRelative = 0x10
	omitted    = 0xff
)

// cursor reads fields in turn. Once it has failed, every field is zero.
type cursor struct {
	data     []byte
	address  uint64
	order    binary.ByteOrder
	wordSize int
	failed   bool
}

func (c *cursor) fail() { c.data, c.failed = nil, true }

// take splits off the next size bytes.
func (c *cursor) take(size uint64) cursor {
	if size > uint64(len(c.data)) {
		c.fail()
		return *c
	}
	part := *c
	part.data, c.data = c.data[:size], c.data[size:]
	c.address += size
	return part
}

func (c *cursor) byte() byte {
	if len(c.data) == 0 {
		c.fail()
		return 0
	}
	b := c.data[0]
	c.data = c.data[1:]
	c.address++
	return b
}

// fixed reads a number of 2, 4 or 8 bytes.
func (c *cursor) fixed(size int) uint64 {
	field := c.take(uint64(size))
	switch {
	case c.failed:
		return 0
	case size == 2:
		return uint64(c.order.Uint16(field.data))
	case size == 4:
		return uint64(c.order.Uint32(field.data))
	}
	return c.order.Uint64(field.data)
}

func (c *cursor) variable() (value uint64, bits uint) {
	for {
		b := c.byte()
		value |= uint64(b&0x7f) << bits
		if bits += 7; b < 0x80 {
			return value, bits
		}
	}
}

func (c *cursor) unsigned() uint64 {
	value, _ := c.variable()
	return value
}

func (c *cursor) signed() int64 {
	value, bits := c.variable()
	spare := 64 - min(bits, 64)
	return int64(value) << spare >> spare
}

func (c *cursor) pointer(encoding byte) (value uint64) {
	here := c.address
	switch encoding & formatMask {
	case 0x0:
		value = c.fixed(c.wordSize)
	case 0x1:
		value = c.unsigned()
	case 0x2:
		value = c.fixed(2)
	case 0x3:
		value = c.fixed(4)
	case 0x4, 0xc:
		value = c.fixed(8)
	case 0x9:
		value = uint64(c.signed())
	case 0xa:
		value = uint64(int16(c.fixed(2)))
	case 0xb:
		value = uint64(int32(c.fixed(4)))
	default:
		c.fail()
	}
	switch encoding &^ formatMask {
	case 0:
	case pcRelative:
		value += here
	default:
		c.fail()
	}
	if c.wordSize == 4 {
		return uint64(uint32(value))
	}
	return value
}
