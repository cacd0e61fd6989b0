package metric

import (
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"
	"pgregory.net/rapid"
)

func ourPage(t rapid.TB, all ...Collector) string {
	var registry Registry
	registry.Register(all...)
	samples, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	if err := Write(&page, samples); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func clientsPage(t rapid.TB, all ...prometheus.Collector) string {
	registry := prometheus.NewRegistry()
	registry.MustRegister(all...)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(&page, family); err != nil {
			t.Fatal(err)
		}
	}
	return page.String()
}

type fixed []Sample

func (f fixed) Collect() ([]Sample, error) { return f, nil }

func TestPagesAreThoseOfPrometheussClient(t *testing.T) {
	const help = "A \\ and a \"line\"\nbreak."
	names := []string{"function", "binary"} // out of order
	bounds := []float64{-1, 0, 2.5e-6, 0.001, 1, 60, 1 << 40}
	label := rapid.OneOf(rapid.SampledFrom([]string{"", "a", "b", "é\\\"\n{},="}), rapid.String())
	value := rapid.OneOf(rapid.SampledFrom(bounds), rapid.Float64Range(-1e20, 1e20))
	rapid.Check(t, func(t *rapid.T) {
		counters := Numbers(NewFamily(Counter, "z_total", help, names...))
		gauges := Numbers(NewFamily(Gauge, "a", help, names...))
		histograms := Histograms(NewFamily(Histogram, "m", help, names...), bounds)
		theirCounters := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "z_total", Help: help}, names)
		theirGauges := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "a", Help: help}, names)
		theirHistograms := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "m", Help: help, Buckets: bounds}, names)
		theirSummary := prometheus.NewSummary(prometheus.SummaryOpts{Name: "s", Help: help})
		count, sum := rapid.Uint64Range(0, 20).Draw(t, "count"), 0.0
		for range count {
			labels := []string{label.Draw(t, "function"), label.Draw(t, "binary")}
			n, observed := rapid.Uint64Range(0, 1<<48).Draw(t, "n"), value.Draw(t, "observed")
			counters.With(labels...).Add(n)
			theirCounters.WithLabelValues(labels...).Add(float64(n))
			gauges.With(labels...).Set(n)
			theirGauges.WithLabelValues(labels...).Set(float64(n))
			histograms.With(labels...).Observe(observed)
			theirHistograms.WithLabelValues(labels...).Observe(observed)
			sum += observed
			theirSummary.Observe(observed)
		}
		summary := fixed{NewFamily(Summary, "s", help).Observations(count, sum, nil)}
		got := ourPage(t, counters, gauges, histograms, summary)
		if want := clientsPage(t, theirCounters, theirGauges, theirHistograms, theirSummary); got != want {
			t.Fatalf("got\n%s\nwant\n%s", got, want)
		}
	})
}

func TestProcessMetricsAreThoseOfPrometheussClient(t *testing.T) {
	changing := regexp.MustCompile(`(?m)^(\w+(_total|_memory_bytes|_open_fds)) .*`)
	got := changing.ReplaceAllString(ourPage(t, Process{}), "$1")
	want := changing.ReplaceAllString(clientsPage(t, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})), "$1")
	if got != want || got == "" {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
