package aggregate

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/uprobe/uprobe/internal/model/value"
)

// Sum adds up integers exactly. Its 192 bits hold 2^63 of the widest. The zero value is empty.
type Sum struct {
	// Count is how many were added.
	Count uint64
	// HasNegative says that one of them was below zero, so that a part of the sum can exceed the whole.
	HasNegative bool
	// words is the two's complement, lowest first.
	words [3]uint64
}

// Add adds an integer.
func (s *Sum) Add(n value.Integer) {
	var top uint64
	if n.Negative {
		top = math.MaxUint64
	}
	s.merge(&Sum{Count: 1, HasNegative: n.Negative, words: [...]uint64{n.Low, n.High, top}})
}

func (s *Sum) merge(other *Sum) {
	var carry uint64
	s.words[0], carry = bits.Add64(s.words[0], other.words[0], 0)
	s.words[1], carry = bits.Add64(s.words[1], other.words[1], carry)
	s.words[2] += other.words[2] + carry
	s.Count += other.Count
	s.HasNegative = s.HasNegative || other.HasNegative
}

// Int returns the sum.
func (s *Sum) Int() *big.Int {
	n := big.NewInt(int64(s.words[2]))
	for _, word := range [...]uint64{s.words[1], s.words[0]} {
		n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(word))
	}
	return n
}

// Compare orders sums as numbers.
func (s *Sum) Compare(other *Sum) int {
	const signBit = 1 << 63
	for i, flip := len(s.words)-1, uint64(signBit); i >= 0; i, flip = i-1, 0 {
		switch a, b := s.words[i]^flip, other.words[i]^flip; {
		case a < b:
			return -1
		case a > b:
			return 1
		}
	}
	return 0
}

// Unbounded is a weight that has outgrown 64 bits, and so bounds nothing.
const Unbounded = math.MaxUint64

// magnitude returns how far an integer is from zero, or [Unbounded].
func magnitude(n value.Integer) uint64 {
	switch {
	case !n.Negative && n.High == 0:
		return n.Low
	case n.Negative && n.High == math.MaxUint64 && n.Low != 0:
		return -n.Low
	}
	return Unbounded
}

// addWeights stops at [Unbounded].
func addWeights(a, b uint64) uint64 { return a + min(b, Unbounded-a) }
