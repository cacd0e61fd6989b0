package heap

import (
	"math/bits"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// operands are the values of one probe, by their meaning. Those that it lacks are nil.
type operands struct {
	size, count, block, resized, out, stored, to *value.Value
	result                                       *value.Value
}

func operandsOf(probe *model.Probe) (o operands) {
	byName := map[string]**value.Value{
		model.HeapSize: &o.size, model.HeapCount: &o.count, model.HeapBlock: &o.block, model.HeapResized: &o.resized,
		model.HeapOut: &o.out, model.HeapStored: &o.stored, model.HeapTo: &o.to,
	}
	for i := range probe.Values {
		v := &probe.Values[i]
		switch operand := byName[v.Name]; {
		case probe.Leaves():
			o.result = v
		case operand != nil:
			*operand = v
		}
	}
	return o
}

// read returns 0 for a value that is absent or was not read.
func read(v *value.Value, hit *model.Hit) uint64 {
	if v == nil {
		return 0
	}
	number, ok := v.Number(&hit.Slots)
	if !ok {
		return 0
	}
	return number
}

// bytes returns what a call asks for.
func (o *operands) bytes(entry *model.Hit) (size uint64, overflows bool) {
	size = read(o.size, entry)
	if o.count == nil {
		return size, false
	}
	high, low := bits.Mul64(size, read(o.count, entry))
	return low, high != 0
}
