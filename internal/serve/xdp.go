package serve

import (
	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/output/bpfview"
	"github.com/uprobe/uprobe/internal/serve/metric"
)

// xdpCollector sums a monitor's counters over the CPUs. The monitor bounds the actions and errnos.
type xdpCollector struct {
	snapshot                                          func() (ebpfx.XDPSnapshot, error)
	packets, drops, batches, exceptions, errnos, lost *metric.Family
}

func newXDPCollector(snapshot func() (ebpfx.XDPSnapshot, error)) *xdpCollector {
	family := func(name, help string, labels ...string) *metric.Family {
		return metric.NewFamily(metric.Counter, name, help, labels...)
	}
	return &xdpCollector{
		snapshot:   snapshot,
		packets:    family("uprobe_xdp_packets_total", "Packets that got through an XDP event.", "event"),
		drops:      family("uprobe_xdp_dropped_packets_total", "Packets that were dropped at an XDP event.", "event"),
		batches:    family("uprobe_xdp_batches_total", "Hits of an XDP event's tracepoints.", "event"),
		exceptions: family("uprobe_xdp_exceptions_total", "Drops at the exception event, by what the program returned.", "action"),
		errnos:     family("uprobe_xdp_redirect_errors_total", "Drops at the redirect_error event, by the kernel's error.", "errno"),
		lost:       family("uprobe_xdp_lost_events_total", "Hits of XDP tracepoints that the kernel did not let us count."),
	}
}

func (c *xdpCollector) Collect() (samples []metric.Sample, err error) {
	snapshot, err := c.snapshot()
	if err != nil {
		return nil, err
	}
	type series struct {
		family *metric.Family
		label  string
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
		samples = append(samples, s.family.Value(float64(total), s.label))
	}
	return append(samples, c.lost.Value(float64(snapshot.Skipped))), nil
}
