package procs

import "slices"

// MappingsIn returns the mappings that a process has of the file. One that cannot be examined has none.
func (f File) MappingsIn(pid int) []Mapping {
	mappings, _ := Maps(pid)
	return slices.DeleteFunc(mappings, func(m Mapping) bool { return !f.Backs(m) })
}

// TakesBreakpoint reports whether the code at an offset of a file runs from one of these mappings of it, and the
// kernel would put a breakpoint there. It puts none in writable memory.
func TakesBreakpoint(mappings []Mapping, offset uint64) bool {
	return slices.ContainsFunc(mappings, func(m Mapping) bool {
		return m.Executable && !m.Writable && m.Offset <= offset && offset-m.Offset < m.End-m.Start
	})
}
