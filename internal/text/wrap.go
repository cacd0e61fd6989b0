package text

import "strings"

// Wrap refills a paragraph into lines of at most width bytes. A longer word gets a line to itself.
func Wrap(paragraph string, width int) string {
	var lines []string
	for word := range strings.FieldsSeq(paragraph) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n")
}
