package ring

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/model"
)

// appendWalk appends the user's addresses in one of perf's call chains.
func appendWalk(walk []uint64, chain []byte) []uint64 {
	const wordSize = 8
	for ; len(chain) >= wordSize && len(walk) < model.MaxWalk; chain = chain[wordSize:] {
		address := binary.NativeEndian.Uint64(chain)
		if address == 0 {
			break
		}
		// The kernel puts a marker before its own part of the chain, and before the user's.
		isMarker := int64(address) < 0 && int64(address) >= unix.PERF_CONTEXT_MAX
		if !isMarker {
			walk = append(walk, address)
		}
	}
	return walk
}
