package e2e

import (
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/output/bpfview"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

const xdpFrames = 20

// xdpTotals maps a name such as "Exception XDP_ABORTED drops" to a number of packets.
type xdpTotals map[string]uint64

// sumXDP adds up the total rows, and checks them against the rows of the CPUs.
func sumXDP(t *testing.T, rows []bpfview.XDPRow) xdpTotals {
	t.Helper()
	totals, byCPU := xdpTotals{}, xdpTotals{}
	for _, row := range rows {
		name, into := row.Event, byCPU
		if row.CPU == nil {
			into = totals
		}
		if row.BulkAverage == nil && row.Event != "cpumap-kthread" {
			name += " " + row.Info
		}
		into[name] += row.Packets
		if strings.Contains(row.Info, "drv-err") {
			name += " drv-err"
		}
		// 5.10 also counts as dropped what it passes to the stack, for a protocol that nobody handles.
		if row.Event != "cpumap-kthread" {
			into[name+" drops"] += row.Drops
		}
	}
	for _, m := range []xdpTotals{totals, byCPU} {
		maps.DeleteFunc(m, func(_ string, n uint64) bool { return n == 0 })
	}
	if !maps.Equal(totals, byCPU) {
		t.Errorf("the totals are %v, but the CPUs add up to %v", totals, byCPU)
	}
	return totals
}

type xdpCase struct {
	name string
	code asm.Program
	// peer is an interface that gets a program which drops everything.
	peer int
	want []string
}

func xdpCases(t *testing.T, a0, b0, b1 int) []xdpCase {
	const drop, transmit, redirectHelper, redirectMapHelper = 1, 3, 23, 51
	returns := func(action int) asm.Program { return asm.Program{asm.Mov(asm.R0, action)} }
	redirect := func(ifindex int) asm.Program {
		return asm.Program{asm.Mov(asm.R1, ifindex), asm.Mov(asm.R2, 0), asm.Call(redirectHelper)}
	}
	redirectBy := func(m *ebpfx.Map, key int) asm.Program {
		return asm.Program{asm.MovMap(asm.R1, m), asm.Mov(asm.R2, key), asm.Mov(asm.R3, 0), asm.Call(redirectMapHelper)}
	}
	devices := bpfNewMap(t, ebpfx.MapSpec{Type: unix.BPF_MAP_TYPE_DEVMAP, KeySize: 4, ValueSize: 4, MaxEntries: 2})
	bpfOK(t, devices.Update(bpfWord(0), bpfWord(b0)))
	cpus := bpfNewMap(t, ebpfx.MapSpec{Type: unix.BPF_MAP_TYPE_CPUMAP, KeySize: 4, ValueSize: 4, MaxEntries: 2})
	bpfOK(t, cpus.Update(bpfWord(1), bpfWord(256)))

	const success, failure = "XDP_REDIRECT Success", "XDP_REDIRECT Error drops"
	toDeafPeer := []string{success, "devmap-xmit drv-err drops"}
	if testkit.Kernel() == "6.12" || testkit.Kernel() == "6.18" {
		toDeafPeer = []string{failure, "redirect-error EOPNOTSUPP drops"}
	}
	return []xdpCase{
		{"abort", returns(0), 0, []string{"Exception XDP_ABORTED drops"}},
		{"drop", returns(drop), 0, nil},
		{"redirect", redirect(b0), b1, []string{success, "devmap-xmit"}},
		{"devmap", redirectBy(devices, 0), b1, []string{success, "devmap-xmit"}},
		{"no such interface", redirect(9999), 0, []string{failure, "redirect-error EINVAL drops"}},
		{"empty devmap slot", redirectBy(devices, 1), 0, []string{"Exception XDP_ABORTED drops"}},
		{"peer without a program", redirect(b0), 0, toDeafPeer},
		{"cpumap", redirectBy(cpus, 1), 0, []string{success, "cpumap-enqueue", "cpumap-kthread"}},
		{"transmit", returns(transmit), a0, []string{"bulk-tx"}},
		{"transmit to a peer without a program", returns(transmit), 0, []string{"bulk-tx drv-err drops"}},
		{"unknown action", returns(42), 0, []string{"Exception XDP_UNKNOWN drops"}},
	}
}

func TestGuestXDPCountsEveryPacket(t *testing.T) {
	testkit.NeedGuest(t)
	a, b := newVethPair(t, "xa"), newVethPair(t, "xb")
	monitor, err := ebpfx.MonitorXDP(ebpfx.XDPOptions{})
	bpfOK(t, err)
	defer monitor.Close()
	everything := testkit.Start(t, "xdp", "--json", "-i", "300ms")
	// These never complete an interval.
	device := testkit.Start(t, "xdp", "--json", "-i", "1h", "--dev", "xa1")
	otherDevice := testkit.Start(t, "xdp", "-i", "1h", "--dev", "xb0")
	counter := testkit.Start(t, "bpf", "count", "raw_tracepoint/xdp/xdp_exception", "xdp_exception", "xdp:xdp_redirect", "--json")
	running := []*testkit.Process{everything, device, otherDevice, counter}
	for _, p := range running {
		p.WaitStderr("Counting")
	}

	all := xdpTotals{}
	for _, c := range xdpCases(t, a[0], b[0], b[1]) {
		t.Run(c.name, func(t *testing.T) {
			want := xdpTotals{}
			for _, name := range c.want {
				want[name] = xdpFrames
				all[name] += xdpFrames
			}
			if c.peer != 0 {
				attachXDP(t, c.peer, asm.Program{asm.Mov(asm.R0, 1)})
			}
			attachXDP(t, a[1], c.code)
			before, err := monitor.Snapshot()
			bpfOK(t, err)
			sendFrames(t, a[0], xdpFrames)
			var got xdpTotals
			if !bpfEventually(func() bool {
				after, err := monitor.Snapshot()
				bpfOK(t, err)
				got = sumXDP(t, bpfview.XDPRows(before, after, true))
				return maps.Equal(got, want)
			}) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
	for _, p := range running {
		p.Signal(os.Interrupt)
	}

	if got := sumXDP(t, testkit.JSONLines[bpfview.XDPRow](t, everything.Wait().OK(t).Stdout)); !maps.Equal(got, all) {
		t.Errorf("xdp: got %v, want %v", got, all)
	}
	maps.DeleteFunc(all, func(name string, _ uint64) bool { return strings.HasPrefix(name, "cpumap") })
	result := device.Wait().OK(t)
	if got := sumXDP(t, testkit.JSONLines[bpfview.XDPRow](t, result.Stdout)); !maps.Equal(got, all) || !strings.Contains(result.Stderr, "ordinary tracepoint") {
		t.Errorf("xdp --dev: got %v, want %v; stderr %q", got, all, result.Stderr)
	}
	if result := otherDevice.Wait().OK(t); !strings.Contains(result.Stderr, "No XDP tracepoint fired") {
		t.Errorf("an interface that received nothing: %v", result)
	}
	hits := xdpTotals{}
	for _, row := range testkit.JSONLines[bpfview.CountRow](t, counter.Wait().OK(t).Stdout) {
		if row.CPU == nil {
			hits[row.Tracepoint] += row.Count
		}
	}
	if want := (xdpTotals{"xdp_exception": 3 * xdpFrames, "xdp_redirect": all["XDP_REDIRECT Success"]}); !maps.Equal(hits, want) {
		t.Errorf("bpf count: got %v, want %v", hits, want)
	}
}

func bpfEventually(condition func() bool) bool {
	for deadline := time.Now().Add(20 * time.Second); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
