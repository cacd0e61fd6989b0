package allocator

import (
	"fmt"

	"github.com/uprobe/uprobe/internal/model"
)

// signature names a function's leading arguments, by what they mean to a heap. "" is one that does not matter.
type signature []string

var (
	frees         = signature{model.HeapBlock}
	sized         = signature{model.HeapSize}
	counted       = signature{model.HeapCount, model.HeapSize}
	aligned       = signature{"", model.HeapSize}
	alignedStored = signature{model.HeapOut, "", model.HeapSize}
	moved         = signature{model.HeapBlock, model.HeapSize}
	movedCounted  = signature{model.HeapBlock, model.HeapCount, model.HeapSize}
	resized       = signature{model.HeapResized, model.HeapSize}
)

// args returns the values to read at the entry, as --arg would take them.
func (s signature) args() (args []string) {
	for i, name := range s {
		kind := "ptr"
		if name == model.HeapSize || name == model.HeapCount {
			kind = "size_t"
		}
		if name != "" {
			args = append(args, fmt.Sprintf("%s=arg%d:%s", name, i+1, kind))
		}
	}
	return args
}

// function is one that an allocator may define.
type function struct {
	linkage   string
	signature signature
}

// cFunctions are those of C, POSIX, glibc and jemalloc. Of several names for one code, the first is shown.
var cFunctions = []function{
	{"malloc", sized},
	{"calloc", counted},
	{"realloc", moved},
	{"reallocarray", movedCounted},
	{"aligned_alloc", aligned},
	{"memalign", aligned},
	{"posix_memalign", alignedStored},
	{"valloc", sized},
	{"pvalloc", sized},
	{"mallocx", sized},
	{"rallocx", moved},
	{"xallocx", resized},
	{"free", frees},
	{"cfree", frees},
	{"free_sized", frees},
	{"free_aligned_sized", frees},
	{"dallocx", frees},
	{"sdallocx", frees},
}

// prefixes are those of jemalloc as redis and Rust bundle it, and of tcmalloc's and mimalloc's own names.
var prefixes = []string{"", "je_", "_rjem_", "tc_", "mi_"}

// family returns every function that is looked for.
func family() (all []function) {
	for _, prefix := range prefixes {
		for _, fn := range cFunctions {
			all = append(all, function{prefix + fn.linkage, fn.signature})
		}
	}
	// The mangled parameters after the first. size_t is m on 64-bit machines and j on others.
	const nothrow, alignment = "RKSt9nothrow_t", "St11align_val_t"
	options := []string{"", nothrow, alignment, alignment + nothrow}
	for _, start := range []string{"_Znwm", "_Znam", "_Znwj", "_Znaj"} {
		for _, rest := range options {
			all = append(all, function{start + rest, sized})
		}
	}
	for _, start := range []string{"_ZdlPv", "_ZdaPv"} {
		for _, rest := range append(options, "m", "j", "m"+alignment, "j"+alignment) {
			all = append(all, function{start + rest, frees})
		}
	}
	return all
}
