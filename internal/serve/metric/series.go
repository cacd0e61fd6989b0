package metric

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Set is the [Collector] of a family whose series are updated as things happen.
type Set[Series sampler] struct {
	family *Family
	create func() Series

	mu sync.Mutex
	// series is by the labels, joined.
	series map[string]Series
}

type sampler interface {
	sample(family *Family, labels []string) Sample
}

// labelSeparator is in no label, as those are UTF-8.
const labelSeparator = "\xff"

// With returns the series that has these labels, of which there is at least one. A new series reads 0.
func (s *Set[Series]) With(labels ...string) Series {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := strings.Join(labels, labelSeparator)
	series, exists := s.series[key]
	if !exists {
		series = s.create()
		s.series[key] = series
	}
	return series
}

// Collect implements [Collector].
func (s *Set[Series]) Collect() ([]Sample, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var samples []Sample
	for key, series := range s.series {
		samples = append(samples, series.sample(s.family, strings.Split(key, labelSeparator)))
	}
	return samples, nil
}

// Number is a series of a counter or a gauge.
type Number struct{ value atomic.Uint64 }

// Numbers returns an empty set for a family of counters or gauges.
func Numbers(family *Family) *Set[*Number] {
	return &Set[*Number]{family: family, series: map[string]*Number{}, create: func() *Number { return new(Number) }}
}

// Inc adds one.
func (n *Number) Inc() { n.value.Add(1) }

// Add adds more.
func (n *Number) Add(more uint64) { n.value.Add(more) }

// Set replaces a gauge's value.
func (n *Number) Set(value uint64) { n.value.Store(value) }

func (n *Number) sample(family *Family, labels []string) Sample {
	return family.Value(float64(n.value.Load()), labels...)
}

// Buckets is a series of a histogram.
type Buckets struct {
	bounds []float64

	mu sync.Mutex
	// counts has one more than bounds, for what exceeds them all.
	counts []uint64
	sum    float64
}

// Histograms returns an empty set for a family of histograms with these rising bounds.
func Histograms(family *Family, bounds []float64) *Set[*Buckets] {
	create := func() *Buckets { return &Buckets{bounds: bounds, counts: make([]uint64, len(bounds)+1)} }
	return &Set[*Buckets]{family: family, series: map[string]*Buckets{}, create: create}
}

// Observe counts a value.
func (b *Buckets) Observe(value float64) {
	bucket, _ := slices.BinarySearch(b.bounds, value)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.counts[bucket]++
	b.sum += value
}

func (b *Buckets) sample(family *Family, labels []string) Sample {
	b.mu.Lock()
	defer b.mu.Unlock()
	upTo := make(map[float64]uint64, len(b.bounds))
	var count uint64
	for i, bound := range b.bounds {
		count += b.counts[i]
		upTo[bound] = count
	}
	return family.Observations(count+b.counts[len(b.bounds)], b.sum, upTo, labels...)
}
