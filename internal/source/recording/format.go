// Package recording stores a run's undecoded records with all that is needed to read them elsewhere.
// docs/format.md describes the format.
package recording

import (
	"fmt"
	"hash/crc32"
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

// Magic starts every recording. As in PNG, its odd bytes show a transfer that treated the file as text.
const Magic = "\x89UPR\r\n\x1a\n"

const (
	// version is what is written, and oldestVersion the first that can still be read.
	version, oldestVersion = 2, 1
	preambleSize           = len(Magic) + 4

	// A chunk starts with its kind, the length of its payload, and a checksum.
	chunkHeadSize = 12
	checksumAt    = 8
	kindHead      = "HEAD"
	kindData      = "DATA"
	kindProcess   = "PROC"
	kindTail      = "TAIL"

	maxHeadBytes  = 64 << 20
	maxChunkBytes = 1 << 20
	// chunkBytes is where the writer starts a new chunk, and so about the most that damage costs.
	chunkBytes = 64 << 10

	// The writer forgets the names and stacks that it has stored once they pass this size, so neither side grows without end.
	maxNameBytes = 8 << 20
	// nameOverhead is what a name counts besides its text.
	nameOverhead  = 64
	maxSymbolSize = 4096
)

// The entries of a DATA chunk.
const (
	entryRecord = 1 + iota
	entryLost
	entryIdle
	entryTask
	entrySymbol
	entryForget
	entryText
	entryStack
	entryHitStack
	entryChange
	entryCgroup
	entryCaptured

	// Entries from this type on have a time and a length, so that a reader can skip those that it does not know.
	// They are the room for further kinds of event.
	firstSkippable = 128
)

// checksum continues from the previous chunk's, so that a missing or moved chunk shows too.
func checksum(previous uint32, head, payload []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Update(previous, table, head[:checksumAt]), table, payload)
}

// Options is what a recording keeps about its run besides the table.
type Options struct {
	// ProbeCost is how much of every duration is the probes' own; 0 if unknown.
	ProbeCost time.Duration
	// ValueNames has the name of each value that the run asked for, by the text that was typed for it.
	ValueNames map[string]string
	// Started is the wall clock as tracing began.
	Started time.Time
}

// Header is what the first chunk says.
type Header struct {
	Options
	Table *model.Table
}

// checkHeadSize bounds the memory that decoding takes, where an array element of two bytes can become hundreds.
func checkHeadSize(head []byte) error {
	const maxElements, freeElements, bytesPerElement = 2 << 20, 1 << 16, 8
	var elements int
	var open []byte
	for i := 0; i < len(head); i++ {
		switch c := head[i]; {
		case c == '"':
			for i++; i < len(head) && head[i] != '"'; i++ {
				if head[i] == '\\' {
					i++
				}
			}
		case c == '[' || c == '{':
			open = append(open, c)
		case len(open) == 0:
		case c == ']' || c == '}':
			open = open[:len(open)-1]
		case c == ',' && open[len(open)-1] == '[':
			elements++
		}
	}
	if len(head) > maxHeadBytes || elements > min(maxElements, freeElements+len(head)/bytesPerElement) {
		return fmt.Errorf("the table of sites is too large, at %d bytes and %d elements", len(head), elements)
	}
	return nil
}
