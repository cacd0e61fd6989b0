package cmd

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/text"
)

const (
	exitFailure = 1
	exitUsage   = 2
	// exitOwnFailure stands apart from the statuses a traced command is likely to use.
	exitOwnFailure = 125
)

// usageError is a mistake on the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// usageArgs makes a failed check of the operands a usage error.
func usageArgs(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if err := check(c, args); err != nil {
			return usageError{err}
		}
		return nil
	}
}

// statusError ends the program with a given status, and prints its cause if it has one.
type statusError struct {
	status int
	cause  error
}

func (e statusError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.cause.Error()
}

func (e statusError) Unwrap() error { return e.cause }

// isClosedPipe reports whether the reader has had enough, as in `| head`.
func isClosedPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }

func reportExit(ran *cobra.Command, err error) int {
	var withStatus statusError
	hasStatus := errors.As(err, &withStatus)
	switch {
	case err == nil:
		return 0
	case hasStatus && withStatus.cause == nil:
		return withStatus.status
	case isClosedPipe(err):
		return 0
	}
	for i, line := range strings.Split(err.Error(), "\n") {
		if i == 0 {
			line = "uprobe: " + line
		}
		fmt.Fprintln(ran.ErrOrStderr(), fitted(ran.ErrOrStderr(), text.Escape(line)))
	}
	switch {
	case errors.As(err, new(usageError)):
		fmt.Fprintf(ran.ErrOrStderr(), "See '%s --help'.\n", ran.CommandPath())
		return exitUsage
	case hasStatus:
		return withStatus.status
	}
	return exitFailure
}
