// Package serve keeps probes and monitors attached, and exposes what they count to Prometheus.
package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"sync"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/linux/cgroups"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/run"
	"github.com/uprobe/uprobe/internal/serve/metric"
	"github.com/uprobe/uprobe/internal/source/ring"
	"github.com/uprobe/uprobe/tracefs"
)

// MaxBinaries bounds a run, as each binary has its own buffers and watchdog.
const MaxBinaries = 64

// Config says what to measure.
type Config struct {
	// Binaries are probed through FS.
	Binaries []target.Binary
	FS       *tracefs.FS
	// Spec says how to probe each of them. It asks for no values. If it has no buffer size, they share the default.
	Spec run.Spec

	// RunQueue and XDP are optional, and stay the caller's to close.
	RunQueue *ebpfx.RunQueueMonitor
	XDP      *ebpfx.XDPMonitor

	// Grouping adds metrics by key, and those of values.
	Grouping aggregate.Grouping

	// MaxFunctions, MaxKeys and MaxCgroups are how many get series of their own.
	MaxFunctions, MaxKeys, MaxCgroups int

	// Notify takes notices, and Narration, if set, each change to tracefs. Several goroutines use them.
	Notify    func(diag.Diagnostic)
	Narration io.Writer
}

// Run attaches everything and answers scrapes until ctx ends. It returns once the probes are gone.
func Run(ctx context.Context, listener net.Listener, cfg Config) (err error) {
	if len(cfg.Binaries) > 0 {
		if cfg.Spec.BufferKB, err = (ring.Buffers{KB: cfg.Spec.BufferKB, Runs: len(cfg.Binaries)}).Fit(); err != nil {
			return err
		}
	}
	registry, err := newRegistry(&cfg)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	failures := make([]error, len(cfg.Binaries))
	defer func() {
		stop()
		running.Wait()
		err = errors.Join(err, errors.Join(failures...))
	}()
	metrics := newCallMetrics(registry, cfg.MaxFunctions, func(line string) { cfg.Notify(diag.Notef("%s", line)) })
	if !cfg.Grouping.IsZero() {
		timed := cfg.Spec.Follow != run.FollowForResults
		if metrics.grouped, err = newGroupedMetrics(cfg.Grouping, timed, cfg.MaxKeys, metrics.notify); err != nil {
			return err
		}
		registry.Register(metrics.grouped)
	}
	for i, binary := range cfg.Binaries {
		w := &watcher{cfg: &cfg, binary: binary, metrics: metrics.binary(binary.Name)}
		if err := w.start(ctx); err != nil {
			return err
		}
		running.Go(func() { failures[i] = w.run(ctx) })
	}
	debug.FreeOSMemory() // reading a large file takes far more than counting does
	if address, ok := listener.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() {
		cfg.Notify(diag.Warningf("the metrics have no password or encryption, and name this host's programs and cgroups."))
	}
	cfg.Notify(diag.Notef("Serving metrics at http://%s%s", listener.Addr(), metricsPath))
	return answer(ctx, listener, registry)
}

func newRegistry(cfg *Config) (*metric.Registry, error) {
	registry := new(metric.Registry)
	registry.Register(metric.Process{})
	if cfg.XDP != nil {
		registry.Register(newXDPCollector(cfg.XDP.Snapshot))
	}
	if cfg.RunQueue != nil {
		tree, err := cgroups.Open()
		if err = cmp.Or(cfg.RunQueue.CgroupError(), err); err != nil {
			return nil, fmt.Errorf("--sched cannot tell cgroups apart here: %w; `uprobe sched` can group by process", err)
		}
		exists := func(path string) bool { return tree.ID(path) != 0 }
		registry.Register(newSchedCollector(cfg.RunQueue.SnapshotAndReset, exists, cfg.MaxCgroups))
	}
	return registry, nil
}
