package view

import (
	"math/bits"
	"time"
)

const (
	// Each power of two is split into 64 buckets, so a bucket's middle is within 1/128 of all in it.
	subBits    = 6
	subBuckets = 1 << subBits
	// percentileError is that bound, rounded up.
	percentileError = "0.8%"
)

// histogram keeps durations in constant space.
type histogram struct {
	calls           uint64
	min, max, total time.Duration
	// octaves[i] holds the durations that are first+i bits long. Unused ones are nil.
	octaves []*[subBuckets]uint64
	first   int
}

// octaveShape returns the least duration that is this many bits long, and the log2 of the width of its buckets.
func octaveShape(length int) (low uint64, shift int) {
	return 1 << length >> 1, max(length-1-subBits, 0)
}

func (h *histogram) add(d time.Duration) {
	length := bits.Len64(uint64(d))
	if h.calls == 0 {
		h.min, h.first = d, length
	}
	h.calls++
	h.min, h.max, h.total = min(h.min, d), max(h.max, d), h.total+d
	if length < h.first {
		h.octaves, h.first = append(make([]*[subBuckets]uint64, h.first-length), h.octaves...), length
	}
	for length-h.first >= len(h.octaves) {
		h.octaves = append(h.octaves, nil)
	}
	octave := &h.octaves[length-h.first]
	if *octave == nil {
		*octave = new([subBuckets]uint64)
	}
	low, shift := octaveShape(length)
	(*octave)[(uint64(d)-low)>>shift]++
}

// percentile returns the least duration that p percent of the calls do not exceed.
func (h *histogram) percentile(p uint64) time.Duration {
	rank := (h.calls*p + 99) / 100
	if rank >= h.calls {
		return h.max
	}
	var seen uint64
	for i, octave := range h.octaves {
		if octave == nil {
			continue
		}
		low, shift := octaveShape(h.first + i)
		for bucket, n := range octave {
			if seen += n; seen >= rank {
				middle := low + uint64(bucket)<<shift + 1<<shift>>1
				return min(max(time.Duration(middle), h.min), h.max)
			}
		}
	}
	return h.max
}

// bar counts the durations from low up to, but not including, high.
type bar struct{ low, high, count uint64 }

func (h *histogram) bars() []bar {
	bars := make([]bar, len(h.octaves))
	for i, octave := range h.octaves {
		bars[i].low, _ = octaveShape(h.first + i)
		bars[i].high = 1 << (h.first + i)
		if octave != nil {
			for _, n := range octave {
				bars[i].count += n
			}
		}
	}
	return bars
}

// spread returns the minimum, the 50th, 90th and 99th percentiles, and the maximum.
func (h *histogram) spread() [5]time.Duration {
	return [...]time.Duration{h.min, h.percentile(50), h.percentile(90), h.percentile(99), h.max}
}
