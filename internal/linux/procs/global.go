package procs

import (
	"debug/elf"
	"fmt"

	"github.com/uprobe/uprobe/elfsym"
)

// Global names the variable or function that an address lies in, as "lock" or "table+0x28", or returns "".
func (c *Code) Global(address uint64) string {
	if c.process == nil {
		return ""
	}
	// Only code is tracked. A file's data lies next to its code, and nearly always after it.
	for _, m := range c.codeAround(address) {
		if m == nil {
			continue
		}
		object := c.tracker.objects.of(m, c.process, c.tid)
		if object == nil || object.file == nil {
			continue
		}
		if inFile, loaded := addressIn(object.file, m, address); loaded {
			return object.globalAt(inFile)
		}
	}
	return ""
}

// codeAround returns the nearest mappings of files at or below an address, and above it. Either may be nil.
func (c *Code) codeAround(address uint64) [2]*mapping {
	// This also has the tracker read what the process had mapped before it was watched.
	if m := c.tracker.mappingAt(c.process, c.time, address); m != nil {
		return [...]*mapping{m, nil}
	}
	in := c.process.imageAt(c.time)
	if in == nil {
		return [2]*mapping{}
	}
	var below, above *mapping
	consider := func(m *mapping) { // of two in one place, the later wins
		switch {
		case m.inode == 0:
		case m.start <= address && (below == nil || m.start >= below.start):
			below = m
		case m.start > address && (above == nil || m.start <= above.start):
			above = m
		}
	}
	if in.base != nil {
		for _, m := range in.base.maps {
			consider(m)
		}
	}
	for _, m := range in.maps {
		if m.time <= c.time {
			consider(m)
		}
	}
	return [...]*mapping{below, above}
}

// addressIn turns an address in a process into the file's own, given a mapping of the file's code.
// It reports whether one of the file's segments is loaded there.
func addressIn(file *elfsym.File, code *mapping, address uint64) (_ elfsym.Address, loaded bool) {
	segments := file.ELF().Progs
	for _, s := range segments {
		isMapped := s.Off < code.offset+(code.end-code.start) && code.offset < s.Off+s.Filesz
		if s.Type != elf.PT_LOAD || s.Flags&elf.PF_X == 0 || !isMapped {
			continue
		}
		inFile := address - code.start + code.offset - s.Off + s.Vaddr
		for _, holder := range segments {
			if holder.Type == elf.PT_LOAD && inFile-holder.Vaddr < holder.Memsz {
				return elfsym.Address(inFile), true
			}
		}
		break
	}
	return 0, false
}

func (o *object) globalAt(address elfsym.Address) string {
	name, known := o.globals[address]
	if known {
		return name
	}
	symbol, found := o.file.VariableAt(address)
	if !found {
		symbol, found = o.file.FunctionAt(address)
	}
	name = symbol.Name
	if found && address != symbol.Address {
		name = fmt.Sprintf("%s+%#x", name, uint64(address-symbol.Address))
	}
	if o.globals == nil || len(o.globals) == keptNames {
		o.globals = map[elfsym.Address]string{}
	}
	o.globals[address] = name
	return name
}
