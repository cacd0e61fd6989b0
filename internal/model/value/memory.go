package value

import (
	"errors"
	"slices"
)

// pageSize is the least of any machine. Memory is readable or not a page at a time.
const pageSize = 4096

// Memory tells the zeros that a program holds from those that the kernel leaves when a read faults.
//
// Any byte that is not zero proves its page readable. For the other pages there are witnesses. A
// witness loads a word there and then loads through that word, and if the first load faults, the
// kernel leaves the witness's slot as it was. A second probe, the primer, has just filled every slot
// with the stack pointer. So a witness that equals the stack pointer has met a fault.
type Memory struct {
	// Sources has an entry for each of the probe's reads.
	Sources []Origin
	// Mark is the read of the stack pointer. Canary is a witness that always faults, so it differs
	// from Mark if the primer did not run, or if another thread used the kernel's buffer in between.
	// Both are -1 if there was no room for them.
	Mark   int
	Canary int
	// PointerSize is the size of the program's pointers, in bytes.
	PointerSize int
}

// Origin is the memory that a read copies, or that a witness tries. Size is 0 for a read that cannot fault.
type Origin struct {
	// The memory starts Offset bytes after the address in the read Pointer.
	Pointer int
	Offset  int64
	Size    int
	Witness bool
	// Captured, unless 0, is the size of a read that a BPF program makes. The other fields are then unused.
	Captured int
}

// Validate checks a description from a file, whose probe has the given number of reads. A nil Memory is sound.
func (m *Memory) Validate(reads int) error {
	if m == nil {
		return nil
	}
	damaged := errors.New("the description of the memory that is read is damaged")
	if len(m.Sources) != reads || m.Mark >= reads || m.Canary >= reads || m.PointerSize != 4 && m.PointerSize != 8 {
		return damaged
	}
	for _, source := range m.Sources {
		for depth := 0; source.Size != 0; depth++ {
			if source.Size < 0 || source.Pointer < 0 || source.Pointer >= reads || depth == maxDepth {
				return damaged
			}
			source = m.Sources[source.Pointer]
		}
	}
	return nil
}

// fault says why the bytes of f may not be the program's, or returns "".
func (s *Slots) fault(f *Field) string {
	if s.Memory == nil {
		return ""
	}
	_, problem := s.readable(f, f.Size)
	if problem == "" && f.Stride > 0 {
		return s.fault(f.start())
	}
	return problem
}

// readable returns how many of the first size bytes of f are known to be the program's, and why no more are.
func (s *Slots) readable(f *Field, size int) (count int, problem string) {
	if f.Size > 0 && s.Memory.Sources[f.Read].Captured > 0 {
		return s.captured(f, size)
	}
	if f.Size == 0 || s.Memory.Sources[f.Read].Size == 0 {
		return size, ""
	}
	source := &s.Memory.Sources[f.Read]
	// After a fault on the way, the kernel does not write the slot at all.
	if problem := s.fault(s.pointerField(source.Pointer)); problem != "" {
		return 0, problem
	}
	data, ok := s.bytes(f)
	if !ok {
		return 0, ShortRecord
	}
	base, _ := s.raw(s.pointerField(source.Pointer))
	for count < size {
		address := base + uint64(source.Offset) + uint64(f.Offset+count)
		inPage := min(size-count, int(pageSize-address%pageSize))
		if allZero(data[count:][:inPage]) {
			if problem := s.pageProblem(source.Pointer, address); problem != "" {
				return count, problem
			}
		}
		count += inPage
	}
	return count, ""
}

func (s *Slots) pointerField(read int) *Field {
	return &Field{Read: read, Size: s.Memory.PointerSize}
}

// pageProblem judges the page that holds an address by all that was read through one pointer.
func (s *Slots) pageProblem(pointer int, address uint64) string {
	const wordSize = 8
	base, _ := s.raw(s.pointerField(pointer))
	page := address &^ (pageSize - 1)
	mark, _ := s.raw(&Field{Read: s.Memory.Mark, Size: wordSize})
	canary, _ := s.raw(&Field{Read: s.Memory.Canary, Size: wordSize})
	primed := mark != 0 && canary == mark

	problem := ZeroOrFault
	for read, source := range s.Memory.Sources {
		if source.Size == 0 || source.Pointer != pointer {
			continue
		}
		// The source's bytes from first up to end lie in the page.
		pageStart := int64(page - base - uint64(source.Offset))
		first, end := max(pageStart, 0), min(pageStart+pageSize, int64(source.Size))
		if first >= end {
			continue
		}
		if !source.Witness {
			data, _ := s.bytes(&Field{Read: read, Offset: int(first), Size: int(end - first)})
			if !allZero(data) {
				return ""
			}
			continue
		}
		switch witness, present := s.raw(&Field{Read: read, Size: wordSize}); {
		case !primed || !present:
		case witness != mark:
			return ""
		case end-first == int64(source.Size): // one that spans two pages does not say which is at fault
			problem = Fault
		}
	}
	return problem
}

// dangles reports a pointer whose target is known to be unreadable.
func (s *Slots) dangles(pointer *Field) bool {
	if s.Memory == nil || pointer.Size == 0 {
		return false
	}
	address, _ := s.number(pointer)
	return s.pageProblem(pointer.Read, address) == Fault
}

// withoutFaults cuts a string short where the memory that it is known to have come from ends.
func (v *Value) withoutFaults(s *Slots, r reading, terminated bool) reading {
	needed := len(r.text)
	if terminated {
		needed++
	}
	known, problem := s.readable(&v.At, min(needed, v.At.Size))
	for i := 0; problem == "" && i < len(v.More); i++ {
		var more int
		more, problem = s.readable(&v.More[i], min(needed-known, v.More[i].Size))
		known += more
	}
	switch {
	case problem == "":
		return r
	case known == 0:
		return reading{problem: problem}
	}
	return reading{text: r.text[:known], cut: true}
}

func allZero(data []byte) bool {
	return !slices.ContainsFunc(data, func(b byte) bool { return b != 0 })
}
