package recording

import (
	"bytes"
	"math"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// maxCapturedBytes is more than is ever captured for one record.
const maxCapturedBytes = 8 << 20

type wireAfter struct {
	Value wireValue   `json:"value"`
	When  *wireFilter `json:"when,omitempty"`
}

func afterToWire(a value.After) wireAfter {
	return wireAfter{Value: valueToWire(a.Value), When: optional(a.When, filterToWire)}
}

func afterFromWire(a wireAfter) value.After {
	return value.After{Value: valueFromWire(a.Value), When: optional(a.When, filterFromWire)}
}

// addCaptured comes just before the entry of the record that the reads belong to.
func (w *Writer) addCaptured(reads []model.Captured) {
	for _, read := range reads {
		w.begin(entryCaptured)
		w.addCounts(read.Capture, read.Read, len(read.Data))
		w.chunk = append(w.chunk, read.Data...)
	}
}

// readCaptured copies the bytes, as their record may be in the next chunk.
func (r *Reader) readCaptured(e *entries) {
	read := model.Captured{Capture: e.below(math.MaxUint16), Read: e.below(math.MaxUint16), Data: bytes.Clone(e.bytes())}
	r.record.Captured = append(r.record.Captured, read)
	r.capturedBytes += len(read.Data) + nameOverhead
	e.bad = e.bad || r.capturedBytes > maxCapturedBytes
}
