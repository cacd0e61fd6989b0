// Command vmtest runs the live and guest tests, or one command, on real kernels
// under QEMU. See docs/contributing.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/uprobe/uprobe/internal/test/vmtest/job"
)

// harnessFailed is the exit status when there is no answer from the tests or the command.
const harnessFailed = 125

var (
	kernelNames = flag.String("kernel", "all", "comma-separated `kernels`: 5.10, 6.1, 6.12, 6.18, nobtf, arm64, alone")
	runPattern  = flag.String("run", "", "run only the tests that match this `pattern`")
	slow        = flag.Bool("slow", false, "run every test on every kernel, not only on those chosen for it")
	verbose     = flag.Bool("v", false, "show the output of tests that pass")
	parallel    = flag.Uint("j", 2, "guests at a time")
	timeout     = flag.Duration("timeout", time.Hour, "limit for each guest")
	execute     = flag.Bool("exec", false, "run the operands as a command instead of running tests")
	keep        = flag.String("out", "", "keep each guest's console, logs and $OUT in `folder`/KERNEL")
	icount      = flag.Bool("icount", false, "one CPU and a clock of 1 ns an instruction, "+
		"so that timings ignore the host's load")
	fetchOnly = flag.Bool("fetch", false, "only fill the cache of kernels")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("vmtest: ")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: vmtest [flags] [PACKAGE...]\n       vmtest [flags] -exec COMMAND [ARG...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	if *parallel == 0 || (*execute && flag.NArg() == 0) {
		flag.Usage()
		os.Exit(2)
	}
	status, err := run()
	if err != nil {
		log.Print(err)
		status = harnessFailed
	}
	os.Exit(status)
}

func run() (int, error) {
	chosen, err := chooseKernels(*kernelNames)
	if err != nil {
		return 0, err
	}
	for _, k := range chosen {
		_, err := k.root()
		if err := errors.Join(err, k.fetch()); err != nil {
			return 0, fmt.Errorf("%s: %w", k.name, err)
		}
	}
	if *fetchOnly {
		return 0, nil
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	work, err := os.MkdirTemp("", "uprobe-vmtest-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(work)
	if err := os.Chmod(work, 0o755); err != nil { // for the guests' unprivileged user
		return 0, err
	}
	builds := map[string]*build{}
	var guests []guest
	for _, k := range chosen {
		if builds[k.arch] == nil {
			if builds[k.arch], err = newBuild(ctx, k.arch, work); err != nil {
				return 0, err
			}
		}
		if b := builds[k.arch]; b.suites == nil && !*execute && !k.alone {
			if err := prepareSuites(ctx, b); err != nil {
				return 0, err
			}
		}
		g, err := newGuest(k, work)
		if err != nil {
			return 0, err
		}
		guests = append(guests, g)
	}
	if *execute {
		return executeOnEach(ctx, guests, builds)
	}
	return testOnEach(ctx, guests, builds)
}

func chooseKernels(names string) ([]kernel, error) {
	if names == "all" {
		narrowed := *execute || *runPattern != "" || !slices.Equal(packages(), []string{"./..."})
		return slices.DeleteFunc(slices.Clone(kernels), func(k kernel) bool { return k.alone && narrowed }), nil
	}
	var chosen []kernel
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(kernels, func(k kernel) bool { return k.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no kernel %q; see -help", name)
		}
		if kernels[i].alone && *execute {
			return nil, fmt.Errorf("%s has no programs to run; use -kernel nobtf", name)
		}
		if !slices.Contains(chosen, kernels[i]) {
			chosen = append(chosen, kernels[i])
		}
	}
	return chosen, nil
}

func packages() []string {
	if flag.NArg() == 0 {
		return []string{"./..."}
	}
	return flag.Args()
}

func prepareSuites(ctx context.Context, b *build) (err error) {
	if b.suites, err = findSuites(ctx, b, packages(), *runPattern); err != nil {
		return err
	}
	if len(b.suites) == 0 {
		return fmt.Errorf("no live or guest test for %s matches", b.arch)
	}
	return b.compileSuites(ctx)
}

func newGuest(k kernel, work string) (guest, error) {
	if *keep != "" {
		work = *keep
	}
	out, err := filepath.Abs(filepath.Join(work, k.name))
	if err != nil {
		return guest{}, err
	}
	if err := os.MkdirAll(work, 0o755); err != nil {
		return guest{}, err
	}
	// An earlier run's results must never pass for this one's.
	if err := os.Mkdir(out, 0o755); err != nil {
		return guest{}, fmt.Errorf("%w; give -out a new folder", err)
	}
	return guest{kernel: k, out: out, timeout: *timeout, icount: *icount}, nil
}

func executeOnEach(ctx context.Context, guests []guest, builds map[string]*build) (worst int, err error) {
	for _, g := range guests {
		if len(guests) > 1 {
			log.Printf("on %s:", g.kernel.name)
		}
		status, err := runCommand(ctx, g, builds[g.kernel.arch], flag.Args())
		if err != nil {
			return 0, err
		}
		worst = max(worst, status)
	}
	return worst, nil
}

func testOnEach(ctx context.Context, guests []guest, builds map[string]*build) (int, error) {
	var status atomic.Int32
	var running sync.WaitGroup
	slots := make(chan struct{}, *parallel)
	for _, g := range guests {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			started := time.Now()
			t := test(ctx, g, builds[g.kernel.arch])
			word := "ok  "
			if t.failed > 0 {
				word = "FAIL"
				status.Store(1)
			}
			fmt.Printf("=== %s\n%s%s %s: %d passed, %d failed, %d skipped, %.0fs\n",
				g.kernel.name, &t.report, word, g.kernel.name, t.passed, t.failed, t.skipped, time.Since(started).Seconds())
		})
	}
	running.Wait()
	return int(status.Load()), nil
}

// test runs every suite in one boot.
func test(ctx context.Context, g guest, b *build) *tally {
	t := &tally{verbose: *verbose}
	if g.kernel.alone {
		if err := g.runAlone(ctx, b); err != nil {
			t.fail("%v", err)
		} else {
			t.passed++
		}
		return t
	}
	var steps []job.Step
	suites := b.suites
	// Tests that were asked for by name run wherever they were asked for.
	if g.kernel.focused && !*slow && *runPattern == "" {
		suites = inFocus(suites, g.kernel.name)
	}
	for _, s := range suites {
		steps = append(steps, b.step(s, g.kernel))
	}
	if err := g.run(ctx, b, steps); err != nil {
		t.fail("%v", err)
	}
	for i, s := range suites {
		if err := t.collect(g, s, steps[i]); err != nil {
			t.fail("%s: %v", s.name(), err)
			break
		}
	}
	return t
}
