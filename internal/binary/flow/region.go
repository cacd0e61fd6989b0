package flow

import (
	"sort"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/cfi"
)

// maxOpenSize bounds a function whose size nothing states.
const maxOpenSize = 64 << 10

// region is a run of code that starts with an instruction: a function, or a part that the compiler moved out of one.
type region struct {
	start, end uint64
	// open means that end is only an upper bound.
	open bool

	symbol elfsym.Symbol
	named  bool
	// description is valid if described.
	description cfi.FDE
	described   bool
}

func (r *region) holds(address uint64) bool { return r.start <= address && address < r.end }

// regionOf finds the extent of fn.
func (p *Program) regionOf(fn elfsym.Symbol) *region {
	r := &region{start: uint64(fn.Address), end: uint64(fn.Address) + fn.Size, symbol: fn, named: fn.Name != ""}
	description, err := p.frames().Find(r.start)
	r.description, r.described = description, err == nil
	switch {
	case r.end > r.start:
	case r.described:
		r.end = r.description.End
	default:
		r.end, r.open = p.nextStart(r.start), true
	}
	return r
}

// nextStart bounds the code at address by whatever is known to follow it.
func (p *Program) nextStart(address uint64) uint64 {
	end := address + maxOpenSize
	if next, ok := p.frames().NextStart(address); ok {
		end = min(end, next)
	}
	if s := p.image.codeSection(address); s != nil {
		end = min(end, s.Addr+s.Size)
	}
	symbols := p.symbols()
	if i := sort.Search(len(symbols), func(i int) bool { return uint64(symbols[i].Address) > address }); i < len(symbols) {
		end = min(end, uint64(symbols[i].Address))
	}
	return end
}

// regionAt returns the region that holds address, or nil if neither a symbol nor a frame description does.
func (p *Program) regionAt(address uint64) *region {
	r, seen := p.regions[address]
	if seen {
		return r
	}
	if symbol, ok := p.file.FunctionAt(elfsym.Address(address)); ok {
		r = p.regionOf(symbol)
	} else if d, err := p.frames().Find(address); err == nil && !d.IsSignalFrame() {
		r = &region{start: d.Start, end: d.End, description: d, described: true}
	}
	p.regions[address] = r
	return r
}

// unsizedAt returns the region of a symbol without a size that may hold address, or nil.
func (p *Program) unsizedAt(address uint64) *region {
	symbols := p.symbols()
	i := sort.Search(len(symbols), func(i int) bool { return uint64(symbols[i].Address) > address })
	if i == 0 {
		return nil
	}
	if r := p.regionOf(symbols[i-1]); r.holds(address) {
		return r
	}
	return nil
}

// frameAt returns what the frame description says of the stack before the instruction at address.
func (r *region) frameAt(address uint64) (cfi.Frame, bool) {
	if !r.described {
		return cfi.Frame{}, false
	}
	frame, err := r.description.FrameAt(address)
	return frame, err == nil
}

// onSP reports whether a frame is described by its distance from SP.
func (p *Program) onSP(frame cfi.Frame) bool {
	return !frame.Computed && frame.Register == uint64(p.sp)
}

// inFrame reports whether the stack is known to be deeper at address than at a function's entry.
func (p *Program) inFrame(r *region, address uint64) bool {
	frame, ok := r.frameAt(address)
	return ok && (!p.onSP(frame) || frame.Offset > p.arch.EntryCFA)
}

// isFragment reports whether r is known to be jumped to rather than called.
func (p *Program) isFragment(r *region) bool {
	if r.named {
		return r.symbol.Kind == elfsym.Cold
	}
	return p.inFrame(r, r.start)
}
