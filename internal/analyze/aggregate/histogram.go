package aggregate

import "math/bits"

const (
	// Each power of two, or octave, is split into 64 buckets, so a bucket's middle is within 1/128 of all in it.
	bucketBits      = 6
	bucketsInOctave = 1 << bucketBits

	// PercentileError is how far a percentile can be from the truth, as a fraction of it.
	PercentileError = 1.0 / (2 * bucketsInOctave)
)

// Histogram keeps the distribution of numbers that are not negative, such as durations, in constant space.
// The zero value is empty.
type Histogram[N ~int64] struct {
	// Count, Min, Max and Sum are exact.
	Count         uint64
	Min, Max, Sum N

	// octaves[i] holds the numbers that are firstOctave+i bits long. Unused ones are nil.
	octaves     []*[bucketsInOctave]uint64
	firstOctave int
}

// octaveShape returns the least number that is this many bits long, and the log2 of the width of its buckets.
func octaveShape(length int) (low uint64, widthBits int) {
	return 1 << length >> 1, max(length-1-bucketBits, 0)
}

// Add counts a number.
func (h *Histogram[N]) Add(n N) {
	length := bits.Len64(uint64(n))
	if h.Count == 0 {
		h.Min = n
		h.firstOctave = length
	}
	h.Count++
	h.Min = min(h.Min, n)
	h.Max = max(h.Max, n)
	h.Sum += n

	low, widthBits := octaveShape(length)
	h.octaveOf(length)[(uint64(n)-low)>>widthBits]++
}

func (h *Histogram[N]) octaveOf(length int) *[bucketsInOctave]uint64 {
	index := length - h.firstOctave
	if index < 0 || index >= len(h.octaves) || h.octaves[index] == nil {
		index = h.addOctave(length)
	}
	return h.octaves[index]
}

// addOctave makes room for numbers of a length, and returns the index of their octave.
func (h *Histogram[N]) addOctave(length int) int {
	if length < h.firstOctave {
		below := make([]*[bucketsInOctave]uint64, h.firstOctave-length)
		h.octaves = append(below, h.octaves...)
		h.firstOctave = length
	}
	index := length - h.firstOctave
	for index >= len(h.octaves) {
		h.octaves = append(h.octaves, nil)
	}
	h.octaves[index] = new([bucketsInOctave]uint64)
	return index
}

// Percentile returns the least number that this percentage of them all do not exceed, within [PercentileError].
func (h *Histogram[N]) Percentile(percent uint64) N {
	rank := (h.Count*percent + 99) / 100
	if rank >= h.Count {
		return h.Max
	}
	var seen uint64
	for i, octave := range h.octaves {
		if octave == nil {
			continue
		}
		low, widthBits := octaveShape(h.firstOctave + i)
		width := uint64(1) << widthBits
		for bucket, count := range octave {
			seen += count
			if seen >= rank {
				middle := N(low + uint64(bucket)*width + width/2)
				return min(max(middle, h.Min), h.Max)
			}
		}
	}
	return h.Max
}

// Spread returns the minimum, the 50th, 90th and 99th percentiles, and the maximum.
func (h *Histogram[N]) Spread() [5]N {
	return [...]N{h.Min, h.Percentile(50), h.Percentile(90), h.Percentile(99), h.Max}
}

// Bar counts the numbers from Low up to, but not including, High.
type Bar struct{ Low, High, Count uint64 }

// Bars returns a bar for each power of two from the minimum's to the maximum's, the empty ones included.
func (h *Histogram[N]) Bars() []Bar {
	bars := make([]Bar, len(h.octaves))
	for i, octave := range h.octaves {
		length := h.firstOctave + i
		bars[i].Low, _ = octaveShape(length)
		bars[i].High = 1 << length
		if octave == nil {
			continue
		}
		for _, count := range octave {
			bars[i].Count += count
		}
	}
	return bars
}
