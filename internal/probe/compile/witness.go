package compile

import (
	"slices"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// The kernel reports a fault only for its own strings. Those have no bound, and a program that
// makes one near 4096 bytes long causes a warning, or on some kernels an overflow. So faults are
// found with the witnesses that [value.Memory] describes, which are plain words.

const (
	wordBytes = 8
	// witnessReach is how far apart two witnesses may be, so that all between them is in the page of one.
	witnessReach = 4096 - wordBytes
	// witnessText is about what a witness adds to a definition.
	witnessText = 42
	// witnessMiss is the displacement of a witness's second load. The word that it loads through is
	// often a pointer, whose target nobody asked to touch: it could be a device's register.
	witnessMiss = -2_000_000_000
)

// canary always faults before its last load. Unlike an immediate, an address works on every kernel.
var canary = fetch.Expr{Base: "@0"}.Load(0)

// distrust notes that an address comes from the program's data, and so may lead nowhere.
func (r *reads) distrust(address debuginfo.Operand) {
	if r.trusting || address.IsKept() { // a program reads what is kept, and reports its own faults
		return
	}
	loaded := address.Deref().Expr
	pointer := fetch.Expr{Base: loaded.Base, Loads: address.Loads}
	if !slices.ContainsFunc(r.distrusted, func(have fetch.Expr) bool { return sameExpr(have, pointer) }) {
		r.distrusted = append(r.distrusted, pointer)
	}
}

// trust spares the pointers that are followed their witnesses, until the function that it returns is called.
func (r *reads) trust() (end func()) {
	before := r.trusting
	r.trusting = true
	return func() { r.trusting = before }
}

// witnessRoom is how many reads to keep free: two for each pointer, the mark and the canary.
func (r *reads) witnessRoom() int {
	if len(r.distrusted) == 0 {
		return 0
	}
	return 2*len(r.distrusted) + 2
}

// addWitnesses ends the reads. It returns nil if none of them can fault.
func (r *reads) addWitnesses() *value.Memory {
	pointers := r.distrusted
	r.distrusted = nil // frees their room

	// A pointer that nothing has read yet may itself lie behind another.
	readOf := map[int]int{}
	for i, pointer := range slices.Backward(pointers) {
		if len(r.readsThrough(pointer)) == 0 {
			continue
		}
		read, reason := r.add(fetch.Read{Kind: fetch.Word, From: pointer})
		if reason == "" {
			readOf[i] = read
		}
	}
	if len(readOf) == 0 {
		return nil
	}
	sources := map[int]value.Origin{}
	for i, pointerRead := range readOf {
		for _, read := range r.readsThrough(pointers[i]) {
			size := max(r.list[read].Size, wordBytes)
			sources[read] = value.Origin{Pointer: pointerRead, Offset: displacement(r.list[read]), Size: size}
		}
	}

	memory := &value.Memory{PointerSize: r.arch.WordSize}
	wanted := make([][]int64, len(pointers))
	for i := range readOf {
		wanted[i] = r.witnessOffsets(pointers[i])
	}
	memory.Mark = r.addUnshared(fetch.Read{Kind: fetch.Mark})
	memory.Canary = r.addUnshared(fetch.Read{Kind: fetch.Word, From: canary})
	for i, offsets := range wanted {
		for _, offset := range offsets {
			read := r.addUnshared(fetch.Read{Kind: fetch.Word, From: pointers[i].Load(offset).Load(witnessMiss)})
			if read >= 0 {
				sources[read] = value.Origin{Pointer: readOf[i], Offset: offset, Size: wordBytes, Witness: true}
			}
		}
	}
	memory.Sources = make([]value.Origin, len(r.list))
	for read, source := range sources {
		memory.Sources[read] = source
	}
	return memory
}

// addUnshared returns -1 if there is no room.
func (r *reads) addUnshared(read fetch.Read) int {
	index, reason := r.append(read)
	if reason != "" {
		return -1
	}
	return index
}

// readsThrough returns the words and blocks that are read at a displacement from a pointer.
func (r *reads) readsThrough(pointer fetch.Expr) (indexes []int) {
	for i, read := range r.list {
		if read.Kind != fetch.String && len(read.From.Loads) > 0 && sameExpr(read.From, pointer.Load(displacement(read))) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func displacement(read fetch.Read) int64 { return read.From.Loads[len(read.From.Loads)-1] }

// witnessOffsets chooses few, as each witness costs a page fault in the kernel.
// Text needs one only at its start: it is shown as cut where it runs into a page that is in doubt.
func (r *reads) witnessOffsets(pointer fetch.Expr) (chosen []int64) {
	var words []int64
	for _, i := range r.readsThrough(pointer) {
		read := r.list[i]
		words = append(words, displacement(read))
		if read.Kind == fetch.Block && !slices.Contains(r.texts, i) {
			words = append(words, displacement(read)+int64(read.Size-wordBytes))
		}
	}
	slices.Sort(words)
	words = slices.Compact(words)
	for i, offset := range words {
		isEnd := i == 0 || i == len(words)-1
		if isEnd || words[i+1]-chosen[len(chosen)-1] > witnessReach || offset-words[i-1] > witnessReach {
			chosen = append(chosen, offset)
		}
	}
	return chosen
}
