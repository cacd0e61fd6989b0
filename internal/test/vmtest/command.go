package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/uprobe/uprobe/internal/test/vmtest/job"
)

// runCommand runs one command in the current folder of a guest, shows its output as it comes, and returns its status.
func runCommand(ctx context.Context, g guest, b *build, args []string) (int, error) {
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	step := job.Step{Name: "command", Dir: dir, Args: args}
	streams := map[*os.File]*os.File{}
	for name, to := range map[string]*os.File{step.StdoutFile(): os.Stdout, step.StderrFile(): os.Stderr} {
		from, err := os.Create(filepath.Join(g.out, name))
		if err != nil {
			return 0, err
		}
		defer from.Close()
		streams[from] = to
	}
	stopped := make(chan error, 1)
	go func() { stopped <- g.run(ctx, b, []job.Step{step}) }()
	for running := true; running; {
		select {
		case err = <-stopped:
			running = false
		case <-time.After(100 * time.Millisecond):
		}
		for from, to := range streams {
			if _, err := io.Copy(to, from); err != nil {
				return 0, err
			}
		}
	}
	result, unfinished := g.result(step)
	return result.Status, errors.Join(err, unfinished)
}
