package counter

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/pack"
)

// A program is not told which probe fired. It has the instruction's address, of which only the offset in the page is
// the same wherever the file is loaded. Where several probes have one offset, a word of the code nearby tells them apart.

const (
	wordSize = 8
	// windowSize is how much code is searched for such a word.
	windowSize = 16 * wordSize
	// x86Breakpoint is what any tracer may write over a byte of code. It also pads functions.
	x86Breakpoint = 0xcc
)

// A place says what is probed at one offset in a page. If both fields are 0, the hits there are recorded.
type place struct {
	// site is one more than the number of the only site.
	site uint16
	// wordEnd is the offset in the page just past the word that tells the sites apart.
	wordEnd uint16
}

// codeKey finds one of several sites that have the same offset in their pages.
type codeKey struct {
	pageOffset uint64
	word       [wordSize]byte
}

const codeKeySize = 2 * wordSize

func (k codeKey) bytes() []byte {
	return append(binary.NativeEndian.AppendUint64(nil, k.pageOffset), k.word[:]...)
}

func word32(n int) []byte { return binary.NativeEndian.AppendUint32(nil, uint32(n)) }

// sites numbers the instructions whose hits the program can count.
type sites struct {
	// probes lists, for each, the probes that a hit there counts for.
	probes [][]int
	places [model.PageSize]place
	byCode map[codeKey]int
}

// instruction is a probed one. Its probes are nil if its hits must be recorded.
type instruction struct {
	probes []int
	// window is its page's code from windowStart on, with our own breakpoints in patched. Both are nil if it is not needed.
	window, patched []byte
}

// findSites leaves out the instructions that cannot be told from all others.
func findSites(layout *pack.Layout) *sites {
	var byOffset [model.PageSize][]*pack.Definition
	breakpoints := map[fileOffset]bool{}
	for i := range layout.Definitions {
		d := &layout.Definitions[i]
		breakpoints[fileOffset{d.File, d.Offset / wordSize}] = true
		if !d.Return {
			byOffset[d.Offset%model.PageSize] = append(byOffset[d.Offset%model.PageSize], d)
		}
	}
	countable := layout.Table.Countable()
	s := &sites{byCode: map[codeKey]int{}}
	for pageOffset, definitions := range byOffset {
		instructions := make([]instruction, len(definitions))
		for i, d := range definitions {
			if !slices.ContainsFunc(d.Probes, func(id int) bool { return !countable[id] }) {
				instructions[i].probes = d.Probes
			}
			if len(definitions) > 1 {
				instructions[i].window, instructions[i].patched = readWindow(d, breakpoints)
			}
		}
		s.add(pageOffset, instructions)
	}
	return s
}

// fileOffset is a word of a file, by its number.
type fileOffset struct {
	file *elfsym.File
	word uint64
}

// windowStart keeps the window in the page, which is sure to be mapped.
func windowStart(pageOffset int) int {
	return min(pageOffset/wordSize*wordSize, model.PageSize-windowSize)
}

// readWindow returns the code near a probe, as the file has it and with our breakpoints' words marked.
func readWindow(d *pack.Definition, breakpoints map[fileOffset]bool) (window, patched []byte) {
	pageOffset := d.Offset % model.PageSize
	start := d.Offset - pageOffset + uint64(windowStart(int(pageOffset)))
	window = make([]byte, windowSize)
	_, _ = d.File.OSFile().ReadAt(window, int64(start)) // the page has zeros past the file's end too
	patched = slices.Clone(window)
	for at := 0; at < windowSize; at += wordSize {
		if breakpoints[fileOffset{d.File, (start + uint64(at)) / wordSize}] {
			patched[at] = x86Breakpoint
		}
	}
	return window, patched
}

// add numbers the instructions that have one offset in their pages.
func (s *sites) add(pageOffset int, instructions []instruction) {
	if len(instructions) == 1 && instructions[0].probes != nil {
		s.probes = append(s.probes, instructions[0].probes)
		s.places[pageOffset].site = uint16(len(s.probes))
	}
	if len(instructions) <= 1 {
		return
	}
	var best []instruction
	bestAt := 0
	for at := 0; at < windowSize && len(best) < len(instructions); at += wordSize {
		if known := knownByWord(instructions, at); len(known) > len(best) {
			best, bestAt = known, at
		}
	}
	for _, known := range best {
		s.byCode[codeKey{uint64(pageOffset), [wordSize]byte(known.window[bestAt:])}] = len(s.probes)
		s.probes = append(s.probes, known.probes)
		s.places[pageOffset].wordEnd = uint16(windowStart(pageOffset) + bestAt + wordSize)
	}
}

// knownByWord returns the countable instructions whose word at this point of the window is no other's.
// A word with a breakpoint's byte will not do, as a tracer's breakpoint could make another word equal to it.
func knownByWord(instructions []instruction, at int) (known []instruction) {
	owners := make(map[[wordSize]byte]int, len(instructions))
	for _, in := range instructions {
		owners[[wordSize]byte(in.window[at:])]++
	}
	for _, in := range instructions {
		isUnique := owners[[wordSize]byte(in.window[at:])] == 1
		if isUnique && in.probes != nil && bytes.IndexByte(in.patched[at:at+wordSize], x86Breakpoint) < 0 {
			known = append(known, in)
		}
	}
	return known
}
