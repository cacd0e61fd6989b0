// Package symbols turns places in code into frames as people read them: a function, a file and a line, with inlined
// calls expanded.
//
// Every string here comes from the traced program, and must be escaped before it is shown.
package symbols

import (
	"fmt"
	"path/filepath"
	"sync"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/cfi"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
)

const (
	// keptBytes bounds the frames that a Resolver remembers, counting frameOverhead for each besides its name.
	keptBytes     = 16 << 20
	frameOverhead = 128
	// keptFiles bounds the files whose debug information stays loaded.
	keptFiles = 128
)

// Frame is one call in the source.
type Frame struct {
	// Func is the function's name. One without a name is given as its file and the offset of its start, such as
	// "bash+0x4a1c0", so that all places in it group together.
	Func string
	// Path is that of the program or library.
	Path string
	// File and Line are the place in the source, or are empty.
	File string
	Line int
	// Inlined means that the compiler put this function's code into that of the next frame.
	Inlined bool
}

// Resolver names places in any number of files, and remembers its answers. When it is full it starts afresh.
// It is not safe for concurrent use. The zero value is ready.
type Resolver struct {
	// Loaded, unless nil, returns a file's DWARF if another has it open. Reading libc's again would take 25 MB.
	Loaded func(*elfsym.File) *debuginfo.Data

	modules map[*elfsym.File]*module
	bytes   int
}

type module struct {
	file *elfsym.File
	// locator returns nil if the file has no DWARF that can be read.
	locator func() *debuginfo.Locator
	ehFrame func() *cfi.Table
	frames  map[elfsym.Offset][]Frame
}

// Frames returns the calls that the instruction at an offset of a file is part of, innermost first. There is always
// one, and all but the last are inlined. For a return address, give an offset inside the call before it.
// Answers are cached by the file's pointer, and must not be changed.
func (r *Resolver) Frames(file *elfsym.File, offset elfsym.Offset) []Frame {
	m := r.module(file)
	frames, ok := m.frames[offset]
	if ok {
		return frames
	}
	if r.bytes >= keptBytes {
		for _, other := range r.modules {
			other.frames = map[elfsym.Offset][]Frame{}
		}
		r.bytes = 0
	}
	frames = m.resolve(offset)
	m.frames[offset] = frames
	for _, frame := range frames {
		r.bytes += frameOverhead + len(frame.Func)
	}
	return frames
}

func (r *Resolver) module(file *elfsym.File) *module {
	m, ok := r.modules[file]
	if ok {
		return m
	}
	if r.modules == nil || len(r.modules) == keptFiles {
		r.modules, r.bytes = map[*elfsym.File]*module{}, 0
	}
	m = &module{file: file, frames: map[elfsym.Offset][]Frame{}}
	m.ehFrame = sync.OnceValue(func() *cfi.Table { return cfi.EHFrame(file.ELF(), cfi.Segments(file.ELF())) })
	m.locator = sync.OnceValue(func() *debuginfo.Locator {
		data := r.debugInfoOf(file)
		if data == nil {
			return nil
		}
		return data.NewLocator()
	})
	r.modules[file] = m
	return m
}

func (r *Resolver) debugInfoOf(file *elfsym.File) *debuginfo.Data {
	if r.Loaded != nil {
		if data := r.Loaded(file); data != nil {
			return data
		}
	}
	data, err := debuginfo.New(file)
	if err != nil {
		return nil
	}
	return data
}

// Unnamed returns the frame for an offset in a file of which only the path is known.
func Unnamed(path string, offset elfsym.Offset) Frame {
	return Frame{Func: fmt.Sprintf("%s+%#x", filepath.Base(path), uint64(offset)), Path: path}
}

func (m *module) resolve(offset elfsym.Offset) []Frame {
	path := m.file.Path()
	address, err := m.file.Address(offset)
	if err != nil {
		return []Frame{Unnamed(path, offset)}
	}
	frames := m.sourceFrames(address)
	if len(frames) == 0 {
		frames = []Frame{{}}
	}
	for i := range frames {
		frames[i].Path = path
		frames[i].Inlined = i < len(frames)-1
	}
	// The symbol's name comes first, as it is the one by which the function is probed.
	outermost := &frames[len(frames)-1]
	if symbol, ok := m.file.FunctionAt(address); ok {
		outermost.Func = symbol.Name
	}
	if outermost.Func == "" {
		outermost.Func = Unnamed(path, m.startOf(address, offset)).Func
	}
	return frames
}

// sourceFrames asks Go's own table, which stripping leaves in place, or else the DWARF.
func (m *module) sourceFrames(address elfsym.Address) (frames []Frame) {
	for _, p := range m.file.GoPositions(address) {
		frames = append(frames, Frame{Func: p.Function, File: p.File, Line: p.Line})
	}
	if frames != nil || m.locator() == nil {
		return frames
	}
	positions, _ := m.locator().Positions(address) // with damaged DWARF, the symbol still names the frame
	for _, p := range positions {
		frames = append(frames, Frame{Func: p.Function, File: p.File, Line: p.Line})
	}
	return frames
}

// startOf returns the offset of the function that holds an address, or the address's own if no FDE covers it.
func (m *module) startOf(address elfsym.Address, offset elfsym.Offset) elfsym.Offset {
	fde, err := m.ehFrame().Find(uint64(address))
	if err != nil || fde.IsSignalFrame() {
		return offset
	}
	return offset - elfsym.Offset(uint64(address)-fde.Start)
}
