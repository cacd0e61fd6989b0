package stacks

import (
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/analyze/symbols"
	"github.com/uprobe/uprobe/internal/analyze/unwind"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// DefaultStackBytes is the most that is copied of a stack, unless the user says otherwise.
const DefaultStackBytes = 32 << 10

// Sampling returns what is to be copied at each hit, which is nothing if this machine's stacks cannot be unwound.
// stackBytes is the user's limit, or 0.
func Sampling(stackBytes int) model.Sampling {
	machine := unwind.Native()
	if machine == nil {
		return model.Sampling{}
	}
	sampling := model.Sampling{Registers: machine.PerfMask(), StackPointer: machine.PerfStackPointer()}
	sampling.StackBytes, sampling.Insist = stackBytes, stackBytes != 0
	if stackBytes == 0 {
		sampling.StackBytes = DefaultStackBytes
	}
	return sampling
}

// Live is implemented by the [model.Names] of a run that is going on.
type Live interface {
	// CodeOf returns the code of a thread at a time.
	CodeOf(rawTid int, time uint64) procs.Code
	// SiteKind says how the site of a probe, given by its index, relates to its function.
	SiteKind(probe int) target.Kind
	// DebugInfoOf returns a file's DWARF if the run has it open, or nil.
	DebugInfoOf(*elfsym.File) *debuginfo.Data
}

// keptBytes is where a sampler forgets its stacks, so that a run with ever new ones stays in bounds.
const keptBytes = 8 << 20

// A sampler unwinds and names the samples of a live run.
type sampler struct {
	table    *model.Table
	live     Live
	machine  *unwind.Machine
	mask     uint64
	process  process
	unwinder unwind.Unwinder
	sample   unwind.Sample
	resolver symbols.Resolver

	// known has the stacks that have been named, by the hash of their keys.
	known map[uint64]*knownStack
	bytes int
	// key is where the current stack's is put together.
	key []frameKey
}

// frameKey is all that the names of a frame depend on.
type frameKey struct {
	address uint64
	file    *elfsym.File
	offset  elfsym.Offset
	// name is that of code outside any readable file.
	name string
}

type knownStack struct {
	probe *model.Probe
	key   []frameKey
	stack *model.Stack
}

func newSampler(table *model.Table, live Live) *sampler {
	s := &sampler{table: table, live: live, machine: unwind.Native(), known: map[uint64]*knownStack{}}
	s.resolver.Loaded = live.DebugInfoOf
	s.mask = Sampling(0).Registers
	s.process.pending = newPendingReturns(table)
	return s
}

// stackOf returns nil for a program whose stacks cannot be unwound.
func (s *sampler) stackOf(hit *model.Hit, sample *model.Sample) *model.Stack {
	machine := s.machine
	if sample.Is32Bit {
		machine = machine.Compat()
	}
	if machine == nil {
		return nil
	}
	s.process.become(s.live.CodeOf(hit.RawTid, hit.Time), hit)
	s.sample = unwind.Sample{
		Registers: machine.Registers(s.mask, sample.Registers), Stack: sample.Stack,
		Returned: hit.Probe.KernelReturn, Process: &s.process,
	}
	unwound := s.unwinder.Unwind(&s.sample)
	sample.Needed = max(sample.Needed, unwound.Needed)
	status := statusOf(unwound.Status, sample.End)

	hash := s.makeKey(unwound.Frames) + uint64(hit.ProbeID)
	known := s.known[hash]
	if known != nil && known.probe == hit.Probe && known.stack.Status() == status && slices.Equal(known.key, s.key) {
		return known.stack
	}
	if s.bytes > keptBytes {
		s.known, s.bytes = map[uint64]*knownStack{}, 0
	}
	stack := model.NewStack(s.name(hit, unwound.Frames), status)
	s.known[hash] = &knownStack{probe: hit.Probe, key: slices.Clone(s.key), stack: stack}
	const frameKeyBytes = 40
	s.bytes += stack.Size() + frameKeyBytes*len(s.key)
	return stack
}

func statusOf(status unwind.Status, end model.CopyEnd) model.StackStatus {
	switch {
	case status == unwind.Whole:
		return model.StackWhole
	case status == unwind.CopyTooSmall && end == model.AtMissingPage:
		return model.StackPageMissing
	case status == unwind.CopyTooSmall && end == model.AtShortCopy:
		return model.StackTooFast
	case status == unwind.CopyTooSmall:
		return model.StackCopyTooSmall
	}
	return model.StackStatus(status.String())
}

// makeKey sets the key for some frames, and returns its hash.
func (s *sampler) makeKey(frames []unwind.Frame) (hash uint64) {
	const multiplier = 0x9e3779b97f4a7c15 // odd, with its bits well spread
	s.key = slices.Grow(s.key[:0], len(frames))[:len(frames)]
	for i := range frames {
		frame := &frames[i]
		key := &s.key[i]
		key.address, key.file, key.offset, key.name = frame.Address, frame.File, frame.Site(), ""
		if frame.File == nil {
			key.name = s.process.nameWithoutFile(frame)
		}
		hash = (hash ^ frame.Address) * multiplier
	}
	return hash
}

// name returns the frames as people read them, starting with the probed function.
func (s *sampler) name(hit *model.Hit, unwound []unwind.Frame) []model.Frame {
	own := ownFrame(s.table, hit)
	frames := make([]model.Frame, 0, len(unwound)+1)
	if hit.Probe.KernelReturn { // the thread is already back in the caller
		frames = append(frames, own)
	}
	for i := range unwound {
		frame := &unwound[i]
		isProbed := len(frames) == 0
		switch {
		case frame.File != nil:
			for _, call := range s.resolver.Frames(frame.File, frame.Site()) {
				frames = append(frames, model.Frame{
					Address: frame.Address, Func: call.Func, Path: call.Path,
					File: call.File, Line: call.Line, Inlined: call.Inlined,
				})
			}
			if isProbed {
				frames = startAtProbe(frames, hit.Probe, s.live.SiteKind(hit.ProbeID), own)
			}
		case isProbed && own.Func != "":
			own.Address = frame.Address
			frames = append(frames, own)
		case isProbed || frame.Kind != unwind.Trampoline: // a sampled thread can be anywhere
			frames = append(frames, model.Frame{Address: frame.Address, Func: s.key[i].name})
		}
	}
	return frames
}

// startAtProbe takes the calls that a probed instruction is part of, innermost first, and leaves out those that lie
// inside the probed function: its entry may well be the start of another that was inlined there.
func startAtProbe(calls []model.Frame, probe *model.Probe, kind target.Kind, own model.Frame) []model.Frame {
	outermost := calls[len(calls)-1]
	switch {
	case probe.Role.Shared(): // the pairer knows whose call it ends
		return append(calls[:0], outermost)
	case kind == target.Inlined:
		isOwn := func(call model.Frame) bool { return call.Inlined && call.Func == own.Func }
		if i := slices.IndexFunc(calls, isOwn); i >= 0 {
			return append(calls[:0], calls[i:]...)
		}
		own.Address, own.Inlined = outermost.Address, true
		return append(calls[:0], own, outermost)
	case kind != target.Entry:
		return calls
	}
	outermost.Func = own.Func // of several names for one function, the one that was asked for
	return append(calls[:0], outermost)
}
