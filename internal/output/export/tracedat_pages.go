package export

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
)

// The kernel's ring buffer, as include/linux/ring_buffer.h lays it out on a little-endian 64-bit machine.
const (
	// pageSize is that of some arm64 kernels, and holds a long string and a deep stack.
	pageSize = 16 << 10
	// A page starts with a time and the length of its data. After the data may come a count of lost events.
	pageHead, lostCountSize = 16, 8
	missedEvents            = 1 << 31
	missedStored            = 1 << 30

	// An event starts with a word of five bits of type, which up to 28 is its length in words, below the time since the last.
	typeBits, deltaBits = 5, 27
	maxShortEvent       = 28 * 4
	typePadding         = 29
	typeTimeExtend      = 30
	// maxEventHead is a time extension, that word, and a length.
	maxEventHead = 16

	maxPayload = pageSize - pageHead - lostCountSize - maxEventHead
	maxCPUs    = 2048
)

var le = binary.LittleEndian

// pageSpool packs events into pages by CPU. A trace.dat has each CPU's pages together, so they wait in a nameless file.
type pageSpool struct {
	file *os.File
	cpus []cpuPages
	used uint32
}

type cpuPages struct {
	// slots are the pages' places in the file. The last is for page, which is still in memory.
	slots []uint32
	page  []byte
	time  uint64
	// lost precede the page: -1 if their number is unknown.
	lost int64
}

// spooled says where an event is, and what would turn it into padding.
type spooled struct {
	cpu, offset int
	slot        uint32
	padding     [8]byte
}

func newPageSpool(dir string) (*pageSpool, error) {
	file, err := os.CreateTemp(dir, ".uprobe-pages-")
	if err != nil {
		return nil, spoolFailed(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &pageSpool{file: file, cpus: make([]cpuPages, 1)}, nil
}

func spoolFailed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep the events until the end: %w; tracedat needs twice its size beside the output, or for a pipe in TMPDIR", err)
}

func (s *pageSpool) close() { _ = s.file.Close() } // it has no name, so nothing stays

// add takes a payload of at most maxPayload bytes, in whole words. Unless lost is 0, a gap precedes it.
func (s *pageSpool) add(cpu int, time uint64, lost int64, payload []byte) (spooled, error) {
	if cpu >= len(s.cpus) {
		s.cpus = append(s.cpus, make([]cpuPages, cpu+1-len(s.cpus))...)
	}
	c := &s.cpus[cpu]
	delta := time - c.time // huge if time has gone back
	if c.page == nil || lost != 0 || delta>>(deltaBits+32) != 0 || len(c.page)-pageHead+len(payload) > maxPayload {
		if err := s.flush(c); err != nil {
			return spooled{}, err
		}
		if c.page == nil {
			c.page = make([]byte, pageSize)
		}
		c.page, c.slots, c.lost, delta = c.page[:pageHead], append(c.slots, s.used), lost, 0
		le.PutUint64(c.page, time)
		s.used++
	}
	c.time = time
	if delta>>deltaBits != 0 {
		c.page = le.AppendUint32(le.AppendUint32(c.page, uint32(delta)<<typeBits|typeTimeExtend), uint32(delta>>deltaBits))
		delta = 0
	}
	at, word := spooled{cpu: cpu, offset: len(c.page), slot: c.slots[len(c.slots)-1]}, uint32(delta)<<typeBits
	if len(payload) <= maxShortEvent {
		c.page = le.AppendUint32(c.page, word|uint32(len(payload)/4))
	} else {
		c.page = le.AppendUint32(le.AppendUint32(c.page, word), uint32(len(payload)+4))
	}
	c.page = append(c.page, payload...)
	le.PutUint32(at.padding[:], word|typePadding)
	le.PutUint32(at.padding[4:], uint32(len(c.page)-at.offset-4))
	return at, nil
}

// discard takes an event back, as the kernel does with one that fails a filter.
func (s *pageSpool) discard(at spooled) error {
	if c := &s.cpus[at.cpu]; c.slots[len(c.slots)-1] == at.slot {
		copy(c.page[at.offset:], at.padding[:])
		return nil
	}
	_, err := s.file.WriteAt(at.padding[:], int64(at.slot)*pageSize+int64(at.offset))
	return spoolFailed(err)
}

func (s *pageSpool) flush(c *cpuPages) error {
	if c.page == nil {
		return nil
	}
	commit, whole := uint64(len(c.page)-pageHead), c.page[:pageSize]
	clear(whole[len(c.page):])
	if c.lost != 0 {
		commit |= missedEvents
	}
	if c.lost > 0 {
		commit |= missedStored
		le.PutUint64(whole[len(c.page):], uint64(c.lost))
	}
	le.PutUint64(whole[8:], commit)
	_, err := s.file.WriteAt(whole, int64(c.slots[len(c.slots)-1])*pageSize)
	return spoolFailed(err)
}

// writeTo ends a file that so far has the given size: where each CPU's pages are, then the pages.
func (s *pageSpool) writeTo(w *bufio.Writer, size int) error {
	const indexEntry = 16
	size += indexEntry * len(s.cpus)
	padding := -size & (pageSize - 1)
	offset := uint64(size + padding)
	for i := range s.cpus {
		if err := s.flush(&s.cpus[i]); err != nil {
			return err
		}
		length := uint64(len(s.cpus[i].slots)) * pageSize
		w.Write(le.AppendUint64(le.AppendUint64(nil, offset), length))
		offset += length
	}
	page := make([]byte, pageSize)
	w.Write(page[:padding])
	for i := range s.cpus {
		for _, slot := range s.cpus[i].slots {
			if _, err := s.file.ReadAt(page, int64(slot)*pageSize); err != nil {
				return spoolFailed(err)
			}
			if _, err := w.Write(page); err != nil {
				return err
			}
		}
	}
	return nil
}
