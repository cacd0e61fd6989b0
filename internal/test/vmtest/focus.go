package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// focusWords mark a test of placement, returns or lifecycle, in its name or in the name of its file.
var focusWords = regexp.MustCompile(`(?i)` + strings.Join([]string{
	`nop`, `site`, `instruction`, `placement`, `semaphore`, `harm`,
	`return`, `exits`, `tail_?(call|jump)`, `unwind`, `LeavesOnce`,
	`clean`, `leaves?_?nothing`, `guard`, `overwrit`, `writer`, `life`, `workflow`,
}, "|"))

// inFocus narrows suites to what a focused kernel runs: the tests that focusWords mark, and those that name it.
func inFocus(suites []suite, kernelName string) []suite {
	var narrowed []suite
	for _, s := range suites {
		s.tests = slices.DeleteFunc(slices.Clone(s.tests), func(test string) bool {
			source := s.sources[test]
			marked := focusWords.MatchString(test) || focusWords.MatchString(source.file)
			return !marked && !strings.Contains(source.body, strconv.Quote(kernelName))
		})
		if len(s.tests) > 0 {
			narrowed = append(narrowed, s)
		}
	}
	return narrowed
}
