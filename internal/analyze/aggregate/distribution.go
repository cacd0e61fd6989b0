package aggregate

import (
	"math/big"
	"math/bits"
	"slices"

	"github.com/uprobe/uprobe/internal/model/value"
)

// Distribution counts integers of either sign by powers of two. The zero value is empty.
//
// Bucket 0 holds 0, and bucket k the numbers that are k bits long. Bucket -1-k holds their complements,
// so -1, the usual result of a failure, has one to itself.
type Distribution struct {
	// Sum is of all that were counted.
	Sum Sum
	// counts[i] is that of bucket first+i.
	counts []uint64
	first  int
}

func bucketOf(n value.Integer) int {
	if n.Negative {
		return -1 - bucketOf(value.Integer{High: ^n.High, Low: ^n.Low})
	}
	if n.High != 0 {
		return 64 + bits.Len64(n.High)
	}
	return bits.Len64(n.Low)
}

// Add counts an integer.
func (d *Distribution) Add(n value.Integer) {
	d.Sum.Add(n)
	*d.countOf(bucketOf(n))++
}

func (d *Distribution) countOf(bucket int) *uint64 {
	switch end := d.first + len(d.counts); {
	case len(d.counts) == 0:
		d.first, d.counts = bucket, make([]uint64, 1)
	case bucket < d.first:
		d.first, d.counts = bucket, slices.Concat(make([]uint64, d.first-bucket), d.counts)
	case bucket >= end:
		d.counts = slices.Concat(d.counts, make([]uint64, bucket+1-end))
	}
	return &d.counts[bucket-d.first]
}

func (d *Distribution) merge(other *Distribution) {
	d.Sum.merge(&other.Sum)
	for i, count := range other.counts {
		*d.countOf(other.first + i) += count
	}
}

// Bucket counts the integers in one power of two.
type Bucket struct {
	// Index is 0 for the bucket of zero, and goes up by one with each bucket.
	Index int
	Count uint64
}

// From returns the least integer that the bucket can hold.
func (b Bucket) From() *big.Int {
	one := big.NewInt(1)
	switch {
	case b.Index == 0:
		return new(big.Int)
	case b.Index > 0:
		return one.Lsh(one, uint(b.Index-1))
	}
	return one.Neg(one.Lsh(one, uint(-1-b.Index)))
}

// Below returns the least integer of the next bucket.
func (b Bucket) Below() *big.Int { return Bucket{Index: b.Index + 1}.From() }

// Last returns the greatest integer that the bucket can hold.
func (b Bucket) Last() *big.Int { return new(big.Int).Sub(b.Below(), big.NewInt(1)) }

// Buckets returns those from the least number's to the greatest's, the empty ones included.
func (d *Distribution) Buckets() []Bucket {
	buckets := make([]Bucket, len(d.counts))
	for i, count := range d.counts {
		buckets[i] = Bucket{Index: d.first + i, Count: count}
	}
	return buckets
}
