package target

import (
	"errors"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
)

const (
	maxTargetSize = 64 << 10
	maxListSize   = 64 << 20
	// maxPathSize is PATH_MAX: no longer prefix of a target can name a file.
	maxPathSize = 4096
)

func (r *resolver) operands(operands []string) error {
	if len(operands) == 0 {
		return nil
	}
	files, err := r.finder.openAll(operands[0])
	if errors.Is(err, elfsym.ErrNotFound) && strings.Contains(operands[0], ":") {
		for _, operand := range operands {
			files, site, err := r.splitAll(operand)
			if err == nil {
				err = r.siteInAny(files, site)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	if err != nil {
		return err
	}
	if len(operands) == 1 {
		return syntaxf("name a function after %s; `uprobe symbols %[1]s` lists them", operands[0])
	}
	for _, site := range operands[1:] {
		if err := r.siteInAny(files, site); err != nil {
			return err
		}
	}
	return nil
}

// split is [resolver.splitAll] where only one file will do.
func (r *resolver) split(target string) (file *File, site string, err error) {
	files, site, err := r.splitAll(target)
	if err != nil {
		return nil, "", err
	}
	file, err = only(strings.TrimSuffix(target, ":"+site), files)
	return file, site, err
}

// splitAll cuts BINARY:SITE after the longest prefix that names any files.
func (r *resolver) splitAll(target string) (files []*File, site string, err error) {
	err = syntaxf("%s is not BINARY:SITE, as in libc:malloc", target)
	end := min(len(target), maxPathSize)
	for {
		end = strings.LastIndexByte(target[:end], ':')
		if end <= 0 {
			return nil, "", err
		}
		files, err = r.finder.openAll(target[:end])
		trimmed := strings.TrimSpace(target[:end])
		if errors.Is(err, elfsym.ErrNotFound) && trimmed != target[:end] {
			files, err = r.finder.openAll(trimmed)
		}
		if !errors.Is(err, elfsym.ErrNotFound) {
			return files, target[end+1:], err
		}
	}
}
