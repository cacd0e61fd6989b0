package cmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// untilInterrupted returns a context that ends on the signals that ask a run to stop.
// SIGPIPE is caught too, so that a closed pipe fails the write and clean-up still runs.
func untilInterrupted(c *cobra.Command) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	terminal := io.Discard
	if term.IsTerminal(int(os.Stderr.Fd())) {
		terminal = os.Stderr
	}
	ctx, cancel := context.WithCancel(c.Context())
	go func() {
		defer cancel()
		awaitSignal(ctx, signals, terminal)
	}()
	return ctx, func() {
		signal.Stop(signals)
		cancel()
	}
}

// awaitSignal leaves the cursor where the next line overwrites the ^C that the terminal echoed.
func awaitSignal(ctx context.Context, signals <-chan os.Signal, terminal io.Writer) {
	select {
	case received := <-signals:
		if received == os.Interrupt {
			fmt.Fprint(terminal, "\r")
		}
	case <-ctx.Done():
	}
}
