package cmd

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
)

const (
	minMonitorInterval = 10 * time.Millisecond
	monitorPollEvery   = 100 * time.Millisecond
)

// monitorFlags are shared by the verbs that load BPF programs and report until they are stopped.
type monitorFlags struct {
	outputFlags
	interval, duration time.Duration
	explain            bool
}

func (f *monitorFlags) bind(c *cobra.Command, interval time.Duration) {
	f.outputFlags.bind(c)
	c.Flags().DurationVarP(&f.interval, "interval", "i", interval,
		"report on each period of this length; 0 reports once, on the whole run")
	bindDuration(c, &f.duration)
	c.Flags().BoolVar(&f.explain, "explain", false, "list the maps and programs on stderr")
	c.PreRunE = func(*cobra.Command, []string) error {
		if f.interval != 0 && f.interval < minMonitorInterval {
			return usagef("the interval must be at least %s, or 0 for the whole run", minMonitorInterval)
		}
		return nil
	}
}

// monitorRun is what a verb supplies to [monitorFlags.run].
type monitorRun struct {
	listing string
	// doing starts the line that says the monitor is ready.
	doing string
	// report is called for each interval, and for the part of one in which the run ends.
	report func(*output) error
	// poll, if set, is called often, and before each report.
	poll func(*output) error
}

func (f *monitorFlags) run(c *cobra.Command, r monitorRun) error {
	ctx := untilInterruptedTwice(c)
	if f.explain {
		fmt.Fprintln(c.ErrOrStderr(), r.listing)
	}
	return f.write(c, func(out *output) error {
		start := time.Now()
		if f.duration > 0 {
			notice(c, "%s for %s.", r.doing, f.duration)
		} else {
			notice(c, "%s; Ctrl-C stops.", r.doing)
		}
		for first, last := true, false; !last; first = false {
			var due time.Duration
			due, last = f.nextReport(time.Since(start))
			if err := r.waitUntil(ctx, start.Add(due), out); err != nil {
				return err
			}
			last = last || ctx.Err() != nil
			if !first && !out.json {
				_, _ = io.WriteString(out, "\n") // Flush reports a failure
			}
			if err := r.report(out); err != nil {
				return err
			}
			if err := out.Flush(); err != nil {
				return err
			}
		}
		return nil
	})
}

// nextReport keeps to multiples of the interval, so that slow reports cause no drift.
func (f *monitorFlags) nextReport(elapsed time.Duration) (due time.Duration, last bool) {
	const never = 100 * 365 * 24 * time.Hour
	due = never
	if f.interval > 0 {
		due = elapsed.Truncate(f.interval) + f.interval
	}
	if f.duration > 0 && due >= f.duration {
		return f.duration, true
	}
	return due, false
}

func (r monitorRun) waitUntil(ctx context.Context, due time.Time, out *output) error {
	for {
		pause := time.Until(due)
		if r.poll != nil {
			pause = min(pause, monitorPollEvery)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		if r.poll != nil {
			if err := r.poll(out); err != nil {
				return err
			}
		}
		if ctx.Err() != nil || !time.Now().Before(due) {
			return nil
		}
	}
}
