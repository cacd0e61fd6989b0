// Package stacks gives a hit its stack, from whatever came with its record.
package stacks

import (
	"github.com/uprobe/uprobe/internal/analyze/decode"
	"github.com/uprobe/uprobe/internal/model"
)

// Maker makes the stacks of one run.
type Maker struct {
	table      *model.Table
	decoder    *decode.Decoder
	symbols    decode.Symbols
	wanted     bool
	showsStack func(*model.Probe) bool
	// sampler is nil for a saved run.
	sampler *sampler

	interner model.Interner
	// frames is where a stack is put together.
	frames  []model.Frame
	missing uint64
	cut     uint64
}

// New returns a maker for the hits of a decoder. Unless stacks are wanted, it only counts those that are missing.
func New(table *model.Table, names model.Names, decoder *decode.Decoder, wanted bool) *Maker {
	m := &Maker{
		table: table, decoder: decoder, symbols: decode.NewSymbols(table, names), wanted: wanted,
		showsStack: table.ShowsStack(),
	}
	if live, ok := names.(Live); ok {
		m.sampler = newSampler(table, live)
	}
	return m
}

// Lost takes news of a gap in the hits.
func (m *Maker) Lost() {
	if m.sampler != nil {
		m.sampler.process.pending.forget()
	}
}

// Close releases the files that names were read from.
func (m *Maker) Close() {
	if m.sampler != nil {
		m.sampler.process.close()
	}
}

// Missing counts the hits for which no stack came.
func (m *Maker) Missing() uint64 { return m.missing }

// Cut counts the stacks that stop short because too little of them was copied.
func (m *Maker) Cut() uint64 { return m.cut }

// Of returns the stack of the hit that has just been decoded from a record, or nil.
func (m *Maker) Of(hit *model.Hit, record *model.Record) *model.Stack {
	stack := m.find(hit, record)
	if stack != nil && m.wanted && stack.Status().IsShortCopy() {
		m.cut++
	}
	return stack
}

func (m *Maker) find(hit *model.Hit, record *model.Record) *model.Stack {
	if m.sampler != nil {
		stack := m.ofLiveHit(hit, record.Sample)
		m.sampler.process.pending.saw(hit)
		return stack
	}
	role := hit.Probe.Role
	if hit.Rejected || role == model.RoleLoop || role == model.RoleBody { // these are never shown
		return nil
	}
	for _, stored := range record.Stacks {
		if stored.Probe == hit.ProbeID {
			return stored.Stack
		}
	}
	walk := record.Walk
	if len(walk) == 0 {
		walk = m.decoder.FetchedWalk(hit)
	}
	if len(walk) == 0 {
		if m.showsStack(hit.Probe) {
			m.missing++
		}
		return nil
	}
	if !m.wanted {
		return nil
	}
	return m.fromWalk(hit, walk)
}

func (m *Maker) ofLiveHit(hit *model.Hit, sample *model.Sample) *model.Stack {
	if hit.Rejected || !m.wanted || !m.showsStack(hit.Probe) {
		return nil
	}
	if sample != nil {
		if stack := m.sampler.stackOf(hit, sample); stack != nil {
			return stack
		}
	}
	// All that is certain is what the probe has fetched.
	m.frames = append(m.frames[:0], ownFrame(m.table, hit))
	if caller := hit.Caller; caller.Address != 0 && !caller.MayBeTrampoline() {
		m.frames = append(m.frames, caller)
	}
	return m.interner.Intern(m.frames, model.StackNotSampled)
}

// ownFrame returns the probed function as the table describes it.
func ownFrame(table *model.Table, hit *model.Hit) model.Frame {
	function := &table.Funcs[hit.Probe.Func]
	return model.Frame{Func: function.Name, Path: function.Path}
}

// fromWalk names a saved walk along frame pointers, which starts at the instruction pointer.
func (m *Maker) fromWalk(hit *model.Hit, walk []uint64) *model.Stack {
	probe := hit.Probe
	own := model.Frame{Address: walk[0], Func: m.table.Funcs[probe.Func].Name}
	frames := append(m.frames[:0], own)
	returns := walk[1:]
	switch {
	case probe.KernelReturn: // the thread is already back in the caller
		frames[0].Address, returns = 0, walk
	case hit.Caller.Address == 0:
		// An inlined copy or a line lies in a function of another name.
		if holder := m.symbols.At(hit, walk[0]); holder != "" && holder != own.Func {
			frames = append(frames, model.Frame{Address: walk[0], Func: holder})
		}
	case skipsCaller(hit, returns):
		frames = append(frames, hit.Caller)
	}
	first := len(frames)
	frames = append(frames, make([]model.Frame, len(returns))...)
	for i, address := range returns {
		frame := &frames[first+i]
		frame.Address, frame.Func = address, m.symbols.CallerAt(hit, address)
	}
	m.frames = frames
	return m.interner.Intern(frames, model.StackUnchecked)
}

// skipsCaller reports whether a walk lacks the hit's direct caller, as it does until the function has pushed its frame.
func skipsCaller(hit *model.Hit, returns []uint64) bool {
	if hit.Probe.StackShift == 0 && !hit.Probe.WalkHasCaller {
		return true
	}
	return len(returns) == 0 || returns[0] != hit.Caller.Address
}
