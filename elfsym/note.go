package elfsym

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	noteBuildID = 3 // NT_GNU_BUILD_ID, owner "GNU"
	noteUSDT    = 3 // NT_STAPSDT, owner "stapsdt"
	maxNotes    = 64 << 20

	semaphoreSize = 2
)

var errBadNote = errors.New("a note is cut short")

// readNotes returns the contents of the notes with the given owner and type.
func readNotes(r io.Reader, order binary.ByteOrder, align uint64, owner string, kind uint32) ([][]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxNotes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxNotes {
		return nil, fmt.Errorf("the notes exceed %d MiB", maxNotes>>20)
	}
	if align != 8 {
		align = 4
	}
	pad := func(n uint64) uint64 { return (n + align - 1) &^ (align - 1) }
	const header = 12
	var notes [][]byte
	for len(data) >= header {
		nameSize, size := uint64(order.Uint32(data)), uint64(order.Uint32(data[4:]))
		start := pad(header + nameSize)
		if !within(start, size, uint64(len(data))) {
			return notes, errBadNote
		}
		if order.Uint32(data[8:]) == kind && cString(data[header:header+nameSize]) == owner {
			notes = append(notes, data[start:start+size])
		}
		data = data[min(pad(start+size), uint64(len(data))):]
	}
	return notes, nil
}

func cString(b []byte) string {
	b, _, _ = bytes.Cut(b, []byte{0})
	return string(b)
}

// BuildID returns the GNU build id in hexadecimal, or "" if the file has none.
func (f *File) BuildID() string { return buildID(f.elf) }

func buildID(file *elf.File) string {
	in := func(r io.Reader, align uint64) string {
		notes, _ := readNotes(r, file.ByteOrder, align, "GNU", noteBuildID)
		if len(notes) == 0 {
			return ""
		}
		return hex.EncodeToString(notes[0])
	}
	if s := file.Section(".note.gnu.build-id"); s != nil && s.Type == elf.SHT_NOTE {
		return in(s.Open(), s.Addralign)
	}
	for _, p := range file.Progs {
		if p.Type == elf.PT_NOTE {
			if id := in(p.Open(), p.Align); id != "" {
				return id
			}
		}
	}
	return ""
}

// USDT is one site of a statically defined probe. A probe may have several.
type USDT struct {
	Provider, Name string
	Address        Address
	Offset         Offset
	// Semaphore is the file offset of the counter that tells the program that
	// the probe is in use, or 0 if it has none in the file.
	Semaphore Offset
	// ManualSemaphore is the counter's address if the kernel must not be given Semaphore as a reference counter,
	// and otherwise 0. A tracer must then change the counter in each process itself.
	ManualSemaphore Address
	// Args describes the arguments in the assembler's syntax, as in "-4@%edi 8@16(%rsp)".
	Args string
}

// USDT returns the file's statically defined probes, in the order of their notes.
// If some notes are bad, it returns the probes of the others as well as an error.
func (f *File) USDT() ([]USDT, error) {
	s := f.elf.Section(".note.stapsdt")
	if s == nil || s.Type != elf.SHT_NOTE {
		return nil, nil
	}
	notes, damage := readNotes(s.Open(), f.elf.ByteOrder, 4, "stapsdt", noteUSDT)
	var probes []USDT
	for _, note := range notes {
		probe, linked, err := f.parseUSDT(note)
		damage = cmp.Or(damage, err)
		if linked {
			probes = append(probes, probe)
		}
	}
	if damage != nil {
		return probes, fmt.Errorf("cannot read all USDT probes of %s: %w", f.options.name, damage)
	}
	return probes, nil
}

// parseUSDT reads one note. A note outlives code that the linker discards; then linked is false.
func (f *File) parseUSDT(note []byte) (probe USDT, linked bool, err error) {
	size := f.wordSize()
	if len(note) < 3*size {
		return USDT{}, false, errBadNote
	}
	texts := bytes.SplitN(note[3*size:], []byte{0}, 4)
	if len(texts) < 3 {
		return USDT{}, false, errBadNote
	}
	probe = USDT{Provider: string(texts[0]), Name: string(texts[1]), Args: string(texts[2])}
	site, base, semaphore := f.word(note), f.word(note[size:]), f.word(note[2*size:])
	// Prelinking moves sections but not notes, which record where .stapsdt.base was.
	var moved uint64
	if s := f.elf.Section(".stapsdt.base"); s != nil && base != 0 {
		moved = s.Addr - base
	}
	probe.Address = Address(site + moved)
	if f.elf.Machine == elf.EM_ARM {
		probe.Address &^= 1
	}
	if site == 0 || !f.isCode(probe.Address) {
		return USDT{}, false, nil
	}
	if probe.Offset, err = f.Offset(probe.Address); err != nil {
		return USDT{}, false, err
	}
	if semaphore != 0 {
		at := Address(semaphore + moved)
		if !f.holdsSemaphore(at) {
			return USDT{}, false, fmt.Errorf("the semaphore of %s:%s, at %v, is not in writable data",
				probe.Provider, probe.Name, at)
		}
		if segment, ok := f.loaded(at); ok {
			probe.Semaphore = segment.offset(at)
		}
		if !f.kernelCanCount(probe) {
			probe.ManualSemaphore = at
		}
	}
	return probe, true, nil
}

// holdsSemaphore reports whether a process has writable memory for a semaphore at the address.
func (f *File) holdsSemaphore(at Address) bool {
	return slices.ContainsFunc(f.elf.Progs, func(p *elf.Prog) bool {
		return p.Type == elf.PT_LOAD && p.Flags&elf.PF_W != 0 &&
			uint64(at) >= p.Vaddr && within(uint64(at)-p.Vaddr, semaphoreSize, p.Memsz)
	})
}

// kernelCanCount reports whether the kernel would raise and lower a probe's semaphore rightly in a process that
// starts under the probe. If it fails to lower one, it also leaves the breakpoint in that process for good.
//
// The kernel goes by file offsets, and lld and mold put several segments on one page of the file. It raises the
// semaphore in the first writable mapping of its page, which may be RELRO's. It does that once, but lowers it
// once for each read-only mapping of the site's page.
func (f *File) kernelCanCount(probe USDT) bool {
	return probe.Semaphore != 0 && probe.Semaphore%semaphoreSize == 0 &&
		f.mappingsOf(probe.Semaphore, elf.PF_W) == 1 && f.mappingsOf(probe.Offset, 0) == 1
}

// mappingsOf counts the segments, writable (PF_W) or not (0), that map the page which holds an offset.
func (f *File) mappingsOf(at Offset, writable elf.ProgFlag) (count int) {
	pageSize := uint64(os.Getpagesize())
	page := uint64(at-f.Start()) / pageSize
	for _, p := range f.elf.Progs {
		mapped := p.Type == elf.PT_LOAD && p.Filesz > 0 && p.Off/pageSize <= page && page <= (p.Off+p.Filesz-1)/pageSize
		if mapped && p.Flags&elf.PF_W == writable {
			count++
		}
	}
	return count
}

func (f *File) wordSize() int {
	if f.elf.Class == elf.ELFCLASS32 {
		return 4
	}
	return 8
}

func (f *File) word(b []byte) uint64 {
	if f.elf.Class == elf.ELFCLASS32 {
		return uint64(f.elf.ByteOrder.Uint32(b))
	}
	return f.elf.ByteOrder.Uint64(b)
}
