package ebpfx

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/ebpfx/asm"
)

// objects owns what a monitor has loaded. After a failure its methods do nothing, so a
// monitor is set up in a straight line and checks err once.
type objects struct {
	err      error
	maps     []*Map
	programs []*Program
	links    []io.Closer
	listing  strings.Builder
}

func (o *objects) newMap(spec MapSpec) *Map { return o.newMapOf(spec, 0) }

func (o *objects) newMapOf(spec MapSpec, inner int) *Map {
	if o.err == nil {
		var m *Map
		m, o.err = newMapOf(spec, inner)
		if o.err == nil {
			o.maps = append(o.maps, m)
			fmt.Fprintf(&o.listing, "map %s: %s, key %dB, value %dB, max_entries %d\n",
				spec.Name, spec.Type, spec.KeySize, spec.ValueSize, spec.MaxEntries)
			return m
		}
	}
	return &Map{object: descriptor{-1}}
}

func (o *objects) load(name string, programType ProgramType, code asm.Program) *Program {
	if o.err != nil {
		return nil
	}
	var p *Program
	p, o.err = Load(ProgramSpec{Name: name, Type: programType, Code: code})
	if o.err == nil {
		o.programs = append(o.programs, p)
		fmt.Fprintf(&o.listing, "\n%s program %s:\n%s", programType, name, code)
	}
	return p
}

func (o *objects) attach(p *Program, tracepoint string) {
	if o.err == nil {
		var link io.Closer
		link, o.err = p.AttachRawTracepoint(tracepoint)
		if o.err == nil {
			o.addLink(link, tracepoint)
		}
	}
}

// attachIfPresent is attach for a tracepoint that only some kernels have.
func (o *objects) attachIfPresent(p *Program, tracepoint string) {
	if o.err == nil {
		o.attach(p, tracepoint)
		if errors.Is(o.err, fs.ErrNotExist) {
			o.err = nil
		}
	}
}

func (o *objects) addLink(link io.Closer, tracepoint string) {
	o.links = append(o.links, link)
	fmt.Fprintf(&o.listing, "attached to %s\n", tracepoint)
}

// skipped returns how many times the kernel says that it did not run the programs.
func skipped(programs ...*Program) (total uint64, err error) {
	for _, p := range programs {
		info, err := p.Info()
		if err != nil {
			return 0, err
		}
		total += info.RecursionMisses
	}
	return total, nil
}

// close detaches in the reverse order of attaching, then frees everything.
func (o *objects) close() error {
	var errs []error
	for _, link := range slices.Backward(o.links) {
		errs = append(errs, link.Close())
	}
	for _, p := range o.programs {
		errs = append(errs, p.Close())
	}
	for _, m := range o.maps {
		errs = append(errs, m.Close())
	}
	return errors.Join(errs...)
}

// ready returns the first failure, having freed what was loaded before it.
func (o *objects) ready() error {
	if o.err != nil {
		_ = o.close()
	}
	return o.err
}

// address makes dst point offset bytes past base.
func address(dst, base asm.Reg, offset int) asm.Program {
	return asm.Program{asm.Mov(dst, base), asm.ALU(dst, asm.Add, offset)}
}

// withKey sets a map helper's first two arguments: the map, and a key on the stack.
func withKey(m *Map, key int) asm.Program {
	return append(asm.Program{asm.MovMap(asm.R1, m)}, address(asm.R2, asm.FP, key)...)
}

// lookup leaves in R0 a pointer to the value for a key on the stack, or 0.
func lookup(m *Map, key int) asm.Program { return append(withKey(m, key), asm.Call(asm.MapLookupElem)) }

// increment adds one to a 64-bit counter, using R1.
func increment(base asm.Reg, offset int) asm.Program {
	return asm.Program{asm.Mov(asm.R1, 1), asm.AtomicAdd(asm.U64, base, offset, asm.R1)}
}

// finish is the label "done", which returns result.
func finish(result int) asm.Program {
	return asm.Program{asm.Label("done"), asm.Mov(asm.R0, result), asm.Exit()}
}

// argument is where a raw tracepoint's argument n, from 0, lies in the context.
func argument(n int) int { return 8 * n }

// The flags of the map update helper.
const (
	updateAny    = 0
	updateAbsent = 1
)

func u32Bytes(n int) []byte            { return binary.NativeEndian.AppendUint32(nil, uint32(n)) }
func u32At(data []byte, at int) uint32 { return binary.NativeEndian.Uint32(data[at:]) }
func u64At(data []byte, at int) uint64 { return binary.NativeEndian.Uint64(data[at:]) }
