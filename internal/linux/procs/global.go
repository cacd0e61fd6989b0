package procs

import (
	"debug/elf"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
)

// Global names the variable or function that an address lies in, as "lock" or "table+0x28", or returns "".
func (c *Code) Global(address uint64) string {
	if c.process == nil {
		return ""
	}
	// Only code is tracked. A file's data lies next to its code, and nearly always after it.
	around := c.codeAround(address)
	for _, m := range [...]*mapping{c.newerBelow(around[0]), around[0], around[1]} {
		if m == nil {
			continue
		}
		object := c.tracker.objects.of(m, c.process, c.tid)
		if object == nil || object.file == nil {
			continue
		}
		if inFile, loaded := addressIn(object.file, m, address); loaded && !c.wasUnloaded(object.file, m) {
			return object.globalAt(inFile)
		}
	}
	return ""
}

// newerBelow returns the nearest code below a mapping among that which came later, or nil.
// If the mapping's library has been closed, the data of this one may have taken its place.
func (c *Code) newerBelow(old *mapping) (nearest *mapping) {
	in := c.process.imageAt(c.time)
	if old == nil || in == nil {
		return nil
	}
	for _, m := range in.maps {
		isNewer := m.inode != 0 && m.time > old.time && m.time <= c.time
		if isNewer && m.start < old.start && (nearest == nil || m.start >= nearest.start) {
			nearest = m
		}
	}
	return nearest
}

// wasUnloaded reports a library that may have been closed by the time of the hit, so that its addresses are free
// for the heap or another library. Perf does not report that, so /proc is asked: at most once for a batch of hits.
func (c *Code) wasUnloaded(file *elfsym.File, m *mapping) bool {
	isProgram := func(s *elf.Prog) bool { return s.Type == elf.PT_INTERP }
	if file.ELF().Type == elf.ET_EXEC || slices.ContainsFunc(file.ELF().Progs, isProgram) {
		return false
	}
	in := c.process.imageAt(c.time)
	if in == nil {
		return false
	}
	if c.time > in.loadedAt && in == c.process.current() {
		c.tracker.noteLoaded(c.process, in)
	}
	lastSeen, gone := in.unloaded[m]
	return gone && c.time > lastSeen
}

// noteLoaded finds the mappings of a process's image that have gone since the last look.
func (t *Tracker) noteLoaded(p *process, in *image) {
	lastLook := in.loadedAt
	in.loadedAt = t.clock.Now()
	now, alive := surveyOne(p.pid, t.clock)
	t.catchUp()
	if !alive || in != p.current() { // it has exited or execed, which says nothing of the time before
		return
	}
	known := in.maps
	if in.base != nil {
		known = slices.Concat(in.base.maps, in.maps)
	}
	unloaded := map[*mapping]uint64{}
	for _, m := range known {
		lastSeen, noted := in.unloaded[m]
		isSame := func(other *mapping) bool { // a file can be renamed, and on overlayfs have two inode numbers
			return (other.inode == m.inode || other.path == m.path) && other.start < m.end && m.start < other.end
		}
		switch {
		case noted:
			unloaded[m] = lastSeen
		case m.time <= in.loadedAt && !slices.ContainsFunc(now.maps, isSame):
			unloaded[m] = lastLook
		}
	}
	in.unloaded = unloaded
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
		offset := uint64(file.Start()) + s.Off
		isMapped := offset < code.offset+(code.end-code.start) && code.offset < offset+s.Filesz
		if s.Type != elf.PT_LOAD || s.Flags&elf.PF_X == 0 || !isMapped {
			continue
		}
		inFile := address - code.start + code.offset - offset + s.Vaddr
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
