// Package target turns what the user typed, BINARY and SITE, into places in files.
package target

import (
	"errors"
	"fmt"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// Options say whose files are meant, and where else targets and names come from.
type Options struct {
	// Scope decides which file BINARY is. For a process it is the one that it has mapped, or failing that
	// one that a descendant has. For a command, a library is the one that the program would load.
	// For a cgroup or a name, it is those that its processes have mapped.
	Scope model.Scope
	// Host is the machine whose names and processes are meant. Nil stands for [host.Cautious].
	Host        host.Facts
	DebugDirs   []string
	TargetsFile string
	// Within is a SITE or BINARY:SITE whose calls enclose the hits that are wanted, or "".
	Within string
	// NoInlines leaves out the inlined copies of a named function.
	NoInlines bool
	// Fallbacks includes the sites marked Fallback. Set it only if the hits go through a model.Decoder.
	Fallbacks bool
}

// Kind says how a site relates to its function.
type Kind uint8

// The kinds of site.
const (
	Entry   Kind = iota // the start of a function
	Inlined             // the start of an inlined copy
	Line                // the code of a source line
	Inside              // an offset, address or name+N that is not known to start a function
	USDT                // a statically defined probe
)

func (k Kind) String() string { return [...]string{"entry", "inlined", "line", "inside", "usdt"}[k] }

// Site is one place to probe.
type Site struct {
	File *File
	Kind Kind
	// Name is what results call it. For an IFUNC's implementation, it is the IFUNC's name.
	Name string
	// Func holds Address. Its Size is 0 and its Name "" where they are unknown.
	Func    elfsym.Symbol
	Address elfsym.Address
	Offset  elfsym.Offset
	// Return marks SITE%return.
	Return bool
	// Optional marks a glob's match or an inlined copy, which may be skipped if it cannot be probed.
	Optional bool
	// Literal marks an offset, address or name+N, which must never be moved.
	Literal bool
	// IFunc marks one of an IFUNC's implementations.
	IFunc bool
	// Fallback marks an implementation that its siblings pass some calls to.
	Fallback bool
	// Approximate says that the hits are not known to equal calls: the site may not be reached exactly once a call,
	// other functions share its code, or its function has calls that no site sees.
	Approximate bool
	// HeadsLoop marks an inlined copy whose own loop starts at the first instruction of Func, with nothing before it
	// to probe.
	HeadsLoop bool
	// Guard is set where an inlined copy is entered by a branch, and holds when that goes into the copy.
	Guard  *flow.Guard
	USDT   *elfsym.USDT
	Inline *debuginfo.Inline
	// Span is nil unless the site starts one, or with EndsSpan ends it.
	Span     *Span
	EndsSpan bool
	// Within marks a site of [Options.Within], and Hidden one that is not also traced for its own sake.
	Within, Hidden bool
	// Callee marks a site that [Set.AddCallees] found.
	Callee bool
}

// Set is the sites of one command, and the files that they keep open.
type Set struct {
	Sites []Site
	// Notes tell the user what the names came to, and what they do not cover.
	Notes diag.List
	files []*File
	// linker is nil until it is asked for.
	linker *Linker
}

// Close closes the files of all the sites.
func (s *Set) Close() error {
	var err error
	for _, file := range s.files {
		err = errors.Join(err, file.Close())
	}
	s.files = nil
	return err
}

// SyntaxError is a mistake in how a target is written, rather than a name that does not exist.
type SyntaxError struct{ Message string }

func (e *SyntaxError) Error() string { return e.Message }

func syntaxf(format string, args ...any) error { return &SyntaxError{fmt.Sprintf(format, args...)} }

// Resolve finds the sites of `BINARY SITE...` or `BINARY:SITE...`, and those of Options.TargetsFile.
func Resolve(operands []string, opts Options) (*Set, error) {
	if len(operands) == 0 && opts.TargetsFile == "" {
		return nil, syntaxf("name a file and a function, as in `/bin/bash main`")
	}
	r, err := newResolver(opts)
	if err != nil {
		return nil, err
	}
	err = r.operands(operands)
	if err == nil && opts.TargetsFile != "" {
		err = r.targetsFile(opts.TargetsFile)
	}
	if err == nil {
		err = r.within()
	}
	if err != nil {
		r.finder.close()
		return nil, err
	}
	return r.set(), nil
}

// Open opens the file that BINARY names. The caller closes it.
func Open(binary string, opts Options) (*File, error) {
	finder, err := newFinder(opts)
	if err != nil {
		return nil, err
	}
	file, err := finder.open(binary)
	if err != nil {
		finder.close()
	}
	return file, err
}
