package serve

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/output/bpfview"
)

// xdpCollector sums a monitor's counters over the CPUs. The monitor bounds the actions and errnos.
type xdpCollector struct {
	snapshot                                          func() (ebpfx.XDPSnapshot, error)
	packets, drops, batches, exceptions, errnos, lost *prometheus.Desc
}

func newXDPCollector(snapshot func() (ebpfx.XDPSnapshot, error)) *xdpCollector {
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	return &xdpCollector{
		snapshot:   snapshot,
		packets:    desc("uprobe_xdp_packets_total", "Packets that got through an XDP event.", "event"),
		drops:      desc("uprobe_xdp_dropped_packets_total", "Packets that were dropped at an XDP event.", "event"),
		batches:    desc("uprobe_xdp_batches_total", "Hits of an XDP event's tracepoints.", "event"),
		exceptions: desc("uprobe_xdp_exceptions_total", "Drops at the exception event, by what the program returned.", "action"),
		errnos:     desc("uprobe_xdp_redirect_errors_total", "Drops at the redirect_error event, by the kernel's error.", "errno"),
		lost:       desc("uprobe_xdp_lost_events_total", "Hits of XDP tracepoints that the kernel did not let us count."),
	}
}

func (c *xdpCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.packets, c.drops, c.batches, c.exceptions, c.errnos, c.lost} {
		out <- desc
	}
}

func (c *xdpCollector) Collect(out chan<- prometheus.Metric) {
	snapshot, err := c.snapshot()
	if err != nil {
		out <- prometheus.NewInvalidMetric(c.packets, err)
		return
	}
	type series struct {
		desc  *prometheus.Desc
		label string
	}
	totals := map[series]uint64{}
	add := func(counter ebpfx.XDPCounter) {
		event := counter.Event.String()
		totals[series{c.packets, event}] += counter.Packets
		totals[series{c.drops, event}] += counter.Drops
		totals[series{c.batches, event}] += counter.Batches
	}
	// A series that starts at 0 shows its first rise.
	for event := ebpfx.XDPRedirect; event <= ebpfx.XDPBulkTX; event++ {
		add(ebpfx.XDPCounter{XDPKey: ebpfx.XDPKey{Event: event}})
	}
	for _, counter := range snapshot.Counters {
		add(counter)
		if counter.Event == ebpfx.XDPException {
			totals[series{c.exceptions, counter.Action.String()}] += counter.Drops
		}
		if counter.Event == ebpfx.XDPRedirectError {
			totals[series{c.errnos, bpfview.ErrnoName(counter.Errno)}] += counter.Drops
		}
	}
	for s, total := range totals {
		out <- prometheus.MustNewConstMetric(s.desc, prometheus.CounterValue, float64(total), s.label)
	}
	out <- prometheus.MustNewConstMetric(c.lost, prometheus.CounterValue, float64(snapshot.Skipped))
}
