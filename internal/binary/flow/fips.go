package flow

import (
	"bytes"
	"debug/elf"

	"github.com/uprobe/uprobe/elfsym"
)

// FIPSModule returns the code that Go's cryptographic module hashes when a program starts in FIPS 140 mode.
// The range is empty if the file has none.
func (p *Program) FIPSModule() (start, end elfsym.Address) {
	// The linker's go:fipsinfo holds a magic string, a checksum, its own address, and the bounds of the code.
	const magic, checksumSize = "\xff Go fipsinfo \xff\x00", 32
	p.mu.Lock()
	defer p.mu.Unlock()
	word := uint64(p.arch.WordSize)
	for _, place := range p.fipsInfoPlaces() {
		i := bytes.Index(p.image.bytes(place.start, place.end-place.start), []byte(magic))
		if i < 0 {
			continue
		}
		self := place.start + uint64(i+len(magic)+checksumSize)
		return elfsym.Address(p.pointerAt(self + word)), elfsym.Address(p.pointerAt(self + 2*word))
	}
	return 0, 0
}

// fipsInfoPlaces returns the section of go:fipsinfo or, in a file without sections, all the writable data.
func (p *Program) fipsInfoPlaces() (places []region) {
	headers := p.file.ELF()
	if s := headers.Section(".go.fipsinfo"); s != nil {
		return []region{{start: s.Addr, end: s.Addr + s.Size}}
	}
	if len(headers.Sections) > 0 {
		return nil
	}
	for _, s := range headers.Progs {
		if s.Type == elf.PT_LOAD && s.Flags&elf.PF_W != 0 {
			places = append(places, region{start: s.Vaddr, end: s.Vaddr + s.Filesz})
		}
	}
	return places
}
