// Command bench measures uprobe beside bpftrace and perf on this machine's kernel.
//
// It probes only programs that it builds or copies. Every run's counts are
// checked, and the tools take turns so that drift hurts them alike. Run it as
// root in a private mount namespace, as `make bench` does.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/attach/steps"
)

// bench is one run of the whole suite.
type bench struct {
	uprobe, dir string
	rounds      int
	systemWide  bool
}

func main() {
	b := &bench{}
	flag.StringVar(&b.uprobe, "uprobe", "bin/uprobe", "the binary to measure")
	flag.IntVar(&b.rounds, "rounds", 5, "runs of each tool on each work")
	flag.BoolVar(&b.systemWide, "system-wide", false, "also measure `why` with the scheduler's tracepoints, which fire for every process")
	only := flag.String("run", "", "measure only the works whose names match")
	flag.Parse()
	if err := b.run(*only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(only string) (err error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	if b.uprobe, err = filepath.Abs(b.uprobe); err != nil {
		return err
	}
	if _, _, err := steps.FindOrMount(nil); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "uprobe-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if err := b.printVersions(); err != nil {
		return err
	}
	return errors.Join(
		b.measureChosen(pattern, b.buildWorkloads, slices.Concat(b.works(), b.stackWorks())),
		b.measureChosen(pattern, b.buildServer, b.whyWorks()))
}

// measureChosen builds the works' programs only if they are needed, as that is slow in an emulator.
func (b *bench) measureChosen(pattern *regexp.Regexp, build func() error, works []work) error {
	works = slices.DeleteFunc(works, func(w work) bool { return !pattern.MatchString(w.name) })
	if len(works) == 0 {
		return nil
	}
	if err := build(); err != nil {
		return err
	}
	var failures []error
	for _, w := range works {
		failures = append(failures, b.measure(w))
	}
	return errors.Join(failures...)
}

func (b *bench) printVersions() error {
	var versions []string
	commands := [][]string{{"uname", "-srm"}, {"bpftrace", "--version"}, {"perf", "--version"}, {b.uprobe, "version"}}
	for _, command := range commands {
		out, err := exec.Command(command[0], command[1:]...).Output()
		if err != nil {
			return fmt.Errorf("%s: %w; Debian's packages are bpftrace and linux-perf", command[0], err)
		}
		line, _, _ := strings.Cut(string(out), "\n")
		versions = append(versions, line)
	}
	fmt.Printf("%s; %d CPUs\nMedians, with the least and greatest.\n", strings.Join(versions, "; "), runtime.NumCPU())
	return nil
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }
