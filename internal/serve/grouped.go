package serve

import (
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/serve/metric"
)

const (
	// A series that has had no event for staleAfter gives its place to a new key, once all places are taken.
	staleAfter = 10 * time.Minute
	// The buckets of durations are the powers of four from about 1µs to about a minute, where the aggregator is exact.
	firstDurationBits, lastDurationBits, durationBitsStep = 10, 36, 2
)

// groupRow is what the aggregator adds up for --by, --sum and --hist.
type groupRow = aggregate.Row[aggregate.NoDescription]

// groupedMetrics is the [metric.Collector] of those rows, for all binaries. It outlives the runs that feed it.
type groupedMetrics struct {
	grouping aggregate.Grouping
	timed    bool
	// limit is the most series with a key.
	limit  int
	notify func(string)

	calls, approximate, duration, sum, distribution *metric.Family

	mu sync.Mutex
	// series is by the labels, joined.
	series     map[string]*groupSeries
	keyed      int
	sweptAt    time.Time
	overflowed bool
}

type groupSeries struct {
	labels []string
	row    *groupRow
	// keyed is false for the rest, and where there is no --by.
	keyed  bool
	seenAt time.Time
}

var notInLabelNames = regexp.MustCompile(`[^a-zA-Z0-9]+`)

// KeyLabels returns the name of the label for each key of --by.
func KeyLabels(keys []string) ([]string, error) {
	var names []string
	for _, key := range keys {
		by, expression := aggregate.ParseBy(key)
		name := by.String()
		if by == aggregate.ByValue {
			// In NAME=EXPR:TYPE the name is enough, and the type never matters.
			expression, _, _ = strings.Cut(strings.ReplaceAll(expression, "::", "_"), ":")
			expression, _, _ = strings.Cut(expression, "=")
			name = "arg_" + strings.ToLower(strings.Trim(notInLabelNames.ReplaceAllString(expression, "_"), "_"))
		}
		switch {
		case by == aggregate.ByStack:
			return nil, fmt.Errorf("a stack is too long for a label; use --by caller, or `uprobe count --by stack`")
		case key == aggregate.ResultName:
			name = key
		}
		if slices.Contains(names, name) {
			return nil, fmt.Errorf("two keys of --by would be the label %s; name one as NAME=EXPR", name)
		}
		names = append(names, name)
	}
	return names, nil
}

func newGroupedMetrics(grouping aggregate.Grouping, timed bool, limit int, notify func(string)) (*groupedMetrics, error) {
	keys, err := KeyLabels(grouping.By)
	if err != nil {
		return nil, err
	}
	describe := func(kind metric.Kind, name, help string) *metric.Family {
		return metric.NewFamily(kind, name, help, append([]string{"binary", "function"}, keys...)...)
	}
	return &groupedMetrics{
		grouping: grouping, timed: timed && len(keys) > 0, limit: limit, notify: notify, series: map[string]*groupSeries{},
		calls:        describe(metric.Counter, "uprobe_grouped_calls_total", "Calls that have ended, or hits, by the keys of --by."),
		approximate:  describe(metric.Counter, "uprobe_grouped_approximate_hits_total", "Hits that are not known to equal calls, likewise."),
		duration:     describe(metric.Histogram, "uprobe_grouped_call_duration_seconds", "Time from entry to return, by the keys of --by."),
		sum:          describe(metric.Summary, "uprobe_summed_value", "The value of --sum, wherever it was known."),
		distribution: describe(metric.Histogram, "uprobe_value_distribution", "The value of --hist, wherever it was known."),
	}, nil
}

