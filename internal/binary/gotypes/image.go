package gotypes

import (
	"debug/buildinfo"
	"debug/elf"
	"encoding/binary"
	"go/version"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
)

// image is a program's type data as it is once loaded. Whatever lies outside it reads as zero.
type image struct {
	start uint64
	data  []byte
	order binary.ByteOrder
	word  uint64
	// doubledOffsets is set before Go 1.19, where the lowest bit of a field's offset says whether it is embedded.
	doubledOffsets bool
}

// load returns the image and the addresses of the types that the linker lists, or nil.
func load(f *elfsym.File) (*image, []uint64) {
	where, ok := f.GoTypes()
	if !ok {
		return nil, nil
	}
	m := &image{start: uint64(where.Start), data: make([]byte, where.End-where.Start), order: f.ELF().ByteOrder, word: 8}
	if f.ELF().Class == elf.ELFCLASS32 {
		m.word = 4
	}
	links := make([]byte, 4*where.LinkCount)
	if _, err := f.ReadAt(m.data, where.Start); err != nil {
		return nil, nil
	}
	if _, err := f.ReadAt(links, where.Links); err != nil {
		return nil, nil
	}
	// In a PIE, some linkers leave pointers to the loader and store zeros. One that is not filled in leads to no type.
	_ = f.EachRelocation(m.relocate)
	if info, err := buildinfo.Read(f.Contents()); err == nil {
		release, _, _ := strings.Cut(info.GoVersion, " ")
		m.doubledOffsets = version.IsValid(release) && version.Compare(release, "go1.19") < 0
	}
	var listed []uint64
	for ; len(links) > 0; links = links[4:] {
		listed = append(listed, m.start+uint64(m.order.Uint32(links)))
	}
	return m, listed
}

func (m *image) relocate(r elfsym.Relocation) {
	switch slot := m.bytes(uint64(r.At), m.word); {
	case slot == nil || r.Symbol != 0 || r.Addend == 0:
	case m.word == 4:
		m.order.PutUint32(slot, uint32(r.Addend))
	default:
		m.order.PutUint64(slot, uint64(r.Addend))
	}
}

// bytes returns nil unless all of them are in the image.
func (m *image) bytes(at, size uint64) []byte {
	offset, total := at-m.start, uint64(len(m.data))
	if offset > total || size > total-offset {
		return nil
	}
	return m.data[offset : offset+size]
}

func (m *image) number(at, size uint64) uint64 {
	switch b := m.bytes(at, size); len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(m.order.Uint16(b))
	case 4:
		return uint64(m.order.Uint32(b))
	case 8:
		return m.order.Uint64(b)
	}
	return 0
}

// nameAt reads a byte of flags, a length and the text. It returns "" for a name that is damaged, or longer than maxName.
func (m *image) nameAt(at uint64) string {
	const maxName, lengthBytes = 4096, 2
	length, size := binary.Uvarint(m.bytes(at+1, lengthBytes))
	if size <= 0 || length > maxName {
		return ""
	}
	return string(m.bytes(at+1+uint64(size), length))
}

// nameAtOffset reads the name whose offset in the image is stored at an address.
func (m *image) nameAtOffset(at uint64) string {
	offset := m.number(at, 4)
	if offset == 0 {
		return ""
	}
	return m.nameAt(m.start + offset)
}
