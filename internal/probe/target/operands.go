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
	file, err := r.finder.open(operands[0])
	if errors.Is(err, elfsym.ErrNotFound) && strings.Contains(operands[0], ":") {
		for _, operand := range operands {
			file, site, err := r.split(operand)
			if err == nil {
				err = r.site(file, site)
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
		if err := r.site(file, site); err != nil {
			return err
		}
	}
	return nil
}

// split cuts BINARY:SITE after the longest prefix that names a file.
func (r *resolver) split(target string) (file *File, site string, err error) {
	err = syntaxf("%s is not BINARY:SITE, as in libc:malloc", target)
	end := min(len(target), maxPathSize)
	for {
		end = strings.LastIndexByte(target[:end], ':')
		if end <= 0 {
			return nil, "", err
		}
		file, err = r.finder.open(target[:end])
		trimmed := strings.TrimSpace(target[:end])
		if errors.Is(err, elfsym.ErrNotFound) && trimmed != target[:end] {
			file, err = r.finder.open(trimmed)
		}
		if !errors.Is(err, elfsym.ErrNotFound) {
			return file, target[end+1:], err
		}
	}
}
