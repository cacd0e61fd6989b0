package target

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/text/textfile"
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
	for end := min(len(target), maxPathSize); ; {
		if end = strings.LastIndexByte(target[:end], ':'); end <= 0 {
			return nil, "", err
		}
		file, err = r.finder.open(target[:end])
		if trimmed := strings.TrimSpace(target[:end]); errors.Is(err, elfsym.ErrNotFound) && trimmed != target[:end] {
			file, err = r.finder.open(trimmed)
		}
		if !errors.Is(err, elfsym.ErrNotFound) {
			return file, target[end+1:], err
		}
	}
}

// targetsFile reads one BINARY:SITE a line. The path "-" is standard input.
func (r *resolver) targetsFile(path string) error {
	input := os.Stdin
	if path != "-" {
		var err error
		if input, err = os.Open(path); err != nil {
			return fmt.Errorf("cannot read the targets: %w", err)
		}
		defer input.Close()
	}
	return r.targetLines(path, input)
}

func (r *resolver) targetLines(path string, input io.Reader) error {
	text, err := textfile.NewReader(input)
	if err != nil {
		return fmt.Errorf("cannot read the targets in %s: %w", path, err)
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxTargetSize)
	number, size, targets := 0, 0, 0
	for lines.Scan() {
		number++
		if size += len(lines.Bytes()) + 1; size > maxListSize {
			return fmt.Errorf("%s holds more than %d MiB, which is too much for a list of targets", path, maxListSize>>20)
		}
		line := trimLine(withoutColours(lines.Text()))
		if line == "" || line[0] == '#' {
			continue
		}
		targets++
		if err := r.targetLine(line); err != nil {
			return fmt.Errorf("%s, line %d: %w", path, number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%s, line %d: it is longer than %d KiB; write one BINARY:SITE a line", path, number+1, maxTargetSize>>10)
	case err != nil:
		return fmt.Errorf("cannot read the targets in %s: %w", path, err)
	case targets == 0:
		return fmt.Errorf("%s lists no targets; write one BINARY:SITE a line", path)
	}
	return nil
}

func (r *resolver) targetLine(line string) error {
	// A target pasted from a command line keeps its quotes.
	if quote := line[:1]; quote == `"` || quote == "'" {
		if inside, after, closed := strings.Cut(line[1:], quote); closed && withoutComment(after) == "" {
			line = inside
		}
	}
	file, site, err := r.split(line)
	if err != nil {
		return err
	}
	site = withoutComment(site)
	if len(site) > 2 && (site[0] == '"' || site[0] == '\'') && site[len(site)-1] == site[0] {
		site = site[1 : len(site)-1]
	}
	return r.site(file, site)
}

// withoutComment needs a blank before the #, which Rust's {closure#0} never has.
func withoutComment(text string) string {
	for _, start := range []string{" #", "\t#"} {
		text, _, _ = strings.Cut(text, start)
	}
	return trimLine(text)
}

// withoutColours drops the escapes that grep --color leaves in a saved list.
func withoutColours(line string) string {
	pieces := strings.Split(line, "\x1b[")
	for i, piece := range pieces[1:] {
		if rest := strings.TrimLeft(piece, "0123456789;"); rest != "" && (rest[0] == 'm' || rest[0] == 'K') {
			pieces[i+1] = rest[1:]
		} else {
			pieces[i+1] = "\x1b[" + piece
		}
	}
	return strings.Join(pieces, "")
}

// trimLine also drops invisible marks, such as the BOM of a file that was appended to another.
func trimLine(line string) string {
	return strings.TrimFunc(line, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '\x1a' })
}
