package aggregate

import (
	"hash/crc32"
	"slices"
)

// This file makes room in a full table, in the manner of lossy counting (Manku and Motwani, 2002).
//
// The lighter half of the keys go to their functions' rows for the rest, so a heavy key finds room whenever it
// first appears. A key that comes back starts afresh, and its row says how much of it may be among the rest.

// Bound is the most that the events of one key can come to.
type Bound struct {
	Events uint64
	// Weight is what rows are ranked by: the sum of a query's Sum without its signs, or else the durations if the
	// query keeps them, or else the events again. It may be [Unbounded].
	Weight uint64
}

func (b Bound) plus(other Bound) Bound {
	return Bound{Events: b.Events + other.Events, Weight: addWeights(b.Weight, other.Weight)}
}

func (b Bound) orMore(other Bound) Bound {
	return Bound{Events: max(b.Events, other.Events), Weight: max(b.Weight, other.Weight)}
}

// Partial reports a row whose key may have earlier events in the row for the rest. Hidden bounds them.
func (r *Row[D]) Partial() bool { return !r.Other && r.Hidden.Events > 0 }

// bound covers all the events of a row's key, including those that the row lacks.
func (r *Row[D]) bound() Bound {
	bound := r.Hidden.plus(Bound{Events: r.Counts.All(), Weight: r.weight})
	if r.Latency != nil && r.Latency.open != nil { // the row of a call that hangs has to stay
		bound.Weight = addWeights(bound.Weight, uint64(r.Latency.open.Unreturned.Lasted))
	}
	return bound
}

// AddWeight makes the row of the latest event heavier, and so likelier to stay.
func (r *Row[D]) AddWeight(weight uint64) {
	r.weight = addWeights(r.weight, weight)
	if r.Other {
		r.Hidden.Weight = addWeights(r.Hidden.Weight, weight)
	}
}

// rank is higher for a row with a better claim to stay.
func (t *Table[D]) rank(row *Row[D]) uint64 {
	const mostEvents = 1 << 40
	switch {
	case !t.query.CallerWeighs:
		return row.bound().Weight
	case row.weight == 0: // these go first, and the rarest first of all
		return min(row.bound().Events, mostEvents)
	}
	return addWeights(mostEvents, row.weight)
}

// Evictions counts the times that rows have left [Table.Rows], other than by a reset.
func (t *Table[D]) Evictions() int { return t.evictions }

func (t *Table[D]) full() bool { return len(t.keyed) >= t.query.MaxKeys || t.keyBytes >= maxKeyBytes }

// evictLighterHalf takes the older of two keys that weigh the same, as the newer may only be starting.
func (t *Table[D]) evictLighterHalf() {
	weights := make([]uint64, 0, len(t.keyed))
	for _, row := range t.keyed {
		weights = append(weights, t.rank(row))
	}
	slices.Sort(weights)
	leaving := (len(weights) + 1) / 2
	threshold := weights[leaving-1]
	lighter, _ := slices.BinarySearch(weights, threshold)
	ties := leaving - lighter

	// The map is filled again, as one that only has deletions keeps growing.
	all := t.rows
	t.rows = make([]*Row[D], 0, len(all))
	clear(t.keyed)
	for _, row := range all {
		weight := t.rank(row)
		switch {
		case row.Other:
			t.rows = append(t.rows, row)
		case weight < threshold:
			t.evict(row)
		case weight == threshold && ties > 0:
			ties--
			t.evict(row)
		default:
			t.rows = append(t.rows, row)
			t.keyed[row.packed] = row
		}
	}
	t.evictions++
}

func (t *Table[D]) evict(row *Row[D]) {
	rest := t.keylessRow(packing.Uint32([]byte(row.packed[:groupBytes])))
	rest.Merge(row)
	rest.Hidden = rest.Hidden.orMore(row.bound())
	t.keyBytes -= len(row.packed)
	if t.evicted == nil {
		t.evicted = new(keySet)
	}
	t.scratchEvicted = append(t.scratchEvicted[:0], row.packed...)
	t.evicted.add(t.scratchEvicted)
	if t.query.Evicted != nil {
		t.query.Evicted(row)
	}
}

const (
	// With these a keySet takes 2 MB. After a million keys, it takes under one new key in 200 for one of them.
	keySetBits   = 1 << 24
	keySetHashes = 4
)

// keySet is a Bloom filter. It lets the row of a key that was never evicted be known as exact.
// Its hashes have no random seed, so that a recording reads the same every time.
type keySet [keySetBits / 8]byte

func keySetPlaces(key []byte) (places [keySetHashes]uint32) {
	// A key's bits share one line of the processor's cache. Multiplying mixes every bit of a sum into its top ones.
	const lineBits, placeBits, mixer = 512, 9, 0x9e3779b97f4a7c15
	line := crc32.Checksum(key, crc32.MakeTable(crc32.Castagnoli)) % (keySetBits / lineBits)
	mixed := uint64(crc32.ChecksumIEEE(key)) * mixer
	for i := range places {
		places[i] = line*lineBits + uint32(mixed>>(64-placeBits))
		mixed <<= placeBits
	}
	return places
}

func (s *keySet) add(key []byte) {
	for _, place := range keySetPlaces(key) {
		s[place/8] |= 1 << (place % 8)
	}
}

func (s *keySet) mayHave(key []byte) bool {
	for _, place := range keySetPlaces(key) {
		if s[place/8]&(1<<(place%8)) == 0 {
			return false
		}
	}
	return true
}
