package ring

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestLiveMigratingThreadsStayInOrder(t *testing.T) {
	eachRoute(t, func(t *testing.T, r *rig, open opener) {
		calls := scaled(3000)
		p, c := r.start("wander", calls), r.tally()
		reader, stop := open(p, DefaultBufferKB())
		p.follow(reader, stop, c.emit)
		c.wantExactly(2 * 10 * calls)
		if reader.Complete() < c.time || reader.Complete() > reader.Now() {
			t.Errorf("complete until %d, with the last record at %d", reader.Complete(), c.time)
		}
	})
}

func TestLiveSlowConsumerLosesCountedEvents(t *testing.T) {
	testkit.AnyArch(t)
	eachRoute(t, func(t *testing.T, r *rig, open opener) {
		calls := scaled(15000)
		p, c := r.start("wander", calls), r.tally()
		reader, stop := open(p, 64)
		reader.WholeGaps = true
		p.follow(reader, stop, func(record *model.Record) error {
			// Stall until the program has overrun the buffer, a few times over. The
			// kernel's count is not atomic, and is only sure to reach one thread's.
			if c.entries%1000 == 1 && c.gaps < 6 {
				for until := r.hits() + 4000; r.hits() < min(until, 10*calls); {
					time.Sleep(5 * time.Millisecond)
				}
			}
			return c.emit(record)
		})
		if c.lost == 0 {
			t.Errorf("nothing was lost")
		}
		if c.entries+int(c.lost) != 2*10*calls {
			t.Errorf("%d delivered and %d lost, of %d", c.entries, c.lost, 2*10*calls)
		}
		if uint64(c.lost) != reader.Lost() {
			t.Errorf("the gaps hold %d, but the total lost is %d", c.lost, reader.Lost())
		}
		if c.skips != 0 {
			t.Errorf("%d skips lie outside the %d gaps", c.skips, c.gaps)
		}
	})
}

func TestLiveUnreadBufferReportsItsLosses(t *testing.T) {
	testkit.AnyArch(t)
	eachRoute(t, func(t *testing.T, r *rig, open opener) {
		const calls = 4000
		p, c := r.start("threads", calls), r.tally()
		reader, stop := open(p, 64)
		p.release()
		p.Wait().OK(t)
		check(t, stop())
		check(t, reader.Drain(c.emit))
		if c.lost == 0 || c.entries+int(c.lost) != 2*calls || c.backwards != 0 {
			t.Errorf("%d delivered and %d lost of %d, %d out of order", c.entries, c.lost, 2*calls, c.backwards)
		}
	})
}

func TestLiveLoneEventArrivesWithoutFillingTheBuffer(t *testing.T) {
	eachRoute(t, func(t *testing.T, r *rig, open opener) {
		p, c := r.start("steps", 1), r.tally()
		reader, _ := open(p, 1024)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		done := errors.New("done")
		p.release()
		err := reader.Run(ctx, c.emit, func() error {
			if c.entries == 1 && reader.Complete() >= c.time {
				return done
			}
			return nil
		})
		if !errors.Is(err, done) {
			t.Errorf("got %d events and %v", c.entries, err)
		}
	})
}

func TestLiveFillingBufferWakesTheReader(t *testing.T) {
	testkit.AnyArch(t)
	eachRoute(t, func(t *testing.T, r *rig, open opener) {
		p, c := r.start("steps", 4000), r.tally()
		reader, _ := open(p, 128)
		const forever = 20 * time.Second
		for round := range 3 {
			check(t, reader.Drain(c.emit))
			check(t, reader.waiter.wait(reader.merge.lanes, 5*time.Millisecond))
			start := time.Now()
			timer := time.AfterFunc(20*time.Millisecond, p.release)
			for c.entries+int(c.lost) == 4000*round && time.Since(start) < forever {
				check(t, reader.waiter.wait(reader.merge.lanes, forever))
				check(t, reader.Drain(c.emit))
			}
			if timer.Stop(); time.Since(start) >= forever {
				t.Fatalf("round %d: the reader slept on", round)
			}
			for c.entries+int(c.lost) < 4000*(round+1) && time.Since(start) < forever {
				time.Sleep(5 * time.Millisecond)
				check(t, reader.Drain(c.emit))
			}
		}
	})
}

func TestGuestOfflineCPU(t *testing.T) {
	testkit.NeedGuest(t)
	const online = "/sys/devices/system/cpu/cpu1/online"
	if err := os.WriteFile(online, []byte("0"), 0); err != nil {
		testkit.SkipExpected(t, "no CPU hotplug: "+err.Error())
	}
	t.Cleanup(func() { check(t, os.WriteFile(online, []byte("1"), 0)) })
	t.Run("per-CPU", func(t *testing.T) {
		r := newRig(t)
		reader := r.openPerf(PerfOptions{PerCPU: true, BufferKB: 256})
		check(t, os.WriteFile(online, []byte("1"), 0))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		gap := errors.New("a gap")
		if err := reader.Run(ctx, func(*model.Record) error { return gap }, nil); !errors.Is(err, gap) {
			t.Fatalf("got %v, want a gap for the time before the CPU had events", err)
		}
		p, c := r.start("wander", 20), r.tally()
		p.follow(reader, reader.Stop, c.emit)
		c.wantExactly(2 * 10 * 20)
	})
	eachGaplessRoute(t, func(t *testing.T, r *rig, open opener) {
		check(t, os.WriteFile(online, []byte("0"), 0))
		p, c := r.start("wander", 20), r.tally()
		reader, stop := open(p, 256)
		check(t, reader.Drain(c.emit))
		check(t, os.WriteFile(online, []byte("1"), 0))
		cpus := map[int]bool{}
		p.follow(reader, stop, func(record *model.Record) error {
			cpus[record.CPU] = true
			return c.emit(record)
		})
		c.wantExactly(2 * 10 * 20)
		if !cpus[1] {
			t.Error("nothing came from the CPU that was switched on later")
		}
	})
}

func cpuTime(b *testing.B) time.Duration {
	var usage unix.Rusage
	check(b, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkLive reads a million events from two threads that do nothing else,
// and then waits for none.
func BenchmarkLive(b *testing.B) {
	for _, route := range []string{"instance", "perf"} {
		b.Run(route, func(b *testing.B) {
			r := newRig(b)
			var busy, idle time.Duration
			var lost uint64
			for b.Loop() {
				p := r.start("threads", 500_000)
				var reader *Reader
				var stop func() error
				if route == "perf" {
					reader = r.openPerf(PerfOptions{Processes: familyOf(p.Pid)})
					stop = reader.Stop
				} else {
					reader, stop = r.openTrace(DefaultBufferKB())
				}
				discard := func(*model.Record) error { return nil }
				ctx, cancel := context.WithTimeout(b.Context(), time.Second)
				start := cpuTime(b)
				check(b, reader.Run(ctx, discard, nil))
				cancel()
				middle := cpuTime(b)
				p.follow(reader, stop, discard)
				idle, busy, lost = idle+middle-start, busy+cpuTime(b)-middle, lost+reader.Lost()
				check(b, reader.Close())
			}
			b.ReportMetric(busy.Seconds()/float64(b.N), "cpu-s/1M")
			b.ReportMetric(100*idle.Seconds()/float64(b.N), "idle-cpu-%")
			b.ReportMetric(float64(lost), "lost")
		})
	}
}
