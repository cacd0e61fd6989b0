package serve

import (
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
)

// callMetrics are the metrics of all binaries. They outlive the runs that feed them.
type callMetrics struct {
	calls, unfinished, lost, gaps      *prometheus.CounterVec
	untimed, approximate, unbounded    *prometheus.CounterVec
	reattachments, failures, abandoned *prometheus.CounterVec
	attached, missing, old             *prometheus.GaugeVec
	duration                           *prometheus.HistogramVec

	// grouped is nil without --by, --sum and --hist.
	grouped *groupedMetrics

	// limit is the most functions that get series of their own.
	limit  int
	notify func(string)

	mu sync.Mutex
	// named holds the functions that have series of their own.
	named map[funcLabels]bool
	// overflowed says that the user has been told of the limit.
	overflowed bool
}

type funcLabels struct{ binary, function string }

func newCallMetrics(registry *prometheus.Registry, limit int, notify func(string)) *callMetrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		labels = append([]string{"binary"}, labels...)
		vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		registry.MustRegister(vec)
		return vec
	}
	gauge := func(name, help string) *prometheus.GaugeVec {
		vec := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"binary"})
		registry.MustRegister(vec)
		return vec
	}
	m := &callMetrics{
		limit: limit, notify: notify, named: map[funcLabels]bool{},
		calls: counter("uprobe_calls_total",
			"Calls begun, or hits of a site that is not a function.", "function"),
		untimed: counter("uprobe_untimed_calls_total",
			"Calls that are in no histogram, as their end cannot be seen or probes inflated them.", "function"),
		approximate: counter("uprobe_approximate_hits_total",
			"Hits of inlined copies and lines that are not known to equal calls.", "function"),
		unfinished: counter("uprobe_unfinished_calls_total",
			"Calls that were counted and not seen to leave.", "reason"),
		unbounded: counter("uprobe_within_unseen_ends_total",
			"Calls of the --within site whose end was not seen, so that hits may be on the wrong side of it."),
		lost: counter("uprobe_lost_events_total",
			"Entries and exits that are known to be lost."),
		gaps: counter("uprobe_event_gaps_total",
			"Times that events were lost, even if the kernel could not say how many."),
		reattachments: counter("uprobe_reattachments_total",
			"Times that the probes followed the name to a new or changed file."),
		failures: counter("uprobe_attach_failures_total",
			"Times that a file could not be probed, or its tracing failed."),
		abandoned: counter("uprobe_abandoned_files_total",
			"Replaced files that lost their probes while a process may still have run them."),
		attached: gauge("uprobe_attached",
			"Whether the file that the name now leads to is probed."),
		missing: gauge("uprobe_missing_sites",
			"Sites that were asked for and are not probed in the file last attached."),
		old: gauge("uprobe_replaced_files",
			"Replaced files that are still probed, for the processes that run them."),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "uprobe_call_duration_seconds", Help: "Time from a function's entry to its return.",
			Buckets: []float64{
				1e-6, 2.5e-6, 5e-6, 1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4,
				0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60,
			},
		}, []string{"binary", "function"}),
	}
	registry.MustRegister(m.duration)
	return m
}

// binaryMetrics are the series of one binary.
type binaryMetrics struct {
	all                                            *callMetrics
	label                                          string
	lost, gaps, reattachments, failures, abandoned prometheus.Counter
	attached, missing, old                         prometheus.Gauge
	unfinished                                     map[calls.Outcome]prometheus.Counter
}

func (m *callMetrics) binary(name string) *binaryMetrics {
	name = label(name)
	b := &binaryMetrics{
		all:           m,
		label:         name,
		lost:          m.lost.WithLabelValues(name),
		gaps:          m.gaps.WithLabelValues(name),
		reattachments: m.reattachments.WithLabelValues(name),
		failures:      m.failures.WithLabelValues(name),
		abandoned:     m.abandoned.WithLabelValues(name),
		attached:      m.attached.WithLabelValues(name),
		missing:       m.missing.WithLabelValues(name),
		old:           m.old.WithLabelValues(name),
		unfinished:    map[calls.Outcome]prometheus.Counter{},
	}
	for outcome := calls.Untimed + 1; outcome <= calls.Running; outcome++ {
		b.unfinished[outcome] = m.unfinished.WithLabelValues(name, outcome.String())
	}
	return b
}

// probeSeries are the series that one probe feeds. Those that it has no use for are nil.
type probeSeries struct {
	// hits counts each hit as it happens.
	hits     prometheus.Counter
	untimed  prometheus.Counter
	duration prometheus.Observer
}

// seriesByProbe makes the series of a run, so that they read 0 before the first hit.
func (b *binaryMetrics) seriesByProbe(table *model.Table) []probeSeries {
	followed := map[int]bool{}
	for i := range table.Probes {
		if probe := &table.Probes[i]; probe.Role == model.RoleEntry && !probe.Hidden {
			followed[probe.Func] = true
		}
	}
	byProbe := make([]probeSeries, len(table.Probes))
	for i := range table.Probes {
		probe, series := &table.Probes[i], &byProbe[i]
		if probe.Role == model.RoleExit || !probe.Reported() {
			continue
		}
		fn := table.Funcs[probe.Func]
		name := fn.Name
		if probe.Role == model.RoleReturn {
			name += "%return"
		}
		labels := []string{b.label, b.all.admit(b.label, label(name))}
		switch {
		case fn.Approximate:
			series.hits = b.all.approximate.WithLabelValues(labels...)
		case probe.Tail: // a return alone, which a jump is not
			series.hits = b.all.untimed.WithLabelValues(labels...)
		default:
			series.hits = b.all.calls.WithLabelValues(labels...)
		}
		if followed[probe.Func] && probe.Role != model.RoleReturn {
			series.untimed = b.all.untimed.WithLabelValues(labels...)
		}
		if probe.Role == model.RoleEntry {
			series.duration = b.all.duration.WithLabelValues(labels...)
		}
	}
	return byProbe
}

// admit returns the label under which a function is counted.
func (m *callMetrics) admit(binary, function string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := funcLabels{binary, function}
	if m.named[key] || len(m.named) < m.limit {
		m.named[key] = true
		return function
	}
	if !m.overflowed {
		m.overflowed = true
		m.notify(fmt.Sprintf("Functions beyond the first %d are added up as %s; raise --max-functions to tell them apart.",
			m.limit, other))
	}
	return other
}
