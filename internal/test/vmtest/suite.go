package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
	"github.com/uprobe/uprobe/internal/test/testkit/verdict"
	"github.com/uprobe/uprobe/internal/test/vmtest/job"
)

// A suite is one package's live and guest tests. The exported fields are go list's.
type suite struct {
	ImportPath, Dir           string
	Module                    struct{ Path string }
	TestGoFiles, XTestGoFiles []string

	tests    []string
	sources  map[string]testSource // by the test's name
	subtests string                // what follows the first slash of -run
}

// A testSource is where and how a test is written.
type testSource struct {
	file, body string
}

// pattern selects the suite's tests, as -test.run takes it.
func (s suite) pattern() string {
	return strings.TrimSuffix("^("+strings.Join(s.tests, "|")+")$/"+s.subtests, "/")
}

func (s suite) name() string     { return strings.TrimPrefix(s.ImportPath, s.Module.Path+"/") }
func (s suite) fileName() string { return strings.ReplaceAll(s.name(), "/", "-") }

var guestTest = regexp.MustCompile(`(?m)^func (Test(?:Live|Guest)\w*)\(`)

// findSuites returns the packages with live or guest tests that match run, a pattern as go test takes.
func findSuites(ctx context.Context, b *build, packages []string, run string) ([]suite, error) {
	top, subtests, _ := strings.Cut(run, "/")
	wanted, err := regexp.Compile(top)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	list := b.goTool(ctx, b.arch,
		append([]string{"list", "-json=ImportPath,Dir,Module,TestGoFiles,XTestGoFiles"}, packages...)...)
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	var suites []suite
	for listed := json.NewDecoder(bytes.NewReader(out)); listed.More(); {
		s := suite{sources: map[string]testSource{}, subtests: subtests}
		if err := listed.Decode(&s); err != nil {
			return nil, err
		}
		for _, file := range slices.Concat(s.TestGoFiles, s.XTestGoFiles) {
			source, err := os.ReadFile(filepath.Join(s.Dir, file))
			if err != nil {
				return nil, err
			}
			for _, match := range guestTest.FindAllSubmatchIndex(source, -1) {
				name := string(source[match[2]:match[3]])
				body, _, _ := bytes.Cut(source[match[1]:], []byte("\n}\n"))
				if wanted.MatchString(name) {
					s.tests = append(s.tests, name)
					s.sources[name] = testSource{file: file, body: string(body)}
				}
			}
		}
		if s.tests != nil {
			suites = append(suites, s)
		}
	}
	return suites, nil
}

// A tally is what one kernel's tests came to.
type tally struct {
	verbose                 bool
	passed, skipped, failed int
	report                  strings.Builder
}

func (t *tally) fail(format string, args ...any) {
	t.failed++
	fmt.Fprintf(&t.report, "FAIL %s\n", strings.TrimSpace(fmt.Sprintf(format, args...)))
}

// collect adds what a guest did with a suite.
func (t *tally) collect(g guest, s suite, step job.Step) error {
	log, err := os.Open(filepath.Join(g.out, step.StdoutFile()))
	if err != nil {
		_, err = g.result(step)
		return err
	}
	defer log.Close()
	convert := exec.Command("go", "tool", "test2json", "-t", "-p", s.name())
	convert.Stdin = log
	events, err := convert.Output()
	if err != nil {
		return fmt.Errorf("test2json: %w", err)
	}
	var results []verdict.Result
	if err := verdict.Read(bytes.NewReader(events), func(r verdict.Result) { results = append(results, r) }); err != nil {
		return err
	}
	ended, err := g.result(step)
	t.judge(s, results, ended)
	return err
}

// judge is stricter than go test: each test must run, skip only as expected, and clean up.
func (t *tally) judge(s suite, results []verdict.Result, ended job.Result) {
	failedBefore := t.failed
	for _, r := range results {
		reason, expected := strings.CutPrefix(r.Reason(), testenv.ExpectedSkip)
		switch {
		case r.Outcome == verdict.Fail:
			if r.Test != "" || r.Output != "FAIL\n" {
				t.fail("%s %s\n%s", s.name(), r.Test, r.Output)
			}
		case r.Test == "":
		case r.Outcome == verdict.Pass:
			t.passed++
			if t.verbose {
				t.report.WriteString(r.Output)
			}
		case expected:
			t.skipped++
			fmt.Fprintf(&t.report, "skip %s %s: %s\n", s.name(), r.Test, reason)
		default:
			t.fail("%s %s: unexpected skip: %s", s.name(), r.Test, reason)
		}
	}
	unseen := slices.DeleteFunc(slices.Clone(s.tests), func(test string) bool {
		return slices.ContainsFunc(results, func(r verdict.Result) bool { return r.Test == test })
	})
	if len(unseen) > 0 {
		t.fail("%s never ran %s", s.name(), strings.Join(unseen, ", "))
	}
	if ended.Status != 0 && t.failed == failedBefore {
		t.fail("%s exited with status %d", s.name(), ended.Status)
	}
	for _, leftover := range ended.Leftovers {
		t.fail("%s did not clean up: %s", s.name(), leftover)
	}
}
