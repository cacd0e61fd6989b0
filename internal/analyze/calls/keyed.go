package calls

import (
	"slices"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// keyedTrack sets the keyed spans that a thread starts apart from its own calls, as they do not nest in those.
const keyedTrack = 1 << 63

// spanKey is equal at the two ends of a keyed span.
type spanKey struct {
	fn  int
	key value.Identity
}

// keyedSpans holds the open spans that pair by a key.
type keyedSpans struct {
	// open has for each key at most one span a process.
	open map[spanKey][]*Call
	// starters remembers the processes that have started any.
	starters processFilter
}

func keyAt(hit *model.Hit) (spanKey, bool) {
	key, read := hit.Probe.Span.Key.Identity(&hit.Slots)
	return spanKey{hit.Probe.Func, key}, read
}

// inProcess returns the open span that has a key in the process of a hit, or nil.
func (k *keyedSpans) inProcess(key spanKey, hit *model.Hit) *Call {
	for _, c := range k.open[key] {
		if c.Entry.Pid == hit.Pid || c.Entry.Pid == 0 || hit.Pid == 0 {
			return c
		}
	}
	return nil
}

// startOf returns the open span that ends at a hit, or nil.
//
// Processes that run the same code use the same numbers for different things, such as file descriptors. So a span
// crosses to another process only if that starts none of its own, and if there is no doubt which span is meant.
func (k *keyedSpans) startOf(key spanKey, end *model.Hit) *Call {
	if c := k.inProcess(key, end); c != nil {
		return c
	}
	others, kind := k.open[key], end.Probe.Span.Key.Kind
	isAddress := kind == value.Hex || kind == value.Pointer
	if len(others) != 1 || k.starters.mayHave(end.Pid) || isAddress {
		return nil
	}
	return others[0]
}

func (k *keyedSpans) remove(c *Call) {
	key, _ := keyAt(&c.Entry)
	rest := slices.DeleteFunc(k.open[key], func(other *Call) bool { return other == c })
	if len(rest) == 0 {
		delete(k.open, key)
	} else {
		k.open[key] = rest
	}
}

func (p *Pairer) startKeyed(t *thread, hit *model.Hit) error {
	key, read := keyAt(hit)
	if !read {
		p.stats.Keyless++
		return nil
	}
	if earlier := p.keyed.inProcess(key, hit); earlier != nil {
		p.keyed.remove(earlier)
		if err := p.end(earlier, Unended); err != nil {
			return err
		}
	}
	p.confine(t, hit)
	c := p.newCall(hit)
	c.Entry.Track |= keyedTrack
	if p.keyed.open == nil {
		p.keyed.open = map[spanKey][]*Call{}
	}
	p.keyed.open[key] = append(p.keyed.open[key], c)
	p.keyed.starters.add(hit.Pid)
	return p.begin(c)
}

func (p *Pairer) endKeyed(t *thread, hit *model.Hit) error {
	key, read := keyAt(hit)
	if !read {
		p.stats.Keyless++
		return nil
	}
	c := p.keyed.startOf(key, hit)
	if c == nil {
		return p.unstarted(t, hit)
	}
	p.keyed.remove(c)
	c.trapsBefore = t.traps // those of this thread say nothing about the span
	return p.finishSpan(t, c, hit)
}
