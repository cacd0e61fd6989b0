package export

import (
	"slices"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/why"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/view"
)

// ShowsStates reports whether the format can say what calls ran and waited for.
func (f Format) ShowsStates() bool { return f.FlameGraph() || f == Chrome }

// A stateEncoder is an encoder that also takes what threads did between their hits.
type stateEncoder interface {
	Change(*model.StateChange) error
}

// Change implements [pipeline.StateWatcher].
func (e *Exporter) Change(change *model.StateChange) error {
	if watcher, ok := e.encoder.(stateEncoder); ok {
		return watcher.Change(change)
	}
	return nil
}

func newWhyEncoder(r *run) (encoder, error) {
	if r.options.Format == Chrome {
		return newChromeWithStates(r)
	}
	return newWallClock(r)
}

// chromeWithStates has each call explained just before its slice is written.
type chromeWithStates struct {
	*chrome
}

func newChromeWithStates(r *run) (*chromeWithStates, error) {
	c := &chromeWithStates{}
	explained := func(call *why.Call) error {
		c.explained = call
		return nil
	}
	// A timeline has room for every call, so no share of them is picked as slow.
	options := view.Options{Min: max(r.options.Min, 1), Explained: explained}
	explainer, err := view.NewExplainer(r.table, r.progress, options)
	if err != nil {
		return nil, err
	}
	c.chrome = newChrome(r)
	c.explainer = explainer
	return c, nil
}

func (c *chromeWithStates) Change(change *model.StateChange) error { return c.explainer.Change(change) }

func (c *chromeWithStates) Start(call *calls.Call) error {
	if err := c.explainer.Start(call); err != nil {
		return err
	}
	return c.chrome.Start(call)
}

func (c *chromeWithStates) Call(call *calls.Call) error {
	c.explained = nil
	if err := c.explainer.Call(call); err != nil {
		return err
	}
	return c.chrome.Call(call)
}

func (c *chromeWithStates) Leave(call *calls.Call) error {
	if err := c.explainer.Leave(call); err != nil {
		return err
	}
	return c.chrome.Leave(call)
}

func (c *chromeWithStates) caveats() []string {
	return slices.Concat(c.explainer.Warnings(), c.stateCaveats())
}

// intervalWords says what a thread did in an interval, such as "blocked on a lock".
func intervalWords(explainer *view.Explainer, cause why.Cause) string {
	switch cause.State {
	case why.OnCPU:
		return "on CPU"
	case why.Unknown:
		return "unknown"
	default:
		return explainer.CauseWords(&why.Share{Cause: cause})
	}
}
