package calls

import (
	"github.com/uprobe/uprobe/internal/model"
)

// selects reports whether a call is known to pass the run's [model.Selection], and whether that is known either way.
func (p *Pairer) selects(c *Call) (passes, decided bool) {
	selection, returned := &p.table.Selection, c.Exit != nil
	lasted := c.Lasted
	if returned {
		lasted = c.Duration
	}
	if lasted < selection.Min {
		return false, returned
	}
	if selection.Filter == nil {
		return true, true
	}
	facts := c.Entry.Facts()
	facts.Duration, facts.Returned = lasted, returned
	return selection.Filter.MatchWith(&c.Entry.Slots, &facts)
}

// keepsReturned applies the tests that had to wait for a call's duration, and counts a call that fails them.
func (p *Pairer) keepsReturned(c *Call, exit *model.Hit) bool {
	passes, decided := p.selects(c)
	if passes && p.testsFacts[exit.ProbeID] {
		facts := c.Entry.Facts()
		facts.Duration, facts.Returned = c.Duration, true
		passes, decided = exit.Probe.Filter.MatchWith(&exit.Slots, &facts)
	}
	if !passes {
		p.stats.Unselected++
	}
	if !decided {
		p.stats.Unjudged++
	}
	return passes
}

// keepsUnreturned is [Pairer.keepsReturned] for a call that has no exit.
func (p *Pairer) keepsUnreturned(c *Call) bool {
	if p.needsResult {
		p.stats.Resultless++
		return false
	}
	passes, decided := p.selects(c)
	switch {
	case !decided:
		p.stats.Durationless++
	case !passes:
		p.stats.Unselected++
	}
	return passes
}

// keepsHit is [Pairer.keepsReturned] for a hit that is no part of a call, and so has no duration.
func (p *Pairer) keepsHit(hit *model.Hit) bool {
	facts := hit.Facts()
	passes, _ := p.table.Selection.Filter.MatchWith(&hit.Slots, &facts)
	if !passes || p.table.Selection.Min > 0 {
		p.stats.Durationless++
		return false
	}
	return true
}
