package ebpfx

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"
)

// noSuchPid is above the kernel's limit, so every pid from it up has ended.
const noSuchPid = 5 << 20

// addWait gives the ledger one wait, as the kernel would. A culprit of 0 is the idle task.
func addWait(l *ledger, pid, culprit int, comm string, wait, at time.Duration) {
	key, value, order := make([]byte, pairSize), make([]byte, totalsSize), binary.NativeEndian
	order.PutUint32(key[pairPid:], uint32(pid))
	order.PutUint32(key[pairBehindPid:], uint32(culprit))
	order.PutUint64(value[totalsSum:], uint64(wait))
	order.PutUint64(value[totalsMax:], uint64(wait))
	order.PutUint64(value[totalsLast:], uint64(at))
	order.PutUint32(value[totalsByLeader:], 1)
	copy(value[totalsComm:], comm)
	bucket := 0
	for bucket < bucketCount-1 && bucketStart(bucket+1) <= wait {
		bucket++
	}
	order.PutUint32(value[totalsBuckets+4*bucket:], 1)
	l.add(key, value)
}

func TestLedgerStaysSmallAndLosesNothing(t *testing.T) {
	const maxEnded, processes = 10, 5000
	l, random, self := newLedger(nil, true, false, maxEnded), rand.New(rand.NewPCG(1, 2)), os.Getpid()
	var want Waits
	for i := range processes {
		now, wait := time.Duration(i+1)*time.Millisecond, time.Duration(random.IntN(1e6))
		addWait(l, noSuchPid+i, []int{0, self, noSuchPid + i + 1}[i%3], "brief", wait, now)
		addWait(l, self, noSuchPid+i, "test", wait, now)
		if want = want.plus(Waits{2, 2 * wait}); i%100 == 99 {
			l.sweep(now)
		}
	}
	if len(l.accounts) != maxEnded+1 || len(l.byID) != maxEnded+1 {
		t.Errorf("%d accounts and %d ids are kept", len(l.accounts), len(l.byID))
	}
	var got Waits
	for _, g := range l.groups() {
		got = got.plus(g.Waits)
		blamed := g.Idle
		for _, n := range g.Behind {
			blamed = blamed.plus(n.Waits)
		}
		if blamed != g.Waits || len(g.Behind) > maxEnded+2 || g.Ended == (g.PID == self) {
			t.Errorf("%v: %v blamed of %v, on %d neighbours; ended %t", g.Workload, blamed, g.Waits, len(g.Behind), g.Ended)
		}
	}
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLedgerFollowsExecAndPidReuse(t *testing.T) {
	l := newLedger(nil, true, false, 10)
	addWait(l, noSuchPid, 0, "cc1", 300, 2*time.Second)
	addWait(l, noSuchPid, 0, "make", 300, time.Second) // earlier, though read later
	l.sweep(3 * time.Second)
	addWait(l, noSuchPid, 0, "cc1", 300, 3*time.Second) // its last switch
	addWait(l, noSuchPid, 0, "other", 100, time.Minute)
	groups := l.groups()
	if len(groups) != 2 {
		t.Fatalf("got %+v, want 2 groups", groups)
	}
	if groups[0].Comm != "cc1" {
		t.Errorf("the first name is %q, want %q", groups[0].Comm, "cc1")
	}
	if groups[0].Count != 3 {
		t.Errorf("the first count is %v, want %v", groups[0].Count, 3)
	}
	if groups[1].Comm != "other" {
		t.Errorf("the second name is %q, want %q", groups[1].Comm, "other")
	}
	if l.reset(); len(l.groups()) != 0 {
		t.Errorf("after a reset: %+v", l.groups())
	}
}

func TestQuantilesAreClose(t *testing.T) {
	l, random := newLedger(nil, true, false, 10), rand.New(rand.NewPCG(3, 4))
	waits := make([]time.Duration, 1000)
	for i := range waits {
		waits[i] = time.Duration(1024+random.IntN(1024)) << random.IntN(24)
		addWait(l, noSuchPid, 0, "", waits[i], 1)
	}
	slices.Sort(waits)
	g := l.groups()[0]
	for percent := 1; percent <= 100; percent++ {
		got, want := g.Quantile(float64(percent)/100), waits[percent*10-1]
		if (got - want).Abs() > want/16 {
			t.Errorf("p%d is %v, want %v", percent, got, want)
		}
	}
}
