package run

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/model/value"
)

// TestsDurations reports whether calls are chosen by how long they take, which the kernel cannot do.
func (s Spec) TestsDurations() bool { return s.Min > 0 || s.Values.FiltersDurations() }

// follow returns which calls are followed, for the output's sake or the filter's.
func (s Spec) follow() Follow {
	if s.TestsDurations() {
		return FollowAll
	}
	if s.Callees > 0 {
		return max(s.Follow, FollowFunctions)
	}
	return s.Follow
}

// needs adds what the filter has to know to what the output does.
func (s Spec) needs() model.Needs {
	needs := s.Needs
	if s.KernelText {
		return needs
	}
	needs.Pids = needs.Pids || s.Values.Mentions(value.Pid)
	// Keys and goroutines are told apart by their process.
	needs.Pids = needs.Pids || s.Key != "" || s.Within != ""
	needs.Comms = needs.Comms || s.Values.Mentions(value.Comm)
	needs.Callers = needs.Callers || s.Values.Mentions(value.Caller)
	needs.Ages = needs.Ages || s.TestsDurations()
	// A limit ends the run at one hit, which only a record can show.
	needs.TotalsOnly = needs.TotalsOnly && s.Limit == 0 && !s.TestsDurations()
	return needs
}

// selection returns what is tested of each call as it ends.
func (s Spec) selection() (model.Selection, error) {
	filter, err := s.Values.CallFilter()
	return model.Selection{Min: s.Min, Filter: filter}, err
}

// checkTimed refuses to choose by duration among events that have none.
func (s Spec) checkTimed(table *model.Table) error {
	isReturnAlone := func(probe model.Probe) bool { return probe.Role == model.RoleReturn }
	if s.TestsDurations() && slices.ContainsFunc(table.Probes, isReturnAlone) {
		return diag.Failf("a return alone has no duration to choose it by").Hintf("leave out %%return")
	}
	return nil
}
