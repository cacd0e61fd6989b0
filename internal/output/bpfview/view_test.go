package bpfview

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/output/envelope"
)

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if want = strings.TrimPrefix(want, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func xdpText(t *testing.T, before, after ebpfx.XDPSnapshot) string {
	var b strings.Builder
	check(t, WriteXDP(&b, XDPRows(before, after, true)))
	return b.String()
}

func TestXDPTableOfTheTutorial(t *testing.T) {
	exception := func(cpu int, drops uint64) ebpfx.XDPCounter {
		return ebpfx.XDPCounter{XDPKey: ebpfx.XDPKey{Event: ebpfx.XDPException, CPU: cpu, Action: 5}, Drops: drops}
	}
	before := ebpfx.XDPSnapshot{Time: time.Second, Counters: []ebpfx.XDPCounter{exception(0, 100), exception(2, 9)}}
	after := ebpfx.XDPSnapshot{Time: 3 * time.Second, Counters: []ebpfx.XDPCounter{exception(0, 122), exception(1, 4), exception(2, 9)}}
	wantText(t, xdpText(t, before, after), `
XDP-event       CPU:to  pps          drop-pps     extra-info
XDP_REDIRECT    total   0            0            Success
XDP_REDIRECT    total   0            0            Error
Exception       0       0            11           XDP_UNKNOWN
Exception       1       0            2            XDP_UNKNOWN
Exception       total   0            13           XDP_UNKNOWN
cpumap-kthread  total   0            0            0
devmap-xmit     total   0            0            0.00
`)
}

func TestXDPTableWithBatchesAndErrors(t *testing.T) {
	wantText(t, xdpText(t, ebpfx.XDPSnapshot{}, ebpfx.XDPSnapshot{Time: 10 * time.Second, Counters: []ebpfx.XDPCounter{
		{XDPKey: ebpfx.XDPKey{Event: ebpfx.XDPRedirectError, CPU: 1, Errno: unix.ENXIO}, Drops: 1},
		{XDPKey: ebpfx.XDPKey{Event: ebpfx.XDPRedirectError, CPU: 1, Errno: unix.EINVAL}, Drops: 99},
		{XDPKey: ebpfx.XDPKey{Event: ebpfx.XDPCPUMapEnqueue, ToCPU: 3}, Packets: 80, Drops: 10, Batches: 10},
		{XDPKey: ebpfx.XDPKey{Event: ebpfx.XDPCPUMapKthread, CPU: 3}, Packets: 70, Sleeps: 20},
		{XDPKey: ebpfx.XDPKey{Event: ebpfx.XDPBulkTX}, Packets: 10, Drops: 40, Batches: 20, Errors: 1},
	}}), `
XDP-event       CPU:to  pps          drop-pps     extra-info
XDP_REDIRECT    total   0            0            Success
XDP_REDIRECT    1       0            10           Error
XDP_REDIRECT    total   0            10           Error
redirect-error  1       0            0.1          ENXIO
redirect-error  total   0            0.1          ENXIO
redirect-error  1       0            10           EINVAL
redirect-error  total   0            10           EINVAL
cpumap-enqueue  0:3     8            1            8.00 bulk-average
cpumap-enqueue  sum:3   8            1            8.00 bulk-average
cpumap-kthread  3       7            0            2 sched
cpumap-kthread  total   7            0            2 sched-sum
devmap-xmit     total   0            0            0.00
bulk-tx         0       1            4            2.50 bulk-average drv-err
bulk-tx         total   1            4            2.50 bulk-average drv-err
`)
}

func dumpText(t *testing.T, mapType ebpfx.MapType, d Decoding, key string, values ...string) string {
	entry := ebpfx.Entry{Key: []byte(key)}
	for _, value := range values {
		entry.Values = append(entry.Values, []byte(value))
	}
	entries, err := NewEntries(ebpfx.MapInfo{MapSpec: ebpfx.MapSpec{Type: mapType, KeySize: uint32(len(key)), ValueSize: uint32(len(values[0]))}}, d)
	check(t, err)
	var b strings.Builder
	w := bufio.NewWriter(&b)
	check(t, WriteDumps(w, []Dump{{entries, func(yield func(ebpfx.Entry, error) bool) { yield(entry, nil) }}}, nil))
	check(t, w.Flush())
	return b.String()
}

func TestDumpsOfTheSchedulerExample(t *testing.T) {
	wantText(t, dumpText(t, ebpfx.Hash, Decoding{}, "\x58\x77\x9f\x01", "\x81\x57\xa6\xb3\x93\x03\x00\x00"), `
key: 58 77 9f 01  value: 81 57 a6 b3 93 03 00 00
Found 1 element
`)
	wantText(t, dumpText(t, ebpfx.PerCPUHash, Decoding{}, "\x01\x00\x00\x00\x00\x00\x00\x00", "\x74\xb4\x44\x4e\x3f\x03\x00\x00", "\x00\x00\x00\x00\x00\x00\x00\x00"), `
key:
01 00 00 00 00 00 00 00
value (CPU 00): 74 b4 44 4e 3f 03 00 00
value (CPU 01): 00 00 00 00 00 00 00 00
Found 1 element
`)
}

func TestSumKeepsTheBytesInJSON(t *testing.T) {
	wantText(t, dumpText(t, ebpfx.PerCPUHash, Decoding{Sum: true, JSON: true}, "k", "\xff", "\x02"),
		`[{"key":["0x6b"],"values":[{"cpu":0,"value":["0xff"]},{"cpu":1,"value":["0x02"]}],"formatted":{"key":["0x6b"],"value":257}}]`+"\n")
}

func TestSchedTableBlamesAQuotaAndEscapesNames(t *testing.T) {
	waits := func(n uint64) ebpfx.Waits { return ebpfx.Waits{Count: n, Total: time.Duration(n) * time.Millisecond} }
	group := ebpfx.RunQueueGroup{
		Workload: ebpfx.Workload{Cgroup: "/web"}, Waits: waits(10), Max: time.Millisecond, Idle: waits(2),
		Behind: []ebpfx.Neighbour{{Workload: ebpfx.Workload{Cgroup: "/\x1b[2J"}, Waits: waits(8)}},
	}
	capped := group
	capped.Cgroup, capped.Throttled = "/pod/app", ebpfx.Throttling{Cgroup: "/pod", Time: 9 * time.Millisecond}
	var b strings.Builder
	check(t, Sched{Top: 2}.WriteTable(&b, ebpfx.RunQueueSnapshot{Groups: []ebpfx.RunQueueGroup{group, capped, group}}))
	wantText(t, b.String(), `
CGROUP    WAITS     P50     P99     MAX   TOTAL       THROTTLED  WAITED BEHIND
/web         10  1.00ms  1.00ms  1.00ms  10.0ms               -  /\x1b[2J 80%, idle 20%
/pod/app     10  1.00ms  1.00ms  1.00ms  10.0ms  9.00ms by /pod  its CPU quota (meanwhile /\x1b[2J 80%, idle 20%)
and 1 more that waited less
`)
}

func TestSchedJSON(t *testing.T) {
	group := ebpfx.RunQueueGroup{
		Workload: ebpfx.Workload{Cgroup: "/\xff"}, Waits: ebpfx.Waits{Count: 1, Total: 5}, Max: 5, Buckets: []ebpfx.Bucket{{Max: 128, Count: 1}},
		Behind: []ebpfx.Neighbour{{Workload: ebpfx.Workload{Cgroup: "/b"}, Waits: ebpfx.Waits{Count: 1, Total: 5}}},
	}
	var b strings.Builder
	check(t, envelope.WriteLines(&b, Sched{Histogram: true}.Rows(ebpfx.RunQueueSnapshot{Start: 100, Time: 300, Groups: []ebpfx.RunQueueGroup{group}})[0]))
	wantText(t, b.String(), `{"type":"summary","time_ns":300,"interval_ns":200,"cgroup":"/\\xff","count":1,"total_ns":5,"p50_ns":5,"p99_ns":5,"max_ns":5,`+
		`"waited_behind":[{"cgroup":"/b","count":1,"total_ns":5}],"idle_count":0,"idle_ns":0,"throttled_ns":0,"throttled_periods":0,`+
		`"throttled_by":null,"ended":false,"histogram":[{"from_ns":0,"below_ns":128,"count":1}]}`+"\n")
}

func TestCallsAreNamedByDistance(t *testing.T) {
	name := callNamer("ffff0100 t early\nffff0200 T __bpf_call_base\nffff0300 t late\t[module]\n")
	wantText(t, name("call #-256, call #256, call #0, call #12"), "call early, call late, call #0, call #12")
}
