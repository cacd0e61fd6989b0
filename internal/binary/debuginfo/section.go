package debuginfo

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// maxExpanded bounds one section that has to be copied into memory.
	maxExpanded = min(4<<30, math.MaxInt/2)
	// maxRatio is far above what real DWARF compresses by.
	maxRatio = 1000
	// minMapped is the size from which mapping a section beats reading it.
	minMapped      = 256 << 10
	systemDebugDir = "/usr/lib/debug"
)

// section returns the contents of .debug_NAME, or nil if there is no such section.
func (f *file) section(name string) []byte {
	data, ok := f.sections[name]
	if !ok {
		data = must(f.readSection(name))
		f.sections[name] = data
	}
	return data
}

func (f *file) readSection(name string) ([]byte, error) {
	s := f.elf.Section(".debug_" + name)
	if s == nil {
		s = f.elf.Section(".zdebug_" + name)
	}
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil, nil
	}
	return f.contents(s)
}

func (f *file) contents(s *elf.Section) ([]byte, error) {
	if data := f.mapSection(s); data != nil {
		return data, nil
	}
	return expand(s)
}

// expand reads a section, trusting its stated size only as far as the data bears it out.
func expand(s *elf.Section) ([]byte, error) {
	r := s.Open() // learns the size of a .zdebug section
	if s.Size > maxExpanded || s.Size > 1<<20 && s.Size/maxRatio > s.FileSize {
		return nil, fmt.Errorf("section %s claims to expand from %d to %d bytes, over the limit of 4 GiB or %d times", s.Name, s.FileSize, s.Size, maxRatio)
	}
	var buf bytes.Buffer
	buf.Grow(int(min(s.Size, 8*s.FileSize, 256<<20)) + bytes.MinRead)
	if _, err := io.CopyN(&buf, r, int64(s.Size)); err != nil {
		return nil, fmt.Errorf("section %s is damaged or cut short: %w", s.Name, err)
	}
	return buf.Bytes(), nil
}

// mapSection maps a large plain section for as long as f lives, so that only the pages in use are read.
func (f *file) mapSection(s *elf.Section) []byte {
	if s.Size < minMapped || s.Size > math.MaxInt/2 || strings.HasPrefix(s.Name, ".z") {
		return nil
	}
	outer, start, size := s.ReaderAt, int64(0), int64(s.Size) // a compressed section has no ReaderAt
	for window, ok := outer.(*io.SectionReader); ok; window, ok = outer.(*io.SectionReader) {
		var offset int64
		outer, offset, _ = window.Outer()
		start += offset
	}
	osFile, ok := outer.(*os.File)
	if !ok {
		return nil
	}
	if info, err := osFile.Stat(); err != nil || start > info.Size()-size {
		return nil
	}
	// The kernel puts no breakpoints in a shared mapping.
	slack := start % int64(os.Getpagesize())
	mapped, err := unix.Mmap(int(osFile.Fd()), start-slack, int(size+slack), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil
	}
	runtime.AddCleanup(f, func(b []byte) { _ = unix.Munmap(b) }, mapped)
	return mapped[slack:]
}

// openShared opens the file into which dwz moved what several programs have in common, if main names one.
func openShared(main *file, mainPath string) (*file, error) {
	var name, id []byte
	if s := main.elf.Section(".gnu_debugaltlink"); s != nil {
		name, id, _ = bytes.Cut(must(expand(s)), []byte{0})
	} else if link := main.section("sup"); len(link) > 3 {
		name, id, _ = bytes.Cut(link[3:], []byte{0}) // after a version and a flag
		id = id[min(1, len(id)):]                    // after its length
	} else {
		return nil, nil
	}
	for _, path := range sharedCandidates(string(name), hex.EncodeToString(id), mainPath) {
		if shared := openWithID(path, id); shared != nil {
			if err := shared.open(); err != nil && !errors.Is(err, errNoUnits) {
				return nil, err
			}
			return shared, nil
		}
	}
	return nil, fmt.Errorf("dwz moved part of it to %s, which is missing or from another build; install the matching debug package", name)
}

// sharedCandidates allows for a debug tree that is unpacked elsewhere or belongs to a container.
func sharedCandidates(name, id, mainPath string) []string {
	paths := []string{name}
	if resolved, err := filepath.EvalSymlinks(mainPath); err == nil {
		paths = append(paths, filepath.Join(filepath.Dir(resolved), name))
	}
	byID := filepath.Join(".build-id", id[:min(2, len(id))], id[min(2, len(id)):]+".debug")
	for dir := mainPath; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		for _, tail := range []string{name, strings.TrimPrefix(name, systemDebugDir), byID} {
			paths = append(paths, filepath.Join(dir, tail))
		}
	}
	return append(paths, filepath.Join(filepath.Dir(mainPath), filepath.Base(name)), filepath.Join(systemDebugDir, byID))
}

func openWithID(path string, id []byte) *file {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	opened, err := elf.Open(path)
	if err != nil {
		return nil
	}
	for _, name := range []string{".note.gnu.build-id", ".debug_sup"} {
		if s := opened.Section(name); s != nil {
			if note, err := expand(s); err == nil && bytes.Contains(note, id) {
				return newFile(opened)
			}
		}
	}
	_ = opened.Close() // only read
	return nil
}
