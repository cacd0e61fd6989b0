package flow

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
)

// maxScanned bounds the code that is searched for a switch of stacks.
const maxScanned = 64 << 20

// unwinders lists the functions that walk a stack or run code on another.
// The kernel copes with a longjmp up the stack, but programs also build threads and coroutines from it.
var unwinders = []string{
	"_Unwind_RaiseException", "swapcontext", "setcontext", "makecontext", "getcontext", "backtrace",
	"pthread_cancel", "pthread_exit", "thrd_exit", "_Unwind_Resume", "_Unwind_ForcedUnwind", "_Unwind_Backtrace",
	"__cxa_throw", "__cxa_rethrow", "__gxx_personality_v0", "jump_fcontext", "__morestack",
	"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk",
}

// loaders lists the functions that give a program code which its imports do not show.
var loaders = []string{"dlopen", "dlmopen", "dlsym", "dlvsym"}

// IsCLibrary reports whether a soname is that of a part of the shared C library. That defines all the functions
// that matter here, and uses them only when asked to, so it is other files' imports that tell.
func IsCLibrary(soname string) bool {
	return slices.ContainsFunc(
		[]string{"libc.so", "libc.musl-", "ld-linux", "ld-musl-", "ld64.so", "libpthread.so", "libdl.so", "librt.so", "libm.so"},
		func(prefix string) bool { return strings.HasPrefix(soname, prefix) })
}

func isStatic(file *elfsym.File) bool { return len(file.Needed()) == 0 && file.Soname() == "" }

func holdsGo(file *elfsym.File) bool {
	return file.ELF().Section(".go.buildinfo") != nil || file.ELF().Section(".gopclntab") != nil
}

func defines(file *elfsym.File, name string) bool {
	symbols, _ := file.Named(name)
	return len(symbols) > 0
}

func firstImported(file *elfsym.File, names []string) string {
	imports := file.Imports()
	for _, name := range names {
		if slices.Contains(imports, name) {
			return name
		}
	}
	return ""
}

// Unwinds says how file may make a process unwind or switch stacks, in words that follow the file's name.
// It returns "" if the file holds and imports no unwinder, no context switch and no Go runtime.
func Unwinds(file *elfsym.File) (why string) {
	headers := file.ELF()
	if IsCLibrary(file.Soname()) {
		return ""
	}
	if name := firstImported(file, unwinders); name != "" {
		return "imports " + name
	}
	switch {
	case holdsGo(file):
		return "holds the Go runtime"
	case headers.Section(".gcc_except_table") != nil, headers.Section(".ARM.extab") != nil:
		return "has exception handlers"
	case len(headers.Sections) == 0:
		return "has no sections to show what it holds"
	case isStatic(file) && headers.Section(".symtab") == nil:
		return "is static and stripped, so it may hold an unwinder"
	}
	// Any other unwinder or context switch that the file holds is found by its code.
	defined := unwinders[:1]
	if isStatic(file) {
		defined = unwinders
	}
	for _, name := range defined {
		if defines(file, name) {
			return "holds " + name
		}
	}
	p, err := New(file)
	if err != nil {
		return "cannot be read"
	}
	return p.findStackSwitch()
}

// findStackSwitch finds coroutines that bring their own assembly.
func (p *Program) findStackSwitch() (why string) {
	if p.decoder == nil {
		return ""
	}
	var scanned uint64
	for _, s := range p.file.ELF().Sections {
		if s.Flags&elf.SHF_EXECINSTR == 0 {
			continue
		}
		scanned += min(s.Size, maxScanned)
		if scanned >= maxScanned {
			return "is too large to search for a switch of stacks"
		}
		for done := uint64(0); done < s.Size && why == ""; done += blockSize {
			const overlap = 4
			code := p.image.bytes(s.Addr+done, min(blockSize+overlap, s.Size-done))
			p.decoder.StackSwitches(code, s.Addr+done, func(at uint64) {
				if why == "" && p.maySwitchStack(at) {
					why = "may switch stacks near " + p.place(at)
				}
			})
		}
	}
	return why
}

func (p *Program) maySwitchStack(at uint64) bool {
	r := p.regionAt(at)
	if r == nil {
		return true
	}
	b := p.analyse(r).main()
	i, ok := b.holding(at)
	return !ok || p.switchesStack(r, b.insts[i], b.inspect(i))
}

// LoadsCode reports whether file may load or look up code while it runs, which may then do anything.
func LoadsCode(file *elfsym.File) bool {
	switch {
	case IsCLibrary(file.Soname()):
		return false
	case isStatic(file):
		return file.ELF().Section(".symtab") == nil || defines(file, loaders[0])
	}
	return firstImported(file, loaders) != ""
}
