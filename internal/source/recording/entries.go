package recording

import "encoding/binary"

// entries walks a DATA chunk. Past its end it yields zeros and sets bad.
type entries struct {
	rest []byte
	now  uint64
	bad  bool
}

func (e *entries) unsigned() uint64 {
	n, size := binary.Uvarint(e.rest)
	if size <= 0 {
		e.bad = true
		return 0
	}
	e.rest = e.rest[size:]
	return n
}

// below reads a count or an index, which must be less than limit.
func (e *entries) below(limit int) int {
	n := e.unsigned()
	if n >= uint64(limit) {
		e.bad = true
		return 0
	}
	return int(n)
}

func (e *entries) signed() int64 {
	zigzag := e.unsigned()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (e *entries) time() uint64 {
	e.now += uint64(e.signed())
	return e.now
}

func (e *entries) bytes() []byte {
	length := e.unsigned()
	if length > uint64(len(e.rest)) {
		e.bad = true
		return nil
	}
	b := e.rest[:length:length]
	e.rest = e.rest[length:]
	return b
}
