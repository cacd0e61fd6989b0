package bpfview

import (
	"cmp"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/sorting"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/internal/text/table"
)

// Sched prints run-queue waits.
type Sched struct {
	ByProcess, Histogram bool
	// Top limits the groups shown, unless it is 0.
	Top int
}

func (v Sched) shown(s ebpfx.RunQueueSnapshot) []ebpfx.RunQueueGroup {
	if v.Top > 0 && v.Top < len(s.Groups) {
		return s.Groups[:v.Top]
	}
	return s.Groups
}

// WriteTable prints a snapshot for people.
func (v Sched) WriteTable(w io.Writer, s ebpfx.RunQueueSnapshot) error {
	groups := v.shown(s)
	columns := []table.Column{
		table.Left("CGROUP"), table.Right("WAITS"), table.Right("P50"), table.Right("P99"), table.Right("MAX"),
		table.Right("TOTAL"), table.Right("THROTTLED"), table.Left("WAITED BEHIND"),
	}
	if v.ByProcess {
		columns = slices.Insert(columns, 0, table.Right("PID"), table.Left("COMM"))
	}
	var rows [][]string
	for _, g := range groups {
		row := []string{
			cmp.Or(g.Cgroup, "-"), fmt.Sprint(g.Count), text.Duration(g.Quantile(0.5)), text.Duration(g.Quantile(0.99)),
			text.Duration(g.Max), text.Duration(g.Total), throttledText(g), v.behindText(g),
		}
		if v.ByProcess {
			row = slices.Insert(row, 0, pidText(g.PID), cmp.Or(g.Comm, "-"))
		}
		rows = append(rows, row)
	}
	if err := table.Write(w, columns, rows); err != nil {
		return err
	}
	rest := when(len(groups) < len(s.Groups), "and %d more that waited less\n", len(s.Groups)-len(groups))
	for _, g := range groups {
		if v.Histogram {
			rest += "\n" + text.Escape(v.name(g.Workload)) + "\n" + histogram(g.Buckets)
		}
	}
	_, err := io.WriteString(w, rest)
	return err
}

func pidText(pid int) string { return cmp.Or(when(pid != 0, "%d", pid), "-") }

func processText(w ebpfx.Workload) string {
	return cmp.Or(w.Comm, "?") + when(w.PID != 0, "[%d]", w.PID)
}

func (v Sched) name(w ebpfx.Workload) string {
	if v.ByProcess && (w.PID != 0 || w.Comm != "") {
		return processText(w)
	}
	return cmp.Or(w.Cgroup, "?")
}

func throttledText(g ebpfx.RunQueueGroup) string {
	if g.Throttled.Time == 0 {
		return "-"
	}
	return text.Duration(g.Throttled.Time) + when(g.Throttled.Cgroup != g.Cgroup, " by %s", g.Throttled.Cgroup)
}

// behindText names the few neighbours that account for most of the time waited.
func (v Sched) behindText(g ebpfx.RunQueueGroup) string {
	const most, leastPercent = 3, 1
	type share struct {
		name string
		time time.Duration
	}
	shares := []share{{"idle", g.Idle.Total}}
	for _, n := range g.Behind[:min(most, len(g.Behind))] {
		name := v.name(n.Workload)
		if n.Workload == g.Workload && (n.PID != 0 || !v.ByProcess) {
			name = "itself"
		}
		shares = append(shares, share{name, n.Total})
	}
	sorting.Stable(shares, func(a, b share) int { return cmp.Compare(b.time, a.time) })
	var parts []string
	for _, s := range shares[:min(most, len(shares))] {
		if percent := 100 * float64(s.time) / float64(max(g.Total, 1)); percent >= leastPercent {
			parts = append(parts, fmt.Sprintf("%s %.0f%%", s.name, percent))
		}
	}
	neighbours := cmp.Or(strings.Join(parts, ", "), "-")
	if 2*g.Throttled.Time > g.Total { // whoever ran meanwhile is not to blame
		return "its CPU quota (meanwhile " + neighbours + ")"
	}
	return neighbours
}

// histogram draws a bar for each power of two, with everything under 1024 ns in the first.
func histogram(buckets []ebpfx.Bucket) string {
	const firstBits, width = 10, 40
	var counts [64]uint64
	first, last := len(counts), 0
	for _, bucket := range buckets {
		bar := max(bits.Len64(uint64(bucket.Min)), firstBits)
		counts[bar] += bucket.Count
		first, last = min(first, bar), max(last, bar)
	}
	var b strings.Builder
	tallest := slices.Max(counts[:])
	for bar := first; bar <= last; bar++ {
		from := time.Duration(1) << (bar - 1)
		if bar == firstBits {
			from = 0
		}
		length := int((counts[bar]*width + tallest - 1) / tallest)
		line := fmt.Sprintf("%8s - %-8s %9d %s",
			text.Duration(from), text.Duration(1<<bar), counts[bar], strings.Repeat("#", length))
		b.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return b.String()
}

// SlowText returns the line for one slow wait.
func SlowText(wait ebpfx.SlowWait) string {
	name := func(w ebpfx.Workload) string { return processText(w) + when(w.Cgroup != "", " in %s", w.Cgroup) }
	behind := "while it was idle"
	if wait.Behind != (ebpfx.Workload{}) {
		behind = "behind " + name(wait.Behind)
	}
	return text.Escape(fmt.Sprintf("%.6f %s waited %s for CPU %d %s",
		wait.Time.Seconds(), name(wait.Waiter), text.Duration(wait.Wait), wait.CPU, behind))
}

// SchedLosses returns a line for each kind of loss that occurred.
func SchedLosses(l ebpfx.RunQueueLosses) (lines []string) {
	for _, loss := range []struct {
		count        uint64
		noun, format string
	}{
		{l.Untracked, "time", "The map of enqueue times was full %s, so waits are missing; raise --max-tasks."},
		{l.Dropped, "wait", "The figures lack %s: the map of totals was full, or the kernel skipped the program."},
		{l.SlowLimited, "slow wait", "The rate limit held back %s; the figures include them."},
		{l.SlowDropped, "slow wait", "A full ring buffer lost %s; the figures include them."},
	} {
		if loss.count > 0 {
			lines = append(lines, fmt.Sprintf(loss.format, text.Count(loss.count, loss.noun)))
		}
	}
	return lines
}
