package bpfview

import (
	"time"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/text"
)

// workloadRow has null for what is not known.
type workloadRow struct {
	Cgroup *text.JSONString `json:"cgroup"`
	*processRow
}

type processRow struct {
	PID  *int             `json:"pid"`
	Comm *text.JSONString `json:"comm"`
}

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func workloadOf(w ebpfx.Workload, process bool) workloadRow {
	row := workloadRow{Cgroup: orNull(text.JSONString(w.Cgroup))}
	if process {
		row.processRow = &processRow{orNull(w.PID), orNull(text.JSONString(w.Comm))}
	}
	return row
}

type neighbourRow struct {
	workloadRow
	Count uint64        `json:"count"`
	Total time.Duration `json:"total_ns"`
}

// bucketRow has the keys of latency's histogram.
type bucketRow struct {
	Min   time.Duration `json:"from_ns"`
	Max   time.Duration `json:"below_ns"`
	Count uint64        `json:"count"`
}

// SchedRow is the waits of one workload.
type SchedRow struct {
	Type string `json:"type"`
	Period
	neighbourRow
	P50              time.Duration    `json:"p50_ns"`
	P99              time.Duration    `json:"p99_ns"`
	Max              time.Duration    `json:"max_ns"`
	Behind           []neighbourRow   `json:"waited_behind"`
	IdleCount        uint64           `json:"idle_count"`
	IdleTotal        time.Duration    `json:"idle_ns"`
	Throttled        time.Duration    `json:"throttled_ns"`
	ThrottledPeriods uint64           `json:"throttled_periods"`
	ThrottledBy      *text.JSONString `json:"throttled_by"`
	Ended            bool             `json:"ended"`
	Histogram        []bucketRow      `json:"histogram,omitempty"`
}

// Rows returns a snapshot's JSON rows.
func (v Sched) Rows(s ebpfx.RunQueueSnapshot) (rows []SchedRow) {
	for _, g := range v.shown(s) {
		row := SchedRow{
			Type: "summary", Period: Period{s.Time, s.Time - s.Start},
			neighbourRow: neighbourRow{workloadOf(g.Workload, v.ByProcess), g.Count, g.Total},
			P50:          g.Quantile(0.5), P99: g.Quantile(0.99), Max: g.Max,
			Behind: []neighbourRow{}, IdleCount: g.Idle.Count, IdleTotal: g.Idle.Total, Ended: g.Ended,
			Throttled: g.Throttled.Time, ThrottledPeriods: g.Throttled.Periods,
			ThrottledBy: orNull(text.JSONString(g.Throttled.Cgroup)),
		}
		for _, n := range g.Behind {
			row.Behind = append(row.Behind, neighbourRow{workloadOf(n.Workload, v.ByProcess), n.Count, n.Total})
		}
		if v.Histogram {
			for _, bucket := range g.Buckets {
				row.Histogram = append(row.Histogram, bucketRow(bucket))
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// SlowRow is one slow wait.
type SlowRow struct {
	Type string        `json:"type"`
	Time time.Duration `json:"time_ns"`
	CPU  int           `json:"cpu"`
	workloadRow
	TID    *int          `json:"tid"`
	Wait   time.Duration `json:"wait_ns"`
	Behind *workloadRow  `json:"behind"`
}

// Slow returns the JSON row for a slow wait.
func Slow(wait ebpfx.SlowWait) SlowRow {
	row := SlowRow{
		Type: "slow", Time: wait.Time, CPU: wait.CPU,
		workloadRow: workloadOf(wait.Waiter, true), TID: orNull(wait.TID), Wait: wait.Wait,
	}
	if wait.Behind != (ebpfx.Workload{}) {
		row.Behind = new(workloadOf(wait.Behind, true))
	}
	return row
}
