package stacks

import (
	"slices"
	"sync"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/analyze/symbols"
	"github.com/uprobe/uprobe/internal/analyze/unwind"
	"github.com/uprobe/uprobe/internal/linux/kernelclock"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
)

// vdso is nil if there is none. It is the same for every run, so it stays open.
var vdso = sync.OnceValue(func() *elfsym.File {
	file, _ := unwind.OpenVDSO() // without it, stacks stop there and say so
	return file
})

// process is the [unwind.Process] of the current hit.
type process struct {
	code    procs.Code
	rawTid  int
	time    uint64
	pending *pendingReturns
	// recent holds the files that this hit's frames have been in, as most have the same as another.
	recent []mappedFile
	// compilers has the programs that have been seen to run generated code.
	compilers map[procs.Program]*compiler
}

type mappedFile struct {
	start, end uint64
	file       *elfsym.File
	// bias is an address less its offset in the file.
	bias uint64
}

func (p *process) become(code procs.Code, hit *model.Hit) {
	p.code, p.rawTid, p.time = code, hit.RawTid, hit.Time
	p.recent = p.recent[:0]
}

// Locate implements [unwind.Process].
func (p *process) Locate(address uint64) unwind.Location {
	for i := range p.recent {
		if m := &p.recent[i]; m.start <= address && address < m.end {
			return unwind.Location{Kind: unwind.InFile, File: m.file, Offset: elfsym.Offset(address - m.bias)}
		}
	}
	return p.locateAfresh(address)
}

func (p *process) locateAfresh(address uint64) unwind.Location {
	place := p.code.At(address)
	switch {
	case place.File != nil:
		p.recent = append(p.recent, mappedFile{place.Start, place.End, place.File, address - place.Offset})
		return unwind.Location{Kind: unwind.InFile, File: place.File, Offset: elfsym.Offset(place.Offset)}
	case !place.Mapped:
		return unwind.Location{}
	case place.Generated:
		return unwind.Location{Kind: unwind.Anonymous, KeepsFramePointer: p.compiler().isV8}
	case place.Path == procs.TrampolineName:
		return unwind.Location{Kind: unwind.Trampoline}
	case place.Path == procs.VDSOName:
		return unwind.Location{Kind: unwind.InFile, File: vdso(), Offset: elfsym.Offset(place.Offset)}
	}
	return unwind.Location{Kind: unwind.InFile, Offset: elfsym.Offset(place.Offset)}
}

// PendingReturn implements [unwind.Process].
func (p *process) PendingReturn(entrySP uint64) (address uint64, ok bool) {
	return p.pending.find(p.rawTid, entrySP)
}

// nameWithoutFile names a frame that is in no file that can be read, or returns "".
func (p *process) nameWithoutFile(frame *unwind.Frame) string {
	switch frame.Kind {
	case unwind.Anonymous:
		address := frame.Address
		if frame.AfterCall {
			address--
		}
		return p.compiler().name(&p.code, address, p.time)
	case unwind.InFile:
		return symbols.Unnamed(p.code.At(frame.Address).Path, frame.Site()).Func
	case unwind.Trampoline:
		return procs.TrampolineName
	}
	return ""
}

// A compiler is what is known of a program that generates code as it runs.
type compiler struct {
	// isV8 vouches that the code keeps a frame pointer.
	isV8 bool
	// names is nil until the program has written a map. lookedAt is when that was last read or looked for.
	names    *symbols.PerfMap
	lookedAt uint64
}

// keptCompilers bounds the maps that are open.
const keptCompilers = 16

func (p *process) compiler() *compiler {
	program := p.code.Program()
	if known := p.compilers[program]; known != nil {
		return known
	}
	if p.compilers == nil || len(p.compilers) == keptCompilers {
		p.close()
		p.compilers = map[procs.Program]*compiler{}
	}
	c := &compiler{isV8: slices.ContainsFunc(p.code.Files("libnode", "libv8"), hasV8)}
	p.compilers[program] = c
	return c
}

func hasV8(file *elfsym.File) bool {
	found, _ := file.Named("_ZN2v87Isolate10GetCurrentEv") // v8::Isolate::GetCurrent
	return len(found) > 0
}

func (c *compiler) name(code *procs.Code, address, time uint64) string {
	// Code is in the map before it runs, so a look after the hit has seen it.
	if time > c.lookedAt {
		c.lookedAt = uint64(kernelclock.Monotonic())
		if c.names == nil {
			identity := code.Identity()
			c.names, _ = symbols.OpenPerfMap(identity.Root, identity.Pid, identity.User) // most programs write none
		} else {
			_ = c.names.Refresh() // what has been read still serves
		}
	}
	if c.names == nil {
		return ""
	}
	return c.names.Name(address)
}

func (p *process) close() {
	for _, c := range p.compilers {
		if c.names != nil {
			_ = c.names.Close() // it was only read
		}
	}
	p.compilers = nil
}
