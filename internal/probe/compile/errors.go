package compile

import (
	"fmt"
)

// SyntaxError is a mistake in a Request, whatever the site.
type SyntaxError struct{ message string }

func (e *SyntaxError) Error() string { return e.message }

func syntaxf(format string, args ...any) error { return &SyntaxError{fmt.Sprintf(format, args...)} }

// NameError says that a site has no such variable or member, or none of a type that fits. Another site may.
type NameError struct{ message string }

func (e *NameError) Error() string { return e.message }

func namef(format string, args ...any) error { return &NameError{fmt.Sprintf(format, args...)} }
