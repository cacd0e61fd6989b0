package serve

import (
	"fmt"
	"sync"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/serve/metric"
)

// callMetrics are the metrics of all binaries. They outlive the runs that feed them.
type callMetrics struct {
	calls, unfinished, lost, gaps      *metric.Set[*metric.Number]
	untimed, approximate, unbounded    *metric.Set[*metric.Number]
	reattachments, failures, abandoned *metric.Set[*metric.Number]
	attached, missing, old             *metric.Set[*metric.Number]
	duration                           *metric.Set[*metric.Buckets]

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

func newCallMetrics(registry *metric.Registry, limit int, notify func(string)) *callMetrics {
	counter := func(name, help string, labels ...string) *metric.Set[*metric.Number] {
		labels = append([]string{"binary"}, labels...)
		set := metric.Numbers(metric.NewFamily(metric.Counter, name, help, labels...))
		registry.Register(set)
		return set
	}
	gauge := func(name, help string) *metric.Set[*metric.Number] {
		set := metric.Numbers(metric.NewFamily(metric.Gauge, name, help, "binary"))
		registry.Register(set)
		return set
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
		duration: metric.Histograms(
			metric.NewFamily(metric.Histogram, "uprobe_call_duration_seconds", "Time from a function's entry to its return.", "binary", "function"),
			[]float64{
				1e-6, 2.5e-6, 5e-6, 1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4,
				0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60,
			},
		),
	}
	registry.Register(m.duration)
	return m
}

// binaryMetrics are the series of one binary.
type binaryMetrics struct {
	all                                            *callMetrics
	label                                          string
	lost, gaps, reattachments, failures, abandoned *metric.Number
	attached, missing, old                         *metric.Number
	unfinished                                     map[calls.Outcome]*metric.Number
}

func (m *callMetrics) binary(name string) *binaryMetrics {
	name = label(name)
	b := &binaryMetrics{
		all:           m,
		label:         name,
		lost:          m.lost.With(name),
		gaps:          m.gaps.With(name),
		reattachments: m.reattachments.With(name),
		failures:      m.failures.With(name),
		abandoned:     m.abandoned.With(name),
		attached:      m.attached.With(name),
		missing:       m.missing.With(name),
		old:           m.old.With(name),
		unfinished:    map[calls.Outcome]*metric.Number{},
	}
	for outcome := calls.Untimed + 1; outcome <= calls.Running; outcome++ {
		b.unfinished[outcome] = m.unfinished.With(name, outcome.String())
	}
	return b
}

// probeSeries are the series that one probe feeds. Those that it has no use for are nil.
type probeSeries struct {
	// hits counts each hit as it happens.
	hits     *metric.Number
	untimed  *metric.Number
	duration *metric.Buckets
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
			series.hits = b.all.approximate.With(labels...)
		case probe.Tail: // a return alone, which a jump is not
			series.hits = b.all.untimed.With(labels...)
		default:
			series.hits = b.all.calls.With(labels...)
		}
		if followed[probe.Func] && probe.Role != model.RoleReturn {
			series.untimed = b.all.untimed.With(labels...)
		}
		if probe.Role == model.RoleEntry {
			series.duration = b.all.duration.With(labels...)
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
