// Package verdict reads the events of go test -json into one result a test.
package verdict

import (
	"bufio"
	"encoding/json"
	"io"
	"regexp"
	"strings"
)

// An Outcome is how a test or package ended.
type Outcome string

// The outcomes, as go test spells them.
const (
	Pass Outcome = "pass"
	Fail Outcome = "fail"
	Skip Outcome = "skip"
)

// A Result is a finished test or, with an empty Test, a finished package.
type Result struct {
	Package, Test string
	Outcome       Outcome
	Seconds       float64
	Output        string
}

var logLine = regexp.MustCompile(`(?m)^\s+\S+\.go:\d+: (.*)$`)

// Reason returns the last message that a test logged, which for a skipped one says why.
func (r Result) Reason() string {
	all := logLine.FindAllStringSubmatch(r.Output, -1)
	if all == nil {
		return "no reason given"
	}
	return all[len(all)-1][1]
}

type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

// Read calls report as each test and package ends. A test that never ends has failed.
// Compiler errors, and lines that are not events, go to the next package that ends.
func Read(events io.Reader, report func(Result)) error {
	type key struct{ pkg, test string }
	running := map[key]*strings.Builder{}
	var stray strings.Builder
	lines := bufio.NewScanner(events)
	lines.Buffer(nil, 1<<24)
	for lines.Scan() {
		var e event
		if json.Unmarshal(lines.Bytes(), &e) != nil {
			e.Output = lines.Text() + "\n"
		}
		if e.Package == "" {
			stray.WriteString(e.Output)
			continue
		}
		this := key{e.Package, e.Test}
		if running[this] == nil {
			running[this] = new(strings.Builder)
		}
		running[this].WriteString(e.Output)
		outcome := Outcome(e.Action)
		if outcome != Pass && outcome != Fail && outcome != Skip {
			continue
		}
		output := running[this].String()
		delete(running, this)
		if e.Test == "" {
			for other, cutShort := range running {
				if other.pkg == e.Package {
					report(Result{Package: other.pkg, Test: other.test, Outcome: Fail, Output: cutShort.String()})
					delete(running, other)
				}
			}
			output = stray.String() + output
			stray.Reset()
		}
		report(Result{e.Package, e.Test, outcome, e.Elapsed, output})
	}
	for unfinished, output := range running {
		report(Result{Package: unfinished.pkg, Test: unfinished.test, Outcome: Fail, Output: output.String()})
	}
	return lines.Err()
}
