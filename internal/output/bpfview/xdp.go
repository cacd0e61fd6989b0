package bpfview

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/text"
)

// Period is the time that a summary row covers.
type Period struct {
	End    time.Duration `json:"time_ns"`
	Length time.Duration `json:"interval_ns"`
}

func (p Period) rate(count uint64) float64 { return float64(count) / max(p.Length, 1).Seconds() }

// rateText never rounds something down to nothing.
func rateText(rate float64) string {
	if rate > 0 && rate < 1 {
		return strconv.FormatFloat(rate, 'g', 2, 64)
	}
	return strconv.FormatFloat(rate, 'f', 0, 64)
}

// XDPRow is one line of the XDP table.
type XDPRow struct {
	Period
	Event       string   `json:"event"`
	CPU         *int     `json:"cpu"`
	ToCPU       *int     `json:"to_cpu"`
	Packets     uint64   `json:"packets"`
	Drops       uint64   `json:"drops"`
	PacketRate  float64  `json:"pps"`
	DropRate    float64  `json:"drop_pps"`
	BulkAverage *float64 `json:"bulk_average"`
	Info        string   `json:"info"`
}

// XDPRows returns the table for the time between two snapshots. Without cpumap, those events were not watched.
func XDPRows(before, after ebpfx.XDPSnapshot, cpumap bool) []XDPRow {
	t := xdpTable{period: Period{after.Time, after.Time - before.Time}}
	changes := xdpChanges(before, after)
	t.section("XDP_REDIRECT", ebpfx.XDPRedirect, changes[ebpfx.XDPRedirect])

	// The errors appear twice: all together, and then by errno.
	var failures []ebpfx.XDPCounter
	for _, c := range changes[ebpfx.XDPRedirectError] {
		c.Errno = 0
		failures = addByCPU(failures, c)
	}
	t.section("XDP_REDIRECT", ebpfx.XDPRedirectError, failures)
	t.sections("redirect-error", changes[ebpfx.XDPRedirectError])

	t.sections("Exception", changes[ebpfx.XDPException])
	if cpumap {
		t.sections("cpumap-enqueue", changes[ebpfx.XDPCPUMapEnqueue])
		t.section("cpumap-kthread", ebpfx.XDPCPUMapKthread, changes[ebpfx.XDPCPUMapKthread])
	}
	t.section("devmap-xmit", ebpfx.XDPDevmapXmit, changes[ebpfx.XDPDevmapXmit])
	t.sections("bulk-tx", changes[ebpfx.XDPBulkTX])
	return t.rows
}

func xdpChanges(before, after ebpfx.XDPSnapshot) map[ebpfx.XDPEvent][]ebpfx.XDPCounter {
	old := map[ebpfx.XDPKey]ebpfx.XDPCounter{}
	for _, c := range before.Counters {
		old[c.XDPKey] = c
	}
	changes := map[ebpfx.XDPEvent][]ebpfx.XDPCounter{}
	for _, c := range after.Counters {
		if was := old[c.XDPKey]; c != was {
			c.Packets, c.Drops, c.Batches = c.Packets-was.Packets, c.Drops-was.Drops, c.Batches-was.Batches
			c.Sleeps, c.Errors = c.Sleeps-was.Sleeps, c.Errors-was.Errors
			changes[c.Event] = append(changes[c.Event], c)
		}
	}
	return changes
}

func addCounter(to *ebpfx.XDPCounter, c ebpfx.XDPCounter) {
	to.Packets, to.Drops, to.Batches = to.Packets+c.Packets, to.Drops+c.Drops, to.Batches+c.Batches
	to.Sleeps, to.Errors = to.Sleeps+c.Sleeps, to.Errors+c.Errors
}

// addByCPU keeps counters in order of CPU, one for each.
func addByCPU(counters []ebpfx.XDPCounter, c ebpfx.XDPCounter) []ebpfx.XDPCounter {
	at, found := slices.BinarySearchFunc(counters, c, func(a, b ebpfx.XDPCounter) int { return a.CPU - b.CPU })
	if !found {
		return slices.Insert(counters, at, c)
	}
	addCounter(&counters[at], c)
	return counters
}

type xdpTable struct {
	period Period
	rows   []XDPRow
}

