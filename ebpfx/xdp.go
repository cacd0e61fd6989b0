package ebpfx

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/bpfsys"
	"github.com/uprobe/uprobe/internal/linux/kernelclock"
	"github.com/uprobe/uprobe/internal/sorting"
)

// XDPEvent is a kind of thing that happens to packets in XDP.
type XDPEvent int

// The events, in the order that snapshots list them.
const (
	// XDPRedirect is a packet redirected.
	XDPRedirect XDPEvent = iota
	// XDPRedirectError is a packet dropped because its redirection failed.
	XDPRedirectError
	// XDPException is a packet dropped because its program aborted or its action could not be carried out.
	XDPException
	// XDPCPUMapEnqueue is a batch queued for another CPU.
	XDPCPUMapEnqueue
	// XDPCPUMapKthread is a batch taken from such a queue.
	XDPCPUMapKthread
	// XDPDevmapXmit is a batch of redirected packets handed to a device.
	XDPDevmapXmit
	// XDPBulkTX is a batch sent back out of the device it came from. Few drivers report it.
	XDPBulkTX
)

// String returns a short name, such as "redirect_error".
func (e XDPEvent) String() string {
	return enumName("redirect redirect_error exception cpumap_enqueue cpumap_kthread devmap_xmit bulk_tx", uint32(e))
}

// XDPAction is what an XDP program returns.
type XDPAction uint32

// xdpUnknown stands for every value that is not an action.
const xdpUnknown = 5

// String returns the action's name in C, or "XDP_UNKNOWN".
func (a XDPAction) String() string {
	return enumName("XDP_ABORTED XDP_DROP XDP_PASS XDP_TX XDP_REDIRECT XDP_UNKNOWN", min(uint32(a), xdpUnknown))
}

// XDPKey says what an [XDPCounter] counts. Fields that do not apply to the event are zero.
type XDPKey struct {
	Event XDPEvent
	CPU   int
	// Action is for XDPException. All unknown actions are counted as one.
	Action XDPAction
	// Errno is for XDPRedirectError.
	Errno syscall.Errno
	// ToCPU is for XDPCPUMapEnqueue.
	ToCPU int
}

// XDPCounter holds the totals for one key.
type XDPCounter struct {
	XDPKey
	Packets, Drops uint64
	// Batches counts the tracepoint's hits, apart from enqueues of nothing.
	Batches uint64
	// Sleeps counts the XDPCPUMapKthread batches after which the thread gave up its CPU.
	Sleeps uint64
	// Errors counts the XDPDevmapXmit and XDPBulkTX batches for which the driver gave an error.
	Errors uint64
}

// XDPSnapshot holds the totals since the monitor started.
type XDPSnapshot struct {
	// Time is when it was taken, by CLOCK_MONOTONIC outside any time namespace.
	Time time.Duration
	// Counters has those that are not zero, by event, then by action, errno or target, then by CPU.
	Counters []XDPCounter
	// Skipped counts hits for which the kernel says that it did not run our programs.
	Skipped uint64
}

// XDPOptions configures [MonitorXDP].
type XDPOptions struct {
	// Ifindex, unless 0, keeps only packets that arrived on an interface with this index, in any network
	// namespace. Raw tracepoints do not show it, so ordinary ones are used. Those need tracefs mounted,
	// leave out the cpumap events, and miss hits on a CPU that is in the middle of a bpf(2) map call.
	Ifindex int
}

// XDPMonitor counts the hits of the kernel's XDP tracepoints. Its memory is fixed.
// Snapshot may be called from several goroutines.
type XDPMonitor struct {
	objects objects
	cpus    []int
	maps    map[XDPEvent]*Map
}

// MonitorXDP starts counting on every XDP tracepoint that the kernel has.
func MonitorXDP(options XDPOptions) (*XDPMonitor, error) {
	cpus, err := bpfsys.PossibleCPUs()
	if err != nil {
		return nil, err
	}
	m := &XDPMonitor{cpus: cpus, maps: map[XDPEvent]*Map{}}
	o := &m.objects
	for _, probe := range xdpProbes(slices.Max(cpus) + 1) {
		if options.Ifindex != 0 && probe.ifindex == "" {
			continue
		}
		counters := o.newMap(probe.mapSpec())
		m.maps[probe.event] = counters
		if options.Ifindex != 0 {
			probe.attachOrdinary(o, counters, options.Ifindex)
		} else {
			probe.attachRaw(o, counters)
		}
	}
	if o.err == nil && len(o.links) == 0 {
		o.err = noXDP.blocks("monitor XDP", unix.ENOENT)
	}
	if err := o.ready(); err != nil {
		return nil, err
	}
	return m, nil
}

// Snapshot reads the totals.
func (m *XDPMonitor) Snapshot() (XDPSnapshot, error) {
	s := XDPSnapshot{Time: kernelclock.Monotonic()}
	for event, counters := range m.maps {
		for entry, err := range counters.Entries() {
			if err = cmp.Or(err, entry.Err); err != nil {
				return XDPSnapshot{}, fmt.Errorf("cannot read the XDP counters: %w", err)
			}
			for i, value := range entry.Values {
				if c := decodeXDP(event, m.cpus[i], u32At(entry.Key, 0), value); c != (XDPCounter{XDPKey: c.XDPKey}) {
					s.Counters = append(s.Counters, c)
				}
			}
		}
	}
	sorting.Sort(s.Counters, func(a, b XDPCounter) int {
		return cmp.Or(cmp.Compare(a.Event, b.Event), cmp.Compare(a.Action, b.Action),
			cmp.Compare(a.Errno, b.Errno), a.ToCPU-b.ToCPU, a.CPU-b.CPU)
	})
	var err error
	s.Skipped, err = skipped(m.objects.programs...)
	return s, err
}

func decodeXDP(event XDPEvent, cpu int, key uint32, value []byte) XDPCounter {
	c := XDPCounter{
		XDPKey:  XDPKey{Event: event, CPU: cpu},
		Packets: u64At(value, xdpPackets), Drops: u64At(value, xdpDrops), Batches: u64At(value, xdpBatches),
	}
	switch event {
	case XDPRedirect:
		c.Packets = c.Batches
	case XDPRedirectError:
		c.Drops, c.Errno = c.Batches, syscall.Errno(-key)
	case XDPException:
		c.Drops, c.Action = c.Batches, XDPAction(key)
	case XDPCPUMapEnqueue:
		c.ToCPU, c.Batches = int(key), u64At(value, xdpFlagged)
	case XDPCPUMapKthread:
		c.Sleeps = u64At(value, xdpFlagged)
	case XDPDevmapXmit, XDPBulkTX:
		c.Errors = u64At(value, xdpFlagged)
	}
	return c
}

// Listing describes the maps and programs in use, instruction by instruction.
func (m *XDPMonitor) Listing() string { return m.objects.listing.String() }

// Close stops counting and unloads everything.
func (m *XDPMonitor) Close() error { return m.objects.close() }
