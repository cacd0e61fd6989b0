package lasting

import (
	"regexp"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/tracefs"
)

// A kernel before 5.4 takes one probe an event and no immediate values, and so no companions.

// oneProbeEach returns the drafts as such a kernel takes them, and says what is lost.
func oneProbeEach(drafts []*Draft) (split []*Draft, notes diag.List, err error) {
	var lost []string
	for _, d := range drafts {
		for i, probe := range d.Probes {
			constants := dropImmediates(&probe.Probe)
			if name := firstTested(d.Filter, constants); name != "" {
				return nil, nil, diag.Failf("this kernel cannot test %s, which is a constant in %s", name, probe.Func).
					Hintf("use this filter with `uprobe trace`")
			}
			lost = append(lost, constants...)
			one := *d
			one.Probes, one.Named = []DraftProbe{probe}, d.Named && i == 0
			split = append(split, &one)
		}
	}
	slices.Sort(lost)
	for _, name := range slices.Compact(lost) {
		if name != funcArg { // the offset tells the function too
			notes.Add(diag.Notef("%s", constantOmitted(name)))
		}
	}
	return split, notes, nil
}

func constantOmitted(name string) string {
	return name + " is not recorded where it is a constant, as this kernel takes none."
}

// dropImmediates removes the probe's constant arguments, and returns their names.
func dropImmediates(probe *tracefs.Probe) (names []string) {
	var kept []tracefs.Arg
	for _, arg := range probe.Args {
		if strings.HasPrefix(arg.Fetch, `\`) {
			names = append(names, arg.Name)
		} else {
			kept = append(kept, arg)
		}
	}
	probe.Args = kept
	return names
}

var filterWord = regexp.MustCompile(`"[^"]*"|\w+`)

// firstTested returns the first of the names that a kernel filter tests, or "".
func firstTested(filter string, names []string) string {
	for _, word := range filterWord.FindAllString(filter, -1) {
		if slices.Contains(names, word) {
			return word
		}
	}
	return ""
}

// guessHomes takes each event of ours to have been added where it is enabled, as no companion says so.
func (s *State) guessHomes() {
	for _, e := range s.Events {
		if e.Ours && len(e.companions) == 0 && len(e.EnabledIn) == 1 {
			e.Home = e.EnabledIn[0]
		}
	}
}
