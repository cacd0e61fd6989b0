package unwind

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/procs"
)

// trampoline is where the tests pretend that the kernel's [uprobes] page is.
const trampoline = 0x7000

// process is a [Process] made from a process's mappings at one moment.
type process struct {
	mappings []mapping
	// pending has the return addresses that a test replaced, by the stack pointer at the function's entry.
	pending map[uint64]uint64
}

type mapping struct {
	start, end uint64
	Location
}

func (p *process) Locate(address uint64) Location {
	for i := range p.mappings {
		if m := &p.mappings[i]; m.start <= address && address < m.end {
			where := m.Location
			where.Offset += elfsym.Offset(address - m.start)
			return where
		}
	}
	return Location{}
}

func (p *process) PendingReturn(entrySP uint64) (uint64, bool) {
	address, ok := p.pending[entrySP]
	return address, ok
}

func check[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// readProcess also serves for a process that qemu emulates, whose code is not mapped as executable.
func readProcess(t testing.TB, pid int) *process {
	p := &process{mappings: []mapping{{trampoline, trampoline + 4096, Location{Kind: Trampoline}}}}
	files := map[string]*elfsym.File{vdsoName: check(OpenVDSO())(t)}
	t.Cleanup(func() {
		for _, file := range files {
			_ = file.Close()
		}
	})
	for _, m := range check(procs.Maps(pid))(t) {
		if files[m.Path] == nil && m.Inode != 0 {
			if file, err := elfsym.Open(m.Path); err == nil {
				files[m.Path] = file
			}
		}
		switch file := files[m.Path]; {
		case file != nil && !m.Writable:
			where := Location{Kind: InFile, File: file, Offset: elfsym.Offset(m.Offset)}
			p.mappings = append(p.mappings, mapping{m.Start, m.End, where})
		case m.Executable:
			p.mappings = append(p.mappings, mapping{m.Start, m.End, Location{Kind: Anonymous}})
		}
	}
	return p
}

func openMemory(t testing.TB, pid int) *os.File {
	memory := check(os.Open(fmt.Sprintf("/proc/%d/mem", pid)))(t)
	t.Cleanup(func() { _ = memory.Close() })
	return memory
}

// newSample takes the registers in the order of perf's bits, and copies the stack as perf would.
func newSample(machine *Machine, values []uint64, memory *os.File, p *process, size int) *Sample {
	encoded, _ := binary.Append(nil, binary.LittleEndian, values)
	s := &Sample{Registers: machine.Registers(1<<len(values)-1, encoded), Process: p, Stack: make([]byte, size)}
	n, _ := memory.ReadAt(s.Stack, int64(s.Registers.values[machine.sp])) // short where the stack ends
	s.Stack = s.Stack[:n]
	return s
}

func mappedIn(sample *Sample) *process {
	p, _ := sample.Process.(*process)
	return p
}

func addresses(stack Stack) (all []uint64) {
	for _, frame := range stack.Frames {
		all = append(all, frame.Address)
	}
	return all
}

func isPrefix(part, whole []uint64) bool {
	return len(part) <= len(whole) && slices.Equal(part, whole[:len(part)])
}

// nameOf returns the name of a frame's function, or "?".
func nameOf(frame Frame) string {
	if frame.File == nil {
		return "?"
	}
	address, _ := frame.File.Address(frame.Site())
	if symbol, ok := frame.File.FunctionAt(address); ok {
		return symbol.Name
	}
	return "?"
}

func names(stack Stack) (all []string) {
	for _, frame := range stack.Frames {
		all = append(all, nameOf(frame))
	}
	return all
}
