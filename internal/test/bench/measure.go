package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/uprobe/uprobe/internal/text/table"
)

// sample is the figures of one run, by unit.
type sample map[string]float64

// The units, in the order of their columns.
const (
	unitWall    = "s"
	unitPerCall = "µs a call"
	unitCallCPU = "µs CPU a call"
	unitOwnCPU  = "s own CPU"
	unitMemory  = "MB"
	unitFile    = "MB on disk"
	unitLost    = "% lost"
	unitIdleCPU = "% of a CPU"
	unitDelay   = "ms to show"
	unitCheap   = "% cheap"
)

// toolBudget ends a tool's rounds on one work early, as some take a minute a run.
const toolBudget = 45 * time.Second

// work is one row of the results.
type work struct {
	name string
	// units are shown, and the first is compared.
	units []string
	// tools starts with uprobe.
	tools []tool
	// once marks work whose result does not vary.
	once bool
}

type tool struct {
	name string
	run  func() (sample, error)
}

func (b *bench) measure(w work) error {
	fmt.Printf("\n%s\n", w.name)
	samples, spent := make([][]sample, len(w.tools)), make([]time.Duration, len(w.tools))
	for round := 0; round < b.rounds && (round == 0 || !w.once); round++ {
		for i, t := range w.tools {
			if spent[i] > toolBudget {
				continue
			}
			start := time.Now()
			s, err := t.run()
			spent[i] += time.Since(start)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", w.name, t.name, err)
			}
			samples[i] = append(samples[i], s)
		}
	}
	columns := []table.Column{table.Left("TOOL"), table.Right("RUNS")}
	for _, unit := range w.units {
		columns = append(columns, table.Right(unit))
	}
	var rows [][]string
	for i, t := range w.tools {
		row := []string{t.name, strconv.Itoa(len(samples[i]))}
		for _, unit := range w.units {
			least, median, greatest := spread(samples[i], unit)
			row = append(row, fmt.Sprintf("%s (%s-%s)", figure(median), figure(least), figure(greatest)))
		}
		_, ours, _ := spread(samples[0], w.units[0])
		if _, theirs, _ := spread(samples[i], w.units[0]); i > 0 && !w.once {
			row = append(row, figure(ours/theirs))
		}
		rows = append(rows, row)
	}
	if len(w.tools) > 1 && !w.once {
		columns = append(columns, table.Right("FIRST / THIS"))
	}
	return table.Write(os.Stdout, columns, rows)
}

func spread(samples []sample, unit string) (least, median, greatest float64) {
	var values []float64
	for _, s := range samples {
		values = append(values, s[unit])
	}
	slices.Sort(values)
	return values[0], (values[len(values)/2] + values[(len(values)-1)/2]) / 2, values[len(values)-1]
}

func figure(value float64) string { return strconv.FormatFloat(value, 'g', 3, 64) }

// check looks at what a tool printed, and returns the share of events that it lacks.
type check func(stdout []byte) (lost float64, err error)

// timed runs a command with its output in a file. If a workload reports on itself, that counts too.
func (b *bench) timed(verify check, argv ...string) func() (sample, error) {
	return func() (sample, error) {
		_ = os.Remove(b.path("report")) // the last run's, if any
		out, err := os.Create(b.path("stdout"))
		if err != nil {
			return nil, err
		}
		defer out.Close()
		// A child's peak memory starts at that of its parent, so time(1) stands between.
		cmd := exec.Command("time", append([]string{"-f", "%M", "-o", b.path("memory")}, argv...)...)
		var stderr bytes.Buffer
		cmd.Dir, cmd.Stdout, cmd.Stderr = b.dir, out, &stderr
		start := time.Now()
		if err := cmd.Run(); err != nil {
			return nil, fmt.Errorf("%w: %.500s", err, &stderr)
		}
		s := sample{unitWall: time.Since(start).Seconds()}
		var perCall, workloadCPU, callCPU, kilobytes float64
		scanFile(b.path("report"), &perCall, &workloadCPU, &callCPU)
		scanFile(b.path("memory"), &kilobytes)
		s[unitPerCall], s[unitCallCPU], s[unitMemory] = perCall/1e3, callCPU/1e3, kilobytes/1024
		s[unitOwnCPU] = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds() - workloadCPU/1e9
		stdout, err := os.ReadFile(out.Name())
		if err != nil {
			return nil, err
		}
		lost, err := verify(stdout)
		s[unitLost] = 100 * lost
		if err != nil {
			return nil, fmt.Errorf("%w in:\n%.500s%.500s", err, stdout, &stderr)
		}
		syscall.Sync() // so that this run's writing does not slow the next
		return s, nil
	}
}

// scanFile leaves the numbers alone if the file is missing, as it is for workloads that do not report.
func scanFile(path string, numbers ...*float64) {
	content, _ := os.ReadFile(path)
	for i, field := range bytes.Fields(content) {
		if i < len(numbers) {
			*numbers[i], _ = strconv.ParseFloat(string(field), 64)
		}
	}
}

// lines expects a line with the marker for each of want events.
// It allows for losses, and for a few repeats, which show as a negative loss.
func lines(marker string, want, repeats int) check {
	return func(stdout []byte) (float64, error) {
		got := bytes.Count(stdout, []byte(marker))
		if got == 0 || got > want+repeats {
			return 0, fmt.Errorf("%d lines with %q instead of %d", got, marker, want)
		}
		return 1 - float64(got)/float64(want), nil
	}
}

// exactly is lines without losses.
func exactly(marker string, want int) check {
	return func(stdout []byte) (float64, error) {
		if got := bytes.Count(stdout, []byte(marker)); got != want {
			return 0, fmt.Errorf("%q %d times instead of %d", marker, got, want)
		}
		return 0, nil
	}
}
