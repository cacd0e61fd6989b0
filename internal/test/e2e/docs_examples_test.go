package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A docExample is a command in the manual, with the output that is shown under it, if any.
type docExample struct {
	command string
	shown   []string
}

var (
	uprobeCommand = regexp.MustCompile(`^(ssh host )?(sudo )?uprobe `)
	commandInCell = regexp.MustCompile("\\| `(uprobe [a-z]+[^`]*)`")
)

// examplesOf returns a page's commands: those in code blocks or, in the page on migrating, those that start a cell.
func examplesOf(t *testing.T, page string) (examples []docExample) {
	t.Helper()
	content, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	if filepath.Base(page) != "migrating.md" {
		return examplesInBlocks(string(content))
	}
	for _, match := range commandInCell.FindAllStringSubmatch(string(content), -1) {
		examples = append(examples, docExample{command: match[1]})
	}
	return examples
}

// examplesInBlocks takes the lines under a command for its output only if the command has a prompt.
func examplesInBlocks(page string) (examples []docExample) {
	inOutput, afterGap := false, false
	for line := range strings.Lines(page) {
		if line == "\n" { // an output may have empty lines
			afterGap = true
			continue
		}
		code, isCode := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "    ")
		command, hasPrompt := strings.CutPrefix(code, "$ ")
		startsBlock := hasPrompt || afterGap && uprobeCommand.MatchString(command)
		afterGap = false
		switch {
		case isCode && inOutput && !startsBlock:
			last := &examples[len(examples)-1]
			last.shown = append(last.shown, code)
		case isCode && uprobeCommand.MatchString(command):
			examples = append(examples, docExample{command: command})
			inOutput = hasPrompt
		default:
			inOutput = false
		}
	}
	return examples
}

// varying lists what differs from run to run or from machine to machine, and what stands in for each.
var varying = []struct {
	pattern *regexp.Regexp
	standIn string
}{
	{regexp.MustCompile(`\s+`), " "}, // columns are as wide as their contents
	{regexp.MustCompile(`\w{3} \w{3} \d+ \d\d:\d\d:\d\d \w+ \d{4}`), "DATE"},
	{regexp.MustCompile(`\b\d+\.\d{6}\b`), "TIME"},
	{regexp.MustCompile(`\b\d+(\.\d+)?(ns|µs|ms|s)\b`), "DURATION"},
	{regexp.MustCompile(`-\d+ \[\d+\]`), "-TID [CPU]"},
	{regexp.MustCompile(`(\w)\[\d+\]`), "$1[TID]"},
	{regexp.MustCompile(`\b0x[0-9a-f]{4,}\b`), "ADDRESS"},
	{regexp.MustCompile(`ADDRESS \d+\b`), "ADDRESS SIZE"},
}

// steady returns lines with stand-ins for all that varies, and without the empty ones.
func steady(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		for _, v := range varying {
			line = v.pattern.ReplaceAllString(line, v.standIn)
		}
		if trimmed := strings.TrimSpace(line); trimmed != "" {
			text.WriteString(trimmed + "\n")
		}
	}
	return text.String()
}

// showsOutput reports whether the lines shown are the whole output.
// In them, "..." stands for the rest of a line or, on a line of its own, for any lines.
func showsOutput(shown []string, output string) bool {
	pattern := "^"
	for line := range strings.Lines(steady(shown)) {
		if line == "...\n" {
			pattern += `(?:.*\n)*`
		} else {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, `.*`)
		}
	}
	return regexp.MustCompile(pattern + "$").MatchString(steady(strings.Split(output, "\n")))
}

func TestExamplesAreFoundWithTheirOutput(t *testing.T) {
	got := examplesInBlocks("text\n\n    $ sudo uprobe a\n    one\n\n      two\n    $ ls\n    x\n\n    $ uprobe b\n\n    uprobe c\n")
	want := []docExample{{"sudo uprobe a", []string{"one", "  two"}}, {"uprobe b", nil}, {"uprobe c", nil}}
	same := func(a, b docExample) bool { return a.command == b.command && slices.Equal(a.shown, b.shown) }
	if !slices.EqualFunc(got, want, same) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyWhatVariesIsAWildcard(t *testing.T) {
	const call = "4987.833816 app[32723] f(n=1, p=0x7ffc10) = 3  5.53ms"
	for _, c := range []struct {
		name, shown, output string
		want                bool
	}{
		{"another run", call, "1.000001 app[7] f(n=1, p=0x55aa00) = 3 12µs\n", true},
		{"another value", call, "1.000001 app[7] f(n=2, p=0x55aa00) = 3 12µs\n", false},
		{"a column less", call, "app[7] f(n=1, p=0x55aa00) = 3 12µs\n", false},
		{"a line more", "a", "a\nb\n", false},
		{"no output", "a", "", false},
		{"lines left out", "...\nc", "a\nb\nc\n", true},
		{"line cut short", "a ...", "a b c\n", true},
		{"a cut hides no line", "a ...", "a b\nc\n", false},
	} {
		if got := showsOutput(strings.Split(c.shown, "\n"), c.output); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
