package elfsym

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// searchesBeforeIndex is about how many scans cost as much as building the index.
	searchesBeforeIndex = 32
	// A run's filter has a bit for the hash of each gram, or gramSize bytes in a row, that the run holds.
	runSize     = 2048
	gramSize    = 4
	filterPower = 13
)

// nameIndex lets a search skip nearly all of a table that is asked for many names.
type nameIndex struct {
	asked atomic.Int64
	once  sync.Once
	// names is nil if the table could not be read.
	names []byte
	// starts has the offset of each run of whole names, and then the table's size.
	starts []int
	// filters holds, for each hash, a bit for each run.
	filters []uint64
	stride  int
	// entries are in the order of their names.
	entries []entry
}

// indexed counts a search, and reports whether the index can serve it.
func (t *table) indexed() bool {
	x := &t.index
	if x.asked.Add(1) <= searchesBeforeIndex {
		return false
	}
	x.once.Do(func() {
		names, err := t.names.all()
		if err != nil || t.each(nil, func(e entry) { x.entries = append(x.entries, e) }) != nil {
			return // the scan reports it
		}
		slices.SortFunc(x.entries, func(a, b entry) int { return cmp.Compare(a.name, b.name) })
		x.filter(names)
	})
	return x.names != nil
}

func gramHash(b []byte) int {
	const golden = 0x9e3779b1
	return int(binary.LittleEndian.Uint32(b) * golden >> (32 - filterPower))
}

func (x *nameIndex) filter(names []byte) {
	x.names, x.starts = names, []int{0}
	for end := 0; end < len(names); x.starts = append(x.starts, end) {
		end = min(end+runSize, len(names))
		if rest := bytes.IndexByte(names[end:], 0); rest >= 0 {
			end += rest + 1
		} else {
			end = len(names)
		}
	}
	x.stride = len(x.starts)/64 + 1
	x.filters = make([]uint64, x.stride<<filterPower)
	for run := range len(x.starts) - 1 {
		for text := names[x.starts[run]:x.starts[run+1]]; len(text) >= gramSize; text = text[1:] {
			x.filters[gramHash(text)*x.stride+run/64] |= 1 << (run % 64)
		}
	}
}

// passFor returns a pass over the runs that may hold all the words.
func (x *nameIndex) passFor(words []string) namePass {
	possible := slices.Repeat([]uint64{^uint64(0)}, x.stride)
	for _, word := range words {
		for text := []byte(word); len(text) >= gramSize; text = text[1:] {
			for i, runs := range x.filters[gramHash(text)*x.stride:][:x.stride] {
				possible[i] &= runs
			}
		}
	}
	return func(visit func(int64, []byte) int) error {
		for run := range len(x.starts) - 1 {
			if possible[run/64]&(1<<(run%64)) != 0 {
				visit(int64(x.starts[run]), x.names[x.starts[run]:x.starts[run+1]])
			}
		}
		return nil
	}
}

// eachIn returns a [table.each] for the entries whose names start in the spans.
func (x *nameIndex) eachIn(spans []span) func(func(uint32) bool, func(entry)) error {
	return func(_ func(uint32) bool, visit func(entry)) error {
		for _, s := range spans {
			i, _ := slices.BinarySearchFunc(x.entries, s.start, func(e entry, at uint32) int {
				return cmp.Compare(e.name, at)
			})
			for ; i < len(x.entries) && x.entries[i].name < s.end; i++ {
				visit(x.entries[i])
			}
		}
		return nil
	}
}
