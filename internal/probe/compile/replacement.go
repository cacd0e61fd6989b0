package compile

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
)

var (
	// allocatorNames are the functions that an allocator replaces together.
	allocatorNames = strings.Fields("malloc free calloc realloc reallocarray valloc aligned_alloc memalign posix_memalign")
	// everydayNames are those of the C library that a plugin might well give to a function of its own.
	everydayNames = strings.Fields("abort accept access bind close connect dup exit fork kill link listen open pipe poll " +
		"raise rand read recv remove rename select send shutdown sleep socket stat system time unlink write")
	// passingOn are the functions by which a wrapper reaches the original, or the kernel.
	passingOn = []string{"dlsym", "dlvsym", "syscall"}
)

// replacesLibc reports whether a function outside the C library stands in for its namesake there, and so has the
// same prototype. Debug information is the better witness, wherever it describes the function.
func (c *compiler) replacesLibc() bool {
	file, name := c.where.File, c.where.Name
	if c.isGo || c.where.Func.Local || c.where.Func.Suffix != "" || !definesGlobal(file, name) || c.isDescribed() {
		return false
	}
	switch {
	case slices.Contains(allocatorNames, name): // an allocator may also be linked into a program
		return definesGlobal(file, "malloc") && definesGlobal(file, "free")
	case file.IsProgram():
		return false
	case slices.Contains(everydayNames, name):
		return slices.ContainsFunc(file.Imports(), func(imported string) bool { return slices.Contains(passingOn, imported) })
	}
	return true
}

func (c *compiler) isDescribed() bool {
	if c.where.Debug == nil {
		return false
	}
	scope, _ := c.where.Debug.Scope(c.where.Address, nil) // damaged information describes nothing
	return scope != nil
}

// definesGlobal reports whether other code can call a function of the file by that C name.
func definesGlobal(file *elfsym.File, name string) bool {
	symbols, _ := file.Named(name) // a file without symbols defines none
	return slices.ContainsFunc(symbols, func(symbol elfsym.Symbol) bool { return symbol.Linkage == name && !symbol.Local })
}