// sections adds a section for each run of counters that differ only in CPU.
func (t *xdpTable) sections(title string, counters []ebpfx.XDPCounter) {
	start := 0
	for i, c := range counters {
		next := i + 1
		if next == len(counters) || counters[next].Action != c.Action ||
			counters[next].Errno != c.Errno || counters[next].ToCPU != c.ToCPU {
			t.section(title, c.Event, counters[start:next])
			start = next
		}
	}
}

// section adds a row for each counter, and always their total.
func (t *xdpTable) section(title string, event ebpfx.XDPEvent, counters []ebpfx.XDPCounter) {
	total := ebpfx.XDPCounter{XDPKey: ebpfx.XDPKey{Event: event}}
	for _, c := range counters {
		total.XDPKey = c.XDPKey
		addCounter(&total, c)
		t.add(title, &c.CPU, c)
	}
	t.add(title, nil, total)
}

func (t *xdpTable) add(title string, cpu *int, c ebpfx.XDPCounter) {
	row := XDPRow{
		Period: t.period, Event: title, CPU: cpu, Packets: c.Packets, Drops: c.Drops,
		PacketRate: t.period.rate(c.Packets), DropRate: t.period.rate(c.Drops),
	}
	average := func(packets uint64) {
		row.BulkAverage = new(float64(packets) / float64(max(c.Batches, 1)))
		row.Info = fmt.Sprintf("%.2f", *row.BulkAverage) +
			when(packets > 0, " bulk-average") + when(c.Errors > 0, " drv-err")
	}
	switch c.Event {
	case ebpfx.XDPRedirect:
		row.Info = "Success"
	case ebpfx.XDPRedirectError:
		row.Info = "Error"
		if c.Errno != 0 {
			row.Info = errnoName(c.Errno)
		}
	case ebpfx.XDPException:
		row.Info = c.Action.String()
	case ebpfx.XDPCPUMapEnqueue:
		row.ToCPU = &c.ToCPU
		average(c.Packets)
	case ebpfx.XDPCPUMapKthread:
		row.Info = rateText(t.period.rate(c.Sleeps)) + when(c.Sleeps > 0, " sched%s", when(cpu == nil, "-sum"))
	case ebpfx.XDPDevmapXmit, ebpfx.XDPBulkTX:
		average(c.Packets + c.Drops)
	}
	t.rows = append(t.rows, row)
}

func errnoName(errno unix.Errno) string {
	if errno == unix.EOPNOTSUPP { // the kernel's name, of the two that it has
		return "EOPNOTSUPP"
	}
	return cmp.Or(unix.ErrnoName(errno), "errno "+strconv.Itoa(int(errno)))
}

// WriteXDP prints the table in the fixed columns of the XDP tutorial's monitor.
func WriteXDP(w io.Writer, rows []XDPRow) error {
	const columns = "%-15s %-7s %-12s %-12s %s\n"
	var b strings.Builder
	fmt.Fprintf(&b, columns, "XDP-event", "CPU:to", "pps", "drop-pps", "extra-info")
	for _, row := range rows {
		cpu := "total"
		if row.CPU != nil {
			cpu = strconv.Itoa(*row.CPU)
		} else if row.ToCPU != nil {
			cpu = "sum"
		}
		if row.ToCPU != nil {
			cpu += ":" + strconv.Itoa(*row.ToCPU)
		}
		fmt.Fprintf(&b, columns, row.Event, cpu, rateText(row.PacketRate), rateText(row.DropRate), row.Info)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// XDPSummary returns the closing lines of a run that ended with this snapshot.
func XDPSummary(last ebpfx.XDPSnapshot) []string {
	hits := map[ebpfx.XDPEvent]uint64{}
	for _, c := range last.Counters {
		hits[c.Event] += c.Batches
	}
	lines := []string{fmt.Sprintf("%s, %s, %s.", text.Count(hits[ebpfx.XDPRedirect], "redirect"),
		text.Count(hits[ebpfx.XDPRedirectError], "redirect error"), text.Count(hits[ebpfx.XDPException], "exception"))}
	if len(last.Counters) == 0 {
		lines = []string{"No XDP tracepoint fired. The kernel has none for packets that a program passes or drops."}
	}
	if last.Skipped > 0 {
		lines = append(lines, fmt.Sprintf("The counts are short by %s that the kernel skipped.",
			text.Count(last.Skipped, "hit")))
	}
	return lines
}
