package target

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/text/textfile"
)

// Binary is what was asked of one BINARY. It can be resolved again once the name leads to another file.
type Binary struct {
	// Name is BINARY as it was typed.
	Name string
	// sites are operands, and lines whole lines of a targets file.
	sites, lines []string
}

// Binaries groups what [Resolve] takes by BINARY, and fails where that would.
func Binaries(operands []string, opts Options) ([]Binary, error) {
	finder, err := newFinder(opts)
	if err != nil {
		return nil, err
	}
	defer func() { _ = (&Set{files: finder.files}).Close() }() // only read
	r := &resolver{Options: opts, finder: finder, placed: map[siteKey]int{}}
	if err := r.operands(operands); err != nil {
		return nil, err
	}
	lines, err := r.checkedLines()
	if err != nil {
		return nil, err
	}
	var all []Binary
	if len(operands) > 0 && finder.named[operands[0]] != nil {
		all, operands = []Binary{{Name: operands[0], sites: operands[1:]}}, nil
	}
	for i, target := range slices.Concat(operands, lines) {
		unquoted := target
		if i >= len(operands) {
			unquoted = strings.TrimLeft(target, `"'`)
		}
		_, site, err := r.split(unquoted)
		if err != nil {
			return nil, err
		}
		name := unquoted[:len(unquoted)-len(site)-1]
		if finder.named[name] == nil {
			name = strings.TrimSpace(name)
		}
		at := slices.IndexFunc(all, func(b Binary) bool { return b.Name == name })
		if at < 0 {
			at, all = len(all), append(all, Binary{Name: name})
		}
		if i < len(operands) {
			all[at].sites = append(all[at].sites, site)
		} else {
			all[at].lines = append(all[at].lines, target)
		}
	}
	return all, nil
}

// checkedLines resolves the targets file, and returns its targets. It reads once, as the file may be a pipe.
func (r *resolver) checkedLines() (targets []string, err error) {
	input := os.Stdin
	switch r.TargetsFile {
	case "":
		return nil, nil
	case "-":
	default:
		if input, err = os.Open(r.TargetsFile); err != nil {
			return nil, fmt.Errorf("cannot read the targets: %w", err)
		}
		defer input.Close()
	}
	var saved bytes.Buffer
	if err := r.targetLines(r.TargetsFile, io.TeeReader(input, &saved)); err != nil {
		return nil, err
	}
	text, err := textfile.NewReader(&saved)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(text)
	for line := range strings.Lines(string(content)) {
		if line = trimLine(withoutColours(line)); line != "" && line[0] != '#' {
			targets = append(targets, line)
		}
	}
	return targets, err
}

// Path returns where the name leads now on the machine.
func (b Binary) Path(machine host.Facts) (string, error) {
	return (&finder{host: machine}).find(b.Name)
}

// Resolve finds the sites in the file that the name now leads to, and says why for each that it lacks.
// It fails if there is none.
func (b Binary) Resolve(opts Options) (set *Set, missing []error, err error) {
	finder, err := newFinder(opts)
	if err != nil {
		return nil, nil, err
	}
	file, err := finder.open(b.Name)
	if err != nil {
		return nil, nil, err
	}
	r := &resolver{Options: opts, finder: finder, placed: map[siteKey]int{}}
	for _, site := range b.sites {
		missing = append(missing, r.site(file, site))
	}
	for _, line := range b.lines {
		missing = append(missing, r.targetLine(line))
	}
	missing = slices.DeleteFunc(missing, func(err error) bool { return err == nil })
	set = &Set{Sites: r.sites, Notes: r.notes.diagnostics(), files: finder.files}
	if len(set.Sites) == 0 {
		_ = set.Close() // only read
		return nil, missing, errors.Join(missing...)
	}
	return set, missing, nil
}
