//go:build !small

package cmd

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/run"
	"github.com/uprobe/uprobe/internal/serve"
)

const defaultListen = "127.0.0.1:9732"

type serveFlags struct {
	kernelFlags
	sites      siteFlags
	config     serve.Config
	listen     string
	buffer     kilobytes
	countOnly  bool
	sched, xdp bool
}

func newServe() *cobra.Command {
	var f serveFlags
	c := &cobra.Command{
		Use:   "serve [BINARY SITE...] [flags]",
		Short: "Expose call counts and latencies to Prometheus",
		Long: `Count and time calls, in every process unless told whose, and serve the totals at /metrics.
When a binary is replaced the probes follow it, and the counters carry on.
No argument or result is read unless --filter, --key, --by, --sum or --hist names it.`,
		GroupID: groupRun,
		Example: `  uprobe serve ./app handle 'parse_*'
  uprobe serve libc write --by comm --hist count
  uprobe serve --targets /etc/uprobe/targets --count-only
  uprobe serve --sched --xdp --listen :9732`,
		RunE: f.serve,
	}
	f.bindDir(c)
	f.sites.bindFinding(c)
	f.sites.bindSpans(c)
	bindWhom(c, &f.sites.spec.Scope)
	flags := c.Flags()
	flags.StringVar(&f.listen, "listen", defaultListen, "serve at `HOST:PORT`")
	f.sites.bindTailCalls(c)
	flags.StringVar(&f.sites.spec.Values.Filter, "filter", "", "count only the calls for which `EXPR` holds")
	flags.Var((*positiveDuration)(&f.sites.spec.Min), "min", "count only the calls that last at least `DURATION`")
	flags.BoolVar(&f.countOnly, "count-only", false, "count calls without timing them, which costs less")
	flags.BoolVar(&f.sched, "sched", false, "also measure waits for a CPU, by cgroup")
	flags.BoolVar(&f.xdp, "xdp", false, "also count XDP redirects, exceptions and drops")
	flags.IntVar(&f.config.MaxFunctions, "max-functions", 1000, "give `N` functions their own series, and add up the rest")
	grouping := &f.config.Grouping
	flags.Var((*keyList)(&grouping.By), "by", "also count by the labels `KEY,...`: caller, tid, pid, comm, cgroup, ret or a value")
	flags.StringVar(&grouping.Sum, "sum", "", "add up the integer `EXPR`")
	flags.StringVar(&grouping.Hist, "hist", "", "keep a histogram of the integer `EXPR`")
	flags.IntVar(&f.config.MaxKeys, "max-keys", 1000, "give `N` keys their own series, and add up the rest")
	flags.IntVar(&f.config.MaxCgroups, "max-cgroups", 500, "give `N` cgroups their own series, and add up the rest")
	flags.Var(&f.buffer, "buffer", "size of each CPU's buffer for each file, such as 512K or 64M")
	flags.BoolVar(&f.explain, "explain", false, "narrate each write to tracefs on stderr")
	return c
}

func (f *serveFlags) serve(c *cobra.Command, operands []string) error {
	cfg, err := f.configure(c, operands)
	if err != nil {
		return err
	}
	listener, err := listen(f.listen)
	if err != nil {
		return err
	}
	defer listener.Close()

	ctx := untilInterruptedTwice(c)
	if len(cfg.Binaries) > 0 {
		if cfg.FS, err = f.open(c); err != nil {
			return err
		}
	}
	if f.sched {
		if cfg.RunQueue, err = ebpfx.MonitorRunQueue(ebpfx.RunQueueOptions{}); err != nil {
			return err
		}
		defer cfg.RunQueue.Close()
	}
	if f.xdp {
		if cfg.XDP, err = startXDP(c, ebpfx.XDPOptions{}); err != nil {
			return err
		}
		defer cfg.XDP.Close()
	}
	return serve.Run(ctx, listener, cfg)
}

func (f *serveFlags) configure(c *cobra.Command, operands []string) (cfg serve.Config, err error) {
	cfg = f.config
	switch {
	case c.ArgsLenAtDash() >= 0:
		return cfg, usagef("serve runs no command; choose running processes with -p, --comm or --cgroup")
	case len(operands) == 0 && f.sites.spec.TargetsFile == "" && !f.sched && !f.xdp:
		return cfg, usagef("there is nothing to serve; name a binary and a function, or pass --targets, --sched or --xdp")
	case f.countOnly && (f.sites.spec.TestsDurations() || f.sites.spec.Values.FiltersResults()):
		return cfg, usagef("--count-only sees no returns, so it cannot choose calls by duration or result; leave it out")
	case cfg.MaxFunctions < 1 || cfg.MaxCgroups < 1:
		return cfg, usagef("--max-functions and --max-cgroups must be at least 1")
	case cfg.MaxKeys < 1:
		return cfg, usagef("--max-keys must be at least 1")
	case !cfg.Grouping.IsZero() && len(operands) == 0 && f.sites.spec.TargetsFile == "":
		return cfg, usagef("--by, --sum and --hist are about calls; name a binary and a function")
	}
	if _, err := serve.KeyLabels(cfg.Grouping.By); err != nil {
		return cfg, usageError{err}
	}
	if err := f.sites.spec.Values.Check(); err != nil {
		return cfg, asUsage(err)
	}
	if err := f.resolveScope(len(operands) > 0 || f.sites.spec.TargetsFile != ""); err != nil {
		return cfg, err
	}
	if cfg.Binaries, err = target.Binaries(operands, f.sites.spec.TargetOptions(host.This())); err != nil {
		return cfg, asUsage(err)
	}
	if len(cfg.Binaries) > serve.MaxBinaries {
		return cfg, fmt.Errorf("%d binaries are more than the limit of %d; share them among several servers", len(cfg.Binaries), serve.MaxBinaries)
	}
	cfg.Spec = f.sites.spec
	cfg.Spec.BufferKB = int(f.buffer)
	if !f.countOnly {
		cfg.Spec.Follow = run.FollowFunctions
	}
	cfg.Notify, cfg.Narration = notifier(c), f.narration(c)
	return cfg, nil
}

func (f *serveFlags) resolveScope(hasSites bool) (err error) {
	scope := &f.sites.spec.Scope
	if err := scope.Check(); err != nil {
		return usageError{err}
	}
	if !hasSites && !scope.IsEverything() {
		return usagef("-p, --tid, --comm and --cgroup choose whose calls are counted, so they need a binary and a function")
	}
	*scope, err = run.ResolveScope(*scope, host.This())
	return err
}

func listen(address string) (net.Listener, error) {
	// An empty port would mean any, and an empty address every interface too.
	if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
		return nil, usagef("--listen takes HOST:PORT, such as %s, not %q", defaultListen, address)
	}
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is already in use; stop what listens there, or choose another port with --listen", address)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot %w; choose another address with --listen", err)
	}
	return listener, nil
}
