package elfsym

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
)

// Address is a virtual address as the file states it, before any load bias.
type Address uint64

// Offset is a position in the file: what a uprobe takes.
type Offset uint64

// String returns the address in hexadecimal.
func (a Address) String() string { return fmt.Sprintf("%#x", uint64(a)) }

// String returns the offset in hexadecimal.
func (o Offset) String() string { return fmt.Sprintf("%#x", uint64(o)) }

// Segment is a PT_LOAD program header: Size bytes at Offset, mapped at Address.
type Segment struct {
	Index   int // among all program headers
	Address Address
	Offset  Offset
	Size    uint64 // in the file
	Flags   elf.ProgFlag
}

func (s Segment) holds(a Address) bool { return a >= s.Address && uint64(a-s.Address) < s.Size }
func (s Segment) executable() bool     { return s.Flags&elf.PF_X != 0 }

func (s Segment) offset(a Address) Offset { return Offset(a-s.Address) + s.Offset }

func (f *File) loadSegments() error {
	for i, p := range f.elf.Progs {
		if p.Type != elf.PT_LOAD || p.Filesz == 0 {
			continue
		}
		if !within(p.Off, p.Filesz, uint64(f.size)) || p.Vaddr+p.Filesz < p.Vaddr {
			return errTruncated
		}
		f.segments = append(f.segments, Segment{i, Address(p.Vaddr), f.Start() + Offset(p.Off), p.Filesz, p.Flags})
	}
	if len(f.segments) == 0 {
		return errors.New("has no loadable segment, so no process can run it")
	}
	return nil
}

func (f *File) isCode(a Address) bool {
	for i := range f.segments {
		if s := &f.segments[i]; s.executable() && s.holds(a) {
			return true
		}
	}
	return false
}

// loaded returns the segment of any kind that holds the address.
func (f *File) loaded(a Address) (Segment, bool) {
	for _, s := range f.segments {
		if s.holds(a) {
			return s, true
		}
	}
	return Segment{}, false
}

// Segment returns the executable segment that holds the address.
func (f *File) Segment(a Address) (Segment, error) {
	for _, s := range f.segments {
		if s.executable() && s.holds(a) {
			return s, nil
		}
	}
	return Segment{}, fmt.Errorf("address %v is not in an executable segment of %s", a, f.options.name)
}

// Offset returns where in the file the code at the address lies.
func (f *File) Offset(a Address) (Offset, error) {
	s, err := f.Segment(a)
	if err != nil {
		return 0, err
	}
	return s.offset(a), nil
}

// Address returns the address of the code at a file offset.
func (f *File) Address(o Offset) (Address, error) {
	for _, s := range f.segments {
		if s.executable() && o >= s.Offset && uint64(o-s.Offset) < s.Size {
			return Address(o-s.Offset) + s.Address, nil
		}
	}
	return 0, fmt.Errorf("offset %v is not in an executable segment of %s", o, f.options.name)
}

// ReadAt reads the file's bytes at an address in any loadable segment.
// A read that reaches the end of the segment is short, and returns [io.EOF].
func (f *File) ReadAt(p []byte, at Address) (int, error) {
	r := f.from(at)
	if r.Size() == 0 {
		return 0, fmt.Errorf("address %v has no bytes in %s", at, f.options.name)
	}
	return r.ReadAt(p, 0)
}

// from returns the bytes from an address to the end of its segment: none, if no segment holds it.
func (f *File) from(at Address) *io.SectionReader {
	s, ok := f.loaded(at)
	if !ok {
		return io.NewSectionReader(f.os, 0, 0)
	}
	return io.NewSectionReader(f.os, int64(s.offset(at)), int64(s.Size-uint64(at-s.Address)))
}
