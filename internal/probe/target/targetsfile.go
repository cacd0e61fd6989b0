package target

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/text/textfile"
)

// openTargets opens a list of targets. The path "-" is standard input.
func openTargets(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the targets: %w", err)
	}
	return file, nil
}

// targetsFile reads one BINARY:SITE a line.
func (r *resolver) targetsFile(path string) error {
	input, err := openTargets(path)
	if err != nil {
		return err
	}
	defer input.Close()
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
		size += len(lines.Bytes()) + 1
		if size > maxListSize {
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
		return diag.Failf("%s, line %d: it is longer than %d KiB", path, number+1, maxTargetSize>>10).
			Hintf("write one BINARY:SITE a line")
	case err != nil:
		return fmt.Errorf("cannot read the targets in %s: %w", path, err)
	case targets == 0:
		return diag.Failf("%s lists no targets", path).Hintf("write one BINARY:SITE a line")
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
	files, site, err := r.splitAll(line)
	if err != nil {
		return err
	}
	site = withoutComment(site)
	if len(site) > 2 && (site[0] == '"' || site[0] == '\'') && site[len(site)-1] == site[0] {
		site = site[1 : len(site)-1]
	}
	return r.siteInAny(files, site)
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
	return strings.TrimFunc(line, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '\x1a'
	})
}
