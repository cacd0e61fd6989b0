package model

import (
	"errors"
	"strings"
	"unicode"

	"github.com/uprobe/uprobe/internal/model/value"
)

const (
	// maxCommSize is how many bytes the kernel keeps of a thread's name.
	maxCommSize = 15
	// maxCommGlob is well under the 256 bytes that a string in a kernel filter can have.
	maxCommGlob = 128
)

func checkComm(glob string) error {
	switch {
	case len(glob) > maxCommGlob:
		return errors.New("--comm is too long for a thread's name, which has at most 15 bytes")
	case strings.Contains(glob, `"`) || strings.ContainsFunc(glob, unicode.IsControl):
		return errors.New("--comm cannot hold a double quote or a control character; write ? in its place")
	}
	return nil
}

// CommGlob returns Comm as it applies to the names that the kernel keeps, which are cut to 15 bytes.
func (s Scope) CommGlob() string {
	if len(s.Comm) > maxCommSize && !strings.ContainsAny(s.Comm[:maxCommSize], `*?[\`) {
		return s.Comm[:maxCommSize]
	}
	return s.Comm
}

// HasComm reports whether the scope admits a thread of that name.
func (s Scope) HasComm(name []byte) bool { return s.Comm == "" || value.Matches(s.CommGlob(), name) }
