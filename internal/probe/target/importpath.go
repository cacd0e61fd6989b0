package target

import (
	"errors"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// functions returns the sites of a glob, or of a name that no symbol has as it stands.
// A Go name may leave out the start of its import path, as source code does, if only one package fits.
func (r *resolver) functions(file *File, s siteSyntax) ([]Site, error) {
	sites, err := r.globOrName(file, s)
	if !errors.Is(err, elfsym.ErrNotFound) {
		return sites, err
	}
	starts := importPathStarts(file, s)
	switch {
	case len(starts) == 0:
		return nil, err
	case len(starts) > 1:
		for i := range starts {
			starts[i] += s.text
		}
		return nil, diag.Failf("%s is in several packages", s.text).Hintf("choose among %s", listSome(starts))
	}
	s.text = starts[0] + s.text
	return r.globOrName(file, s)
}

func (r *resolver) globOrName(file *File, s siteSyntax) ([]Site, error) {
	found, err := file.Named(s.text)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0 && s.isGlob():
		return r.glob(file, s)
	}
	return r.named(file, s, found)
}

// importPathStarts returns each text, such as net/, that makes a Go function's whole name of what was typed.
func importPathStarts(file *File, s siteSyntax) (starts []string) {
	pkg, _, isQualified := strings.Cut(s.text, ".")
	if !isQualified {
		return nil
	}
	pattern, _, _ := strings.Cut(s.text, "[") // a name needs no type arguments, and a glob would misread them
	found, _ := file.Matching("*/" + pattern)
	for _, fn := range found {
		name, _, _ := strings.Cut(fn.Name, "[")
		if at := strings.LastIndex(name, "/"+pkg+"."); at >= 0 && file.IsGo(fn.Address) {
			starts = append(starts, name[:at+1])
		}
	}
	slices.Sort(starts)
	return slices.Compact(starts)
}
