package diag

import (
	"errors"
	"fmt"
)

// Error is a failure together with advice on what to do about it. It prints as "cause; hint".
type Error struct {
	Cause error
	// Hint is a clause, such as "use sudo".
	Hint string
}

func (e *Error) Error() string { return e.Cause.Error() + "; " + e.Hint }

func (e *Error) Unwrap() error { return e.Cause }

// Hintf returns the cause with advice. It returns nil if the cause is nil.
func Hintf(cause error, format string, args ...any) error {
	if cause == nil {
		return nil
	}
	return &Error{Cause: cause, Hint: fmt.Sprintf(format, args...)}
}

// HintOf returns the advice that an error or one that it wraps carries, or "".
func HintOf(err error) string {
	var advised *Error
	if errors.As(err, &advised) {
		return advised.Hint
	}
	return ""
}

// WithoutHint returns the cause of an error that [Hintf] made, and any other error as it is.
func WithoutHint(err error) error {
	if advised, ok := err.(*Error); ok { //nolint:errorlint // unwrapping further would lose what the wrappers say
		return advised.Cause
	}
	return err
}

// A Failure is an error that is still to be given its advice.
type Failure struct{ cause error }

// Failf begins an error with advice. It formats as [fmt.Errorf] does.
func Failf(format string, args ...any) Failure { return Failure{fmt.Errorf(format, args...)} }

// Hintf completes the error.
func (f Failure) Hintf(format string, args ...any) error { return Hintf(f.cause, format, args...) }
