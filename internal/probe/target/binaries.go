package target

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/text/textfile"
)

// Binary is what was asked of one BINARY. It can be resolved again once the name leads to another file.
type Binary struct {
	// Name is BINARY as it was typed.
	Name string
	// sites are operands, and lines whole lines of a targets file.
	sites, lines []string
	// scopedPath is where the name last led for the processes of a scope.
	scopedPath string
}

// Binaries groups what [Resolve] takes by BINARY, and fails where that would.
func Binaries(operands []string, opts Options) ([]Binary, error) {
	r, err := newResolver(opts)
	if err != nil {
		return nil, err
	}
	defer r.finder.close()
	if err := r.operands(operands); err != nil {
		return nil, err
	}
	lines, err := r.checkedLines()
	if err != nil {
		return nil, err
	}
	var all binaries
	if len(operands) > 0 && r.finder.named[operands[0]] != nil { // BINARY SITE...
		all.named(operands[0]).sites = operands[1:]
		operands = nil
	}
	for _, operand := range operands {
		name, site, err := r.splitName(operand)
		if err != nil {
			return nil, err
		}
		binary := all.named(name)
		binary.sites = append(binary.sites, site)
	}
	for _, line := range lines {
		name, _, err := r.splitName(strings.TrimLeft(line, `"'`))
		if err != nil {
			return nil, err
		}
		binary := all.named(name)
		binary.lines = append(binary.lines, line)
	}
	return all, nil
}

type binaries []Binary

// named returns the binary of that name, which it adds if there is none yet.
func (all *binaries) named(name string) *Binary {
	i := slices.IndexFunc(*all, func(b Binary) bool { return b.Name == name })
	if i < 0 {
		i = len(*all)
		*all = append(*all, Binary{Name: name})
	}
	return &(*all)[i]
}

// splitName is [resolver.split], but returns BINARY as it was typed.
func (r *resolver) splitName(target string) (name, site string, err error) {
	_, site, err = r.split(target)
	if err != nil {
		return "", "", err
	}
	name = strings.TrimSuffix(target, ":"+site)
	if r.finder.named[name] == nil {
		name = strings.TrimSpace(name)
	}
	return name, site, nil
}

// checkedLines resolves the targets file, and returns its targets. It reads once, as the file may be a pipe.
func (r *resolver) checkedLines() (targets []string, err error) {
	if r.opts.TargetsFile == "" {
		return nil, nil
	}
	input, err := openTargets(r.opts.TargetsFile)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	var saved bytes.Buffer
	if err := r.targetLines(r.opts.TargetsFile, io.TeeReader(input, &saved)); err != nil {
		return nil, err
	}
	text, err := textfile.NewReader(&saved)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(text)
	for line := range strings.Lines(string(content)) {
		line = trimLine(withoutColours(line))
		if line != "" && line[0] != '#' {
			targets = append(targets, line)
		}
	}
	return targets, err
}

// Path returns where the name leads now. The processes of a scope are asked once, and again only if their answer
// comes to lead nowhere. So a file that replaces theirs is found before any of them runs it.
func (b *Binary) Path(opts Options) (string, error) {
	if opts.Scope.IsEverything() {
		return (&finder{host: host.OrCautious(opts.Host)}).find(b.Name)
	}
	onDisk, _ := elfsym.SplitArchivePath(b.scopedPath)
	if _, err := os.Stat(onDisk); err == nil {
		return b.scopedPath, nil
	}
	file, err := Open(b.Name, opts)
	if err != nil {
		return "", err
	}
	defer file.Close()
	b.scopedPath = file.lastingPath
	return b.scopedPath, nil
}

// open opens the file that [Binary.Path] last gave.
func (b *Binary) open(f *finder) (*File, error) {
	if b.scopedPath == "" {
		return f.open(b.Name)
	}
	file, err := f.openPath(b.scopedPath)
	if err == nil {
		f.named[b.Name] = []*File{file}
	}
	return file, err
}

// Resolve finds the sites in the file that the name now leads to, and says why for each that it lacks.
// It fails if there is none.
func (b *Binary) Resolve(opts Options) (set *Set, missing []error, err error) {
	r, err := newResolver(opts)
	if err != nil {
		return nil, nil, err
	}
	file, err := b.open(r.finder)
	if err != nil {
		return nil, nil, err
	}
	for _, site := range b.sites {
		missing = append(missing, r.site(file, site))
	}
	for _, line := range b.lines {
		missing = append(missing, r.targetLine(line))
	}
	missing = slices.DeleteFunc(missing, func(err error) bool { return err == nil })
	if len(r.sites) == 0 {
		r.finder.close()
		return nil, missing, errors.Join(missing...)
	}
	if err := r.within(); err != nil {
		r.finder.close()
		return nil, missing, err
	}
	return r.set(), missing, nil
}