// add takes over a row. keys is nil for the rest.
func (m *groupedMetrics) add(binary, function string, keys []string, row *groupRow, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	labels := append([]string{binary, function}, keys...)
	keyed := len(keys) > 0 && (m.series[seriesID(labels)] != nil || m.hasRoom(now))
	if !keyed {
		labels = append(labels[:2], slices.Repeat([]string{other}, len(m.grouping.By))...)
	}
	if series := m.series[seriesID(labels)]; series != nil {
		series.row.Merge(row)
		series.seenAt = now
		return
	}
	m.series[seriesID(labels)] = &groupSeries{labels: labels, row: row, keyed: keyed, seenAt: now}
	if keyed {
		m.keyed++
	}
}

// seriesID joins labels, which are escaped and so hold no NUL.
func seriesID(labels []string) string { return strings.Join(labels, "\x00") }

// hasRoom may drop stale series. They do not join the rest, whose counters would jump.
func (m *groupedMetrics) hasRoom(now time.Time) bool {
	if m.keyed >= m.limit && now.Sub(m.sweptAt) >= time.Minute {
		m.sweptAt = now
		before := len(m.series)
		maps.DeleteFunc(m.series, func(_ string, s *groupSeries) bool { return s.keyed && now.Sub(s.seenAt) >= staleAfter })
		m.keyed -= before - len(m.series)
	}
	if m.keyed >= m.limit && !m.overflowed {
		m.overflowed = true
		m.notify(fmt.Sprintf("Keys beyond the first %d are added up as %s; raise --max-keys to tell them apart.", m.limit, other))
	}
	return m.keyed < m.limit
}

// Collect implements [metric.Collector].
func (m *groupedMetrics) Collect() (metrics []metric.Sample, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	first, last := m.bucketRange()
	for _, series := range m.series {
		row, labels := series.row, series.labels
		count := func(family *metric.Family, n uint64) {
			if n > 0 {
				metrics = append(metrics, family.Value(float64(n), labels...))
			}
		}
		count(m.calls, row.Counts.All()-row.Counts.Approximate)
		count(m.approximate, row.Counts.Approximate)
		if m.timed && row.Latency.Durations.Count > 0 {
			d := &row.Latency.Durations
			metrics = append(metrics,
				m.duration.Observations(d.Count, d.Sum.Seconds(), durationBuckets(d), labels...))
		}
		if m.grouping.Sum != "" {
			metrics = append(metrics, m.sum.Observations(row.Sum.Count, toFloat(row.Sum.Int()), nil, labels...))
		}
		if d := row.Distribution; d != nil {
			metrics = append(metrics, m.distribution.Observations(d.Sum.Count, toFloat(d.Sum.Int()), valueBuckets(d, first, last), labels...))
		}
	}
	return metrics, nil
}

// bucketRange covers zero and every value so far. Series can be added up only if they have the same buckets.
func (m *groupedMetrics) bucketRange() (first, last int) {
	for _, series := range m.series {
		if series.row.Distribution == nil {
			break
		}
		for _, bucket := range series.row.Distribution.Buckets() {
			first, last = min(first, bucket.Index), max(last, bucket.Index)
		}
	}
	return first, last
}

func valueBuckets(d *aggregate.Distribution, first, last int) map[float64]uint64 {
	upTo, rest := map[float64]uint64{}, d.Buckets()
	var count uint64
	for index := first; index <= last; index++ {
		if len(rest) > 0 && rest[0].Index == index {
			count, rest = count+rest[0].Count, rest[1:]
		}
		upTo[toFloat(aggregate.Bucket{Index: index}.Last())] = count
	}
	return upTo
}

func durationBuckets(durations *aggregate.Histogram[time.Duration]) map[float64]uint64 {
	upTo, rest := map[float64]uint64{}, durations.Bars()
	var count uint64
	for bits := firstDurationBits; bits <= lastDurationBits; bits += durationBitsStep {
		for len(rest) > 0 && rest[0].High <= 1<<bits {
			count, rest = count+rest[0].Count, rest[1:]
		}
		upTo[time.Duration(1<<bits).Seconds()] = count
	}
	return upTo
}

func toFloat(n *big.Int) float64 {
	f, _ := n.Float64()
	return f
}
