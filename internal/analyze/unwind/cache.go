package unwind

import "github.com/uprobe/uprobe/elfsym"

const (
	// keptRules bounds the cache. A rule takes about 200 bytes with its key, and one with a row rowWeight times that.
	keptRules = 64 << 10
	rowWeight = 8
	// keptModules bounds the files whose tables stay indexed.
	keptModules = 128
)

// ruleCache holds the rules for the addresses that have been met. When it is full it starts afresh.
type ruleCache struct {
	modules map[*elfsym.File]*module
	// recent is the module of the last lookup, which is usually that of the next.
	recent *module
	weight int
}

// The rules for code that cannot be read.
var (
	anonymousRule  = rule{method: byFramePointer, origin: unverifiable}
	noFileRule     = rule{status: NoFile, origin: unverifiable}
	trampolineRule = rule{status: ReturnProbe, origin: planted}
	unmappedRule   = rule{status: Unmapped}
)

// at returns the rule for an instruction that is about to run or, with afterCall, for the call before an address.
func (c *ruleCache) at(machine *Machine, where Location, afterCall bool) *rule {
	switch {
	case where.Kind == NotCode:
		return &unmappedRule
	case where.Kind == Anonymous:
		return &anonymousRule
	case where.Kind == Trampoline:
		return &trampolineRule
	case where.File == nil || where.File.ELF().Machine != machine.elf:
		return &noFileRule
	}
	m := c.module(machine, where.File)
	key := uint64(where.Offset) << 1
	if afterCall {
		key |= 1
	}
	r, ok := m.rules[key]
	if ok {
		return r
	}
	if c.weight >= keptRules {
		for _, other := range c.modules {
			other.rules = map[uint64]*rule{}
		}
		c.weight = 0
	}
	r = new(m.ruleAt(where.Offset, afterCall))
	m.rules[key] = r
	c.weight++
	if r.row != nil {
		c.weight += rowWeight
	}
	return r
}

func (c *ruleCache) module(machine *Machine, file *elfsym.File) *module {
	if c.recent != nil && c.recent.file == file {
		return c.recent
	}
	m, ok := c.modules[file]
	if !ok {
		if c.modules == nil || len(c.modules) == keptModules {
			c.modules, c.weight = map[*elfsym.File]*module{}, 0
		}
		m = newModule(machine, file)
		c.modules[file] = m
	}
	c.recent = m
	return m
}
