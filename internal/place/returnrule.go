package place

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/code"
	"github.com/uprobe/uprobe/internal/procs"
	"github.com/uprobe/uprobe/internal/seccomp"
	"github.com/uprobe/uprobe/internal/target"
)

// returnRule decides where a kernel return probe is safe.
type returnRule struct {
	*audience
	programs map[*target.File]programFacts
}

// programFacts is what is known of every process that maps a file.
type programFacts struct {
	// unwinds is why such a process may unwind or switch stacks, or "".
	unwinds string
	// loadsCode says that it may gain an unwinder later.
	loadsCode bool
	// sandboxed says that it may have a seccomp filter.
	sandboxed bool
}

// KernelReturnDanger returns why a kernel return probe at the site could kill its program, or "".
func KernelReturnDanger(site *target.Site, opts Options) (string, error) {
	program, err := site.File.Code()
	if err != nil {
		return "", err
	}
	return NewPlacer(opts).returns.danger(site, program), nil
}

// danger returns why a kernel return probe on the function could kill a process, or "".
func (r *returnRule) danger(site *target.Site, program *code.Program) string {
	if site.File.IsGo(site.Address) {
		return "the Go runtime walks and moves stacks"
	}
	if why := program.ForbidsReturnProbe(site.Func); why != "" {
		return why
	}
	if r.mayHaveShadowStacks(site.File) {
		return "the program may have a shadow stack, which not every kernel updates for such a probe"
	}
	facts := r.facts(site.File)
	if facts.sandboxed && site.File.ELF().Machine == elf.EM_X86_64 && seccomp.ThreatensReturnProbes() {
		return "on this kernel it makes a system call that a seccomp filter may forbid"
	}
	if facts.unwinds == "" {
		return ""
	}
	if why := program.MayUnwind(site.Func); why != "" {
		return why + ", and " + facts.unwinds
	}
	return ""
}

// doubt returns why the function's own exits are better, though a kernel return probe is allowed, or "".
func (r *returnRule) doubt(site *target.Site, program *code.Program) string {
	switch {
	case program.Recursive(site.Func):
		return "it is recursive, and the kernel follows only 64 nested returns"
	case r.facts(site.File).loadsCode && program.MayUnwind(site.Func) != "":
		return "the program can load code that unwinds"
	}
	return ""
}

func (r *returnRule) facts(file *target.File) programFacts {
	facts, ok := r.programs[file]
	if !ok {
		facts = r.examine(file.File)
		if r.programs == nil {
			r.programs = map[*target.File]programFacts{}
		}
		r.programs[file] = facts
	}
	return facts
}

// examine knows a program only if the file is one. A library's probes also
// fire in bystanders, and in whatever the traced program starts.
func (r *returnRule) examine(file *elfsym.File) programFacts {
	if !IsProgram(file) {
		return programFacts{unwinds: "any program may use this library", sandboxed: true}
	}
	facts := programFacts{sandboxed: seccomp.Filtered(r.pid) || len(file.Needed()) == 0}
	facts.add(file)
	libraries, err := r.libraries(file)
	if err != nil && facts.unwinds == "" {
		facts.unwinds = fmt.Sprintf("its libraries are not all known (%v)", err)
	}
	for _, path := range libraries {
		if facts.unwinds != "" {
			break
		}
		library, err := elfsym.Open(path)
		if err != nil {
			facts.unwinds = fmt.Sprintf("a library cannot be checked (%v)", err)
			break
		}
		facts.add(library)
		library.Close()
	}
	return facts
}

func (f *programFacts) add(file *elfsym.File) {
	if why := code.Unwinds(file); why != "" && f.unwinds == "" {
		f.unwinds = filepath.Base(file.Path()) + " " + why
	}
	f.loadsCode = f.loadsCode || code.LoadsCode(file)
	f.sandboxed = f.sandboxed || slices.ContainsFunc(file.Imports(), func(name string) bool {
		return name == "prctl" || name == "syscall" || strings.HasPrefix(name, "seccomp_")
	})
}

// libraries returns what the process has really mapped, or else what the loader would.
func (r *returnRule) libraries(program *elfsym.File) ([]string, error) {
	if r.pid == 0 {
		return program.Libraries()
	}
	return procs.CodeFiles(r.pid)
}

// IsProgram tells a program from a library.
func IsProgram(file *elfsym.File) bool {
	headers := file.ELF()
	if headers.Type == elf.ET_EXEC {
		return true
	}
	if file.Soname() != "" {
		return false
	}
	flags, _ := file.DynamicValue(elf.DT_FLAGS_1)
	return elf.DynFlag1(flags)&elf.DF_1_PIE != 0 ||
		slices.ContainsFunc(headers.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
