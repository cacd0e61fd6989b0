package elfsym

import (
	"bytes"
	"errors"
)

// A group of packed relocations says with these flags which fields its members share.
const (
	sharesInfo = 1 << iota
	sharesStride
	sharesAddend
	hasAddend
)

// packedNumbers reads signed LEB128 numbers.
type packedNumbers struct {
	data     []byte
	cutShort bool
}

func (p *packedNumbers) next() uint64 {
	var value uint64
	for i, b := range p.data {
		shift := 7 * i
		value |= uint64(b&0x7f) << shift
		if b&0x80 != 0 {
			continue
		}
		if b&0x40 != 0 {
			value |= ^uint64(0) << (shift + 7)
		}
		p.data = p.data[i+1:]
		return value
	}
	p.cutShort = true
	return 0
}

// readAndroidPacked reads the APS2 format: groups of relocations, whose addresses and addends are differences.
func readAndroidPacked(f *File, table *region, visit func(Relocation)) error {
	data, err := table.all()
	if err != nil {
		return err
	}
	data, ok := bytes.CutPrefix(data, []byte("APS2"))
	if !ok {
		return errors.New("a table is packed in an unknown format")
	}
	numbers := packedNumbers{data: data}
	remaining := numbers.next()
	at := numbers.next()
	// A group's members may take no room, so a few bytes could claim any number of them.
	if remaining > uint64(f.size) {
		return errors.New("a table claims more relocations than the file has bytes")
	}
	var stride, info, addend uint64
	for remaining > 0 && !numbers.cutShort {
		members := min(numbers.next(), remaining)
		remaining -= members
		flags := numbers.next()
		if flags&sharesStride != 0 {
			stride = numbers.next()
		}
		if flags&sharesInfo != 0 {
			info = numbers.next()
		}
		if flags&hasAddend == 0 {
			addend = 0
		} else if flags&sharesAddend != 0 {
			addend += numbers.next()
		}
		for range members {
			if flags&sharesStride == 0 {
				stride = numbers.next()
			}
			if flags&sharesInfo == 0 {
				info = numbers.next()
			}
			if flags&(hasAddend|sharesAddend) == hasAddend {
				addend += numbers.next()
			}
			if numbers.cutShort {
				break
			}
			at += stride
			f.visitRelocation(at, info, addend, visit)
		}
	}
	if numbers.cutShort {
		return errTableCutShort
	}
	return nil
}
