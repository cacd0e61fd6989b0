// Package metric keeps metrics and writes them in Prometheus's text format.
//
// Prometheus's own client would link a protobuf runtime of 2 MB for that. The tests require the same bytes as it writes.
package metric

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

// Kind is a family's type, as the text format spells it.
type Kind string

// The kinds of family. A summary has no quantiles.
const (
	Counter   Kind = "counter"
	Gauge     Kind = "gauge"
	Histogram Kind = "histogram"
	Summary   Kind = "summary"
)

// Family describes the series that share a name.
type Family struct {
	kind       Kind
	name, help string
	labels     []string
	// byName has the indexes of the labels in the order of their names, in which they are written.
	byName []int
}

// NewFamily returns a family whose series have these labels.
func NewFamily(kind Kind, name, help string, labels ...string) *Family {
	f := &Family{kind: kind, name: name, help: help, labels: labels}
	for i := range labels {
		f.byName = append(f.byName, i)
	}
	slices.SortFunc(f.byName, func(a, b int) int { return strings.Compare(labels[a], labels[b]) })
	return f
}

// Sample is one series at one moment.
type Sample struct {
	family *Family
	labels []string
	// value is the sum, in a histogram or a summary.
	value float64
	count uint64
	upTo  map[float64]uint64
}

// Value returns a sample of a counter or a gauge.
func (f *Family) Value(value float64, labels ...string) Sample {
	return Sample{family: f, labels: labels, value: value}
}

// Observations returns a sample of a histogram, or with a nil upTo of a summary.
// upTo has, for each finite bound, how many observations were no larger.
func (f *Family) Observations(count uint64, sum float64, upTo map[float64]uint64, labels ...string) Sample {
	return Sample{family: f, labels: labels, value: sum, count: count, upTo: upTo}
}

// A Collector gives the present samples of its families. Several scrapes may call it at once.
type Collector interface {
	Collect() ([]Sample, error)
}

// Registry is the collectors of one page. Its zero value has none.
type Registry struct {
	mu         sync.Mutex
	collectors []Collector
}

// Register adds collectors, whose families must have names of their own.
func (r *Registry) Register(collectors ...Collector) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.collectors = append(r.collectors, collectors...)
}

// Gather returns every sample, in the order that [Write] needs.
func (r *Registry) Gather() ([]Sample, error) {
	r.mu.Lock()
	collectors := r.collectors
	r.mu.Unlock()
	var all []Sample
	for _, collector := range collectors {
		samples, err := collector.Collect()
		if err != nil {
			return nil, err
		}
		all = append(all, samples...)
	}
	slices.SortFunc(all, compareSamples)
	return all, nil
}

func compareSamples(a, b Sample) int {
	if a.family != b.family {
		return cmp.Compare(a.family.name, b.family.name)
	}
	for _, i := range a.family.byName {
		if order := cmp.Compare(a.labels[i], b.labels[i]); order != 0 {
			return order
		}
	}
	return 0
}
