package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// whileTracing calls do once uprobe is ready, and stops it afterwards.
func (b *bench) whileTracing(args []string, do func(pid int, stdout io.Reader) error) error {
	cmd := exec.Command(b.uprobe, args...)
	cmd.Dir = b.dir
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr, cmd.Start()); err != nil {
		return err
	}
	err := errors.New("uprobe never began tracing")
	for notices := bufio.NewScanner(stderr); notices.Scan(); {
		if strings.HasPrefix(notices.Text(), "Tracing") {
			err = do(cmd.Process.Pid, stdout)
			break
		}
	}
	return errors.Join(err, cmd.Process.Signal(os.Interrupt), stdin.Close(), cmd.Wait())
}

// bystanders time a process that calls a function of a file while another process is traced there.
func (b *bench) bystanders() []tool {
	quiet := func([]byte) (float64, error) { return 0, nil }
	during := func(route string, calls int) func() (sample, error) {
		return func() (s sample, err error) {
			// A process already running the file makes the automatic choice, as it would on a busy host.
			other := exec.Command(b.path("push"), "0", "1", b.path("fifo"))
			if err := errors.Join(syscall.Mkfifo(b.path("fifo"), 0o600), other.Start()); err != nil {
				return nil, err
			}
			defer func() { err = errors.Join(err, os.Remove(b.path("fifo"))) }()
			defer other.Wait()         //nolint:errcheck // it is killed
			defer other.Process.Kill() //nolint:errcheck // it is blocked on the FIFO
			err = b.whileTracing([]string{"count", "./push", "work", "--route", route, "--", "cat"}, func(int, io.Reader) (err error) {
				s, err = b.timed(quiet, workload("push", calls, 1)...)()
				return err
			})
			return s, err
		}
	}
	return []tool{
		{"uprobe", during("auto", 200*million)},
		{"untraced", b.timed(quiet, workload("push", 200*million, 1)...)},
		{"--route instance", during("instance", million/10)},
	}
}

// idle measures a trace without events, and then the longest that single events take to show.
func (b *bench) idle() (sample, error) {
	s := sample{}
	return s, b.whileTracing(traceArgs("push"), func(pid int, stdout io.Reader) error {
		const watched, events = 3 * time.Second, 7
		before := cpuTime(pid)
		time.Sleep(watched)
		s[unitIdleCPU] = 100 * float64(cpuTime(pid)-before) / float64(watched)
		printed := bufio.NewReader(stdout)
		for i := range events {
			time.Sleep(time.Duration(i) * 7 * time.Millisecond) // out of step with the reader's clock
			start := time.Now()
			if err := exec.Command(b.path("push"), "1", "1", os.DevNull).Run(); err != nil {
				return err
			}
			if line, err := printed.ReadString('\n'); !strings.Contains(line, marker) {
				return errors.Join(fmt.Errorf("uprobe printed %q", line), err)
			}
			s[unitDelay] = max(s[unitDelay], time.Since(start).Seconds()*1e3)
		}
		return nil
	})
}

// killed times the watchdog. A run's instance is the last thing to go.
func (b *bench) killed() (sample, error) {
	s := sample{}
	err := b.whileTracing(traceArgs("push"), func(pid int, _ io.Reader) error {
		instance, err := instanceOf(pid)
		if err != nil {
			return err
		}
		start := time.Now()
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			return err
		}
		for ; time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
			if _, err := os.Stat(instance); errors.Is(err, fs.ErrNotExist) {
				s[unitWall] = time.Since(start).Seconds()
				return nil
			}
		}
		return fmt.Errorf("%s is still there", instance)
	})
	if len(s) > 0 {
		return s, nil // whileTracing reports the kill
	}
	return nil, err
}

// instanceOf finds the folder that a run holds open.
func instanceOf(pid int) (string, error) {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		if path, _ := os.Readlink(descriptor); owner.IsRun(filepath.Base(path)) {
			return path, nil
		}
	}
	return "", fmt.Errorf("process %d holds no instance", pid)
}

func cpuTime(pid int) (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, path := range threads {
		var nanoseconds float64
		scanFile(path, &nanoseconds)
		total += time.Duration(nanoseconds)
	}
	return total
}

// cheapSites give the share of each file's functions that `count` would probe on an emulated instruction.
func (b *bench) cheapSites(files ...string) (tools []tool) {
	for _, file := range files {
		tools = append(tools, tool{file, func() (sample, error) {
			set, err := target.Resolve([]string{b.path(file), "*"}, target.Options{})
			if err != nil {
				return nil, err
			}
			defer set.Close()
			placer, cheap := place.NewPlacer(place.Options{Cheap: true}), 0
			for i := range set.Sites {
				if probes, err := placer.Site(&set.Sites[i]); err == nil && probes[0].Emulated {
					cheap++
				}
			}
			return sample{unitCheap: 100 * float64(cheap) / float64(len(set.Sites))}, nil
		}})
	}
	return tools
}
