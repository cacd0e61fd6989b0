package events

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
)

// ErrCorruptPage is matched by every error from a [PageDecoder].
var ErrCorruptPage = errors.New("corrupt trace page")

// The record types of the kernel's ring buffer. Types 1 to 28 are events whose
// length in 32-bit words is the type.
const (
	typeLongEvent  = 0
	typePadding    = 29
	typeTimeExtend = 30
	typeTimeStamp  = 31
)

const (
	typeBits  = 5
	deltaBits = 27
	// An absolute time stamp holds only this many low bits of the clock.
	stampBits = 59

	commitLostEvents = 1 << 31
	commitLostStored = 1 << 30
	commitLengthMask = commitLostStored - 1
)

// A Layout describes the pages of one kernel's trace buffer.
type Layout struct {
	BigEndian bool
	// WordSize is the size of the kernel's long, 4 or 8. It need not be that of
	// the reading program.
	WordSize int
	// PageSize is the size of a sub-buffer, and so of a read from trace_pipe_raw.
	PageSize int
}

// ParseLayout reads events/header_page, which tells all but the byte order.
func ParseLayout(headerPage io.Reader, order binary.ByteOrder) (Layout, error) {
	header, err := parseDescription(headerPage)
	if err != nil {
		return Layout{}, err
	}
	commit, _ := header.Field("commit")
	data, _ := header.Field("data")
	if commit.Size != 4 && commit.Size != 8 || commit.Offset != 8 || data.Offset != 8+commit.Size || data.Size == 0 {
		return Layout{}, errors.New("header_page does not describe a time stamp, a commit word and data")
	}
	return Layout{BigEndian: order.Uint16([]byte{0, 1}) == 1, WordSize: commit.Size, PageSize: data.Offset + data.Size}, nil
}

// A PageDecoder walks the records of one page of trace_pipe_raw at a time,
// without allocating. Set its fields, then call Reset for each page.
type PageDecoder struct {
	Layout Layout
	// CPU is copied into every record.
	CPU int

	data []byte
	at   int
	time uint64
	lost int64
	err  error
}

// Reset starts on a page, which may be cut short after its last record. The
// records point into it.
func (d *PageDecoder) Reset(page []byte) {
	d.data, d.at, d.lost, d.err = nil, 0, 0, nil
	word := d.Layout.WordSize
	if word != 4 && word != 8 {
		d.fail("the word size is %d, not 4 or 8", word)
		return
	}
	start := 8 + word
	if len(page) < start {
		d.fail("its %d bytes cannot hold a header", len(page))
		return
	}
	// Some kernels sign-extend the flags, so the upper half means nothing.
	commit := uint32(d.word(page[8:], word))
	length := int(commit & commitLengthMask)
	if length > len(page)-start {
		d.fail("it claims %d bytes of records and has room for %d", length, len(page)-start)
		return
	}
	end := start + length
	lost := int64(0)
	if commit&commitLostEvents != 0 {
		lost = LostUnknown
		if commit&commitLostStored != 0 {
			if len(page)-end < word {
				d.fail("its count of lost events lies past the end")
				return
			}
			if count := int64(d.word(page[end:], word)); count > 0 {
				lost = count
			}
		}
	}
	d.data, d.at, d.time, d.lost = page[:end], start, d.word(page, 8), lost
}

// Next stores the page's next record in r. If events were lost before the page,
// the first record is that gap. It returns false at the end of the page or at
// an error; see [PageDecoder.Err].
func (d *PageDecoder) Next(r *Record) bool {
	// Nearly every record is a short event, which needs none of the rest.
	if rest := d.data[min(d.at, len(d.data)):]; len(rest) >= 4 && d.lost == 0 && !d.Layout.BigEndian {
		header := binary.LittleEndian.Uint32(rest)
		kind := int(header & (1<<typeBits - 1))
		if end := 4 + 4*kind; kind != typeLongEvent && kind < typePadding && end <= len(rest) {
			d.at += end
			d.time += uint64(header >> typeBits)
			r.Time, r.CPU, r.Data, r.Lost = d.time, d.CPU, rest[4:end:end], 0
			return true
		}
	}
	return d.nextOfAnyType(r)
}

func (d *PageDecoder) nextOfAnyType(r *Record) bool {
	if d.lost != 0 {
		*r = Record{Time: d.time, CPU: d.CPU, Lost: d.lost}
		d.lost = 0
		return true
	}
	for d.at < len(d.data) {
		rest := d.data[d.at:]
		if len(rest) < 4 {
			return d.cutShort()
		}
		header := d.uint32(rest)
		kind, delta := header&(1<<typeBits-1), uint64(header>>typeBits)
		if d.Layout.BigEndian {
			kind, delta = header>>deltaBits, uint64(header&(1<<deltaBits-1))
		}
		if kind == typePadding && delta == 0 {
			break
		}
		if len(rest) < 8 {
			return d.cutShort()
		}
		start, end := 4, 4+4*uint64(kind)
		switch kind {
		case typeTimeExtend, typeTimeStamp:
			d.setTime(kind, uint64(d.uint32(rest[4:]))<<deltaBits|delta)
			d.at += 8
			continue
		case typeLongEvent, typePadding:
			start, end = 8, 4+uint64(d.uint32(rest[4:]))
			if end < 8 || end%4 != 0 || end == 8 && kind == typeLongEvent {
				d.fail("the record at byte %d has the impossible length %d", d.at, end)
				return false
			}
		}
		if end > uint64(len(rest)) {
			return d.cutShort()
		}
		d.at += int(end)
		if kind == typePadding {
			// A discarded event keeps its delta, and the next one counts from
			// it. The kernel writes 1 where there was none.
			if delta != 1 {
				d.time += delta
			}
			continue
		}
		d.time += delta
		r.Time, r.CPU, r.Data, r.Lost = d.time, d.CPU, rest[start:end:end], 0
		return true
	}
	d.data = nil
	return false
}

// Err returns what was wrong with the current page, or nil.
func (d *PageDecoder) Err() error { return d.err }

func (d *PageDecoder) setTime(kind uint32, value uint64) {
	if kind == typeTimeExtend {
		d.time += value
		return
	}
	if top := d.time >> stampBits << stampBits; top != 0 {
		value |= top
		if value < d.time {
			value += 1 << stampBits
		}
	}
	d.time = value
}

func (d *PageDecoder) uint32(b []byte) uint32 {
	value := binary.LittleEndian.Uint32(b)
	if d.Layout.BigEndian {
		return bits.ReverseBytes32(value)
	}
	return value
}

func (d *PageDecoder) word(b []byte, size int) uint64 {
	switch {
	case size == 4:
		return uint64(d.uint32(b))
	case d.Layout.BigEndian:
		return binary.BigEndian.Uint64(b)
	}
	return binary.LittleEndian.Uint64(b)
}

func (d *PageDecoder) cutShort() bool {
	d.fail("the record at byte %d runs past the end", d.at)
	return false
}

func (d *PageDecoder) fail(format string, values ...any) {
	d.data = nil
	d.err = fmt.Errorf("%w from CPU %d: %s", ErrCorruptPage, d.CPU, fmt.Sprintf(format, values...))
}
