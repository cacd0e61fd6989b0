package cfi

import "math"

// Bounds on one entry, far above what any compiler writes.
const (
	maxFDESize = 4 << 20
	maxCIESize = 4 << 10
)

// FDE is a frame description entry. It covers a function, or a part of one, from Start up to End.
type FDE struct {
	Start, End uint64
	// HasHandlers means that an unwinder may resume the function at places that no jump leads to.
	HasHandlers bool

	cie          *cie
	instructions cursor
}

// IsSignalFrame reports whether this is the code that a signal handler returns to. Its FDE starts a byte early, so
// Start is no instruction. Its "caller" was interrupted, so the address that it yields follows no call.
func (f FDE) IsSignalFrame() bool { return f.cie.signalFrame }

// cie is a common information entry: what several FDEs share.
type cie struct {
	codeAlignment   uint64
	dataAlignment   int64
	returnColumn    uint64
	addressEncoding byte
	// augmented means that each FDE has a block of extra data before its instructions.
	augmented    bool
	hasHandlers  bool
	signalFrame  bool
	instructions cursor
}

// entry is a CIE or an FDE of which only the first fields have been read.
type entry struct {
	isCIE bool
	// ciePosition is where an FDE's CIE lies.
	ciePosition uint64
	rest        cursor
}

// initialLength reads the length that starts an entry, and returns the size of the field that follows it.
func (c *cursor) initialLength() (length uint64, idSize int) {
	const dwarf64 = math.MaxUint32
	length = c.fixed(4)
	if length == dwarf64 {
		return c.fixed(8), 8
	}
	return length, 4
}

// entryAt starts to read the entry at a position. If it cannot, the entry's cursor has failed.
func (t *Table) entryAt(position, maxSize uint64) entry {
	const maxLengthSize = 12
	header := t.cursor(position, maxLengthSize)
	length, idSize := header.initialLength()
	if header.failed || length > maxSize {
		return entry{rest: cursor{failed: true}}
	}
	body := t.cursor(header.position, length)
	return t.readID(body.take(length), idSize)
}

// readID reads the field that tells a CIE from an FDE, and leads from an FDE to its CIE.
func (t *Table) readID(body cursor, idSize int) entry {
	var e entry
	if t.debugFrame {
		id := body.fixed(idSize)
		e.isCIE = id == math.MaxUint64>>(64-8*idSize)
		e.ciePosition = id
	} else {
		here := body.position
		distance := body.fixed(4)
		e.isCIE = distance == 0 && !body.failed
		e.ciePosition = here - distance
	}
	e.rest = body
	return e
}

func (t *Table) parseFDE(e entry) (FDE, error) {
	c := e.rest
	if e.isCIE || c.failed {
		return FDE{}, ErrMalformed
	}
	common, seen := t.cies[e.ciePosition]
	if !seen {
		common = parseCIE(t.entryAt(e.ciePosition, maxCIESize))
		t.cies[e.ciePosition] = common
	}
	if common == nil {
		return FDE{}, ErrMalformed
	}
	fde := FDE{cie: common, HasHandlers: common.hasHandlers}
	fde.Start = c.pointer(common.addressEncoding)
	fde.End = c.wrap(fde.Start + c.pointer(common.addressEncoding&peFormatMask))
	if common.augmented {
		c.block()
	}
	if c.failed {
		return FDE{}, ErrMalformed
	}
	fde.instructions = c
	return fde, nil
}

// parseCIE returns nil if the entry is malformed.
func parseCIE(e entry) *cie {
	c := e.rest
	version := c.byte()
	if !e.isCIE || version != 1 && version != 3 && version != 4 {
		return nil
	}
	augmentation := c.text()
	if version == 4 {
		addressSize, segmentSize := c.byte(), c.byte()
		if int(addressSize) != c.WordSize || segmentSize != 0 {
			return nil
		}
	}
	common := &cie{codeAlignment: c.uleb128(), dataAlignment: c.sleb128()}
	if version == 1 {
		common.returnColumn = uint64(c.byte())
	} else {
		common.returnColumn = c.uleb128()
	}
	if !common.readAugmentation(augmentation, &c) || c.failed {
		return nil
	}
	common.instructions = c
	return common
}

// readAugmentation reads the extensions that the letters announce, and reports whether it understood them all.
func (common *cie) readAugmentation(letters string, c *cursor) bool {
	var data cursor
	for i, letter := range letters {
		switch letter {
		case 'z': // a block holds the data of the other letters
			if i != 0 {
				return false
			}
			common.augmented = true
			data = c.block()
		case 'R':
			common.addressEncoding = data.byte()
		case 'P': // the personality routine, which only exceptions need
			encoding := data.byte()
			data.pointer(encoding & peFormatMask)
		case 'L': // each FDE points to language-specific data
			common.hasHandlers = data.byte() != peOmit
		case 'S':
			common.signalFrame = true
		case 'B', 'G': // arm64's second signing key and tagged stack, which change no rule
		default:
			return false
		}
	}
	return !data.failed
}
