package elfsym

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"sync"
)

const (
	// chunkSize is how much of a table is in memory at once. It exceeds maxNameSize.
	chunkSize = 128 << 10
	// maxNameSize is the longest name that is read; longer ones are ignored.
	maxNameSize = 64 << 10
	// maxTableSize bounds a table of symbols or names.
	maxTableSize = 1 << 30
	// streamedPasses is how often a region is read from disk before it is worth keeping.
	streamedPasses = 8
)

// region is a table's bytes. A few passes over it take little memory, and many take little time.
type region struct {
	r *io.SectionReader

	mu     sync.Mutex
	passes int
	kept   []byte
}

func newRegion(r io.ReaderAt, start, size int64) *region {
	return &region{r: io.NewSectionReader(r, start, size)}
}

func sectionRegion(s *elf.Section) (*region, error) {
	if s.Size > maxTableSize {
		return nil, fmt.Errorf("%s exceeds %d MiB", s.Name, maxTableSize>>20)
	}
	if s.ReaderAt != nil {
		return newRegion(s, 0, int64(s.Size)), nil
	}
	if err := checkExpansion(s.Name, s.FileSize, s.Size); err != nil {
		return nil, err
	}
	data, err := s.Data()
	if err != nil {
		return nil, err
	}
	return &region{r: io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), kept: data}, nil
}

// all returns the whole region, and keeps it.
func (g *region) all() ([]byte, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.kept == nil && g.r.Size() > 0 {
		data := make([]byte, g.r.Size())
		if _, err := g.r.ReadAt(data, 0); err != nil {
			return nil, err
		}
		g.kept = data
	}
	return g.kept, nil
}

func (g *region) worthKeeping() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.passes++
	return g.kept != nil || g.passes > streamedPasses
}

// pass shows the region to visit piece by piece. visit returns how many bytes
// it used, and sees the rest again at the start of the next piece.
func (g *region) pass(visit func(at int64, piece []byte) (used int)) error {
	if g.worthKeeping() {
		data, err := g.all()
		visit(0, data)
		return err
	}
	size := g.r.Size()
	buffer := make([]byte, min(size, chunkSize))
	for at := int64(0); at < size; {
		piece := buffer[:min(size-at, chunkSize)]
		if _, err := g.r.ReadAt(piece, at); err != nil {
			return err
		}
		used := visit(at, piece)
		if used == 0 {
			used = len(piece)
		}
		at += int64(used)
	}
	return nil
}

// stringAt returns the NUL-terminated string at an offset, or "" if there is none.
func (g *region) stringAt(at int64) string {
	g.mu.Lock()
	kept := g.kept
	g.mu.Unlock()
	if kept != nil {
		return string(nameAt(kept, at))
	}
	for _, size := range []int{256, maxNameSize} {
		buffer := make([]byte, size)
		n, _ := g.r.ReadAt(buffer, at)
		if end := bytes.IndexByte(buffer[:n], 0); end >= 0 {
			return string(buffer[:end])
		}
	}
	return ""
}

func nameAt(names []byte, at int64) []byte {
	if at < 0 || at >= int64(len(names)) {
		return nil
	}
	names = names[at:]
	return names[:max(0, bytes.IndexByte(names[:min(len(names), maxNameSize)], 0))]
}

// window serves small reads near one another from one buffer.
type window struct {
	r     io.ReaderAt
	start int64
	data  []byte
}

// at returns size bytes that are valid until the next call, or nil if they cannot be read.
func (w *window) at(offset int64, size int) []byte {
	if offset < w.start || offset+int64(size) > w.start+int64(len(w.data)) {
		if w.data == nil {
			w.data = make([]byte, 16<<10)
		}
		n, _ := w.r.ReadAt(w.data[:cap(w.data)], offset)
		w.start, w.data = offset, w.data[:n]
		if n < size {
			return nil
		}
	}
	return w.data[offset-w.start:][:size]
}
