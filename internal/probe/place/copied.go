package place

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/text/cmdline"
)

// copies says where the traced process runs a file's code from. The kernel knows a breakpoint by the file that
// is mapped there. A copy made under a probe keeps the breakpoint, and the process dies of SIGTRAP when it gets there.
// In a copy made earlier, the probe never fires.
type copies struct {
	// copier is what will copy the code, or "".
	copier string
	// users are the traced processes that have the file mapped.
	users []mappedIn
}

type mappedIn struct {
	pid      int
	mappings []procs.Mapping
}

func (p *Placer) tracedMappings(file *target.File) (users []mappedIn) {
	for _, pid := range target.Members(p.opts.Scope, p.opts.Host) {
		mappings := p.opts.Host.MappingsOf(pid, file.OSFile())
		// A descendant that only reads the file, as a linker does, maps it in one piece.
		if len(mappings) > 1 || len(mappings) == 1 && slices.Contains(p.opts.Scope.Pids, pid) {
			users = append(users, mappedIn{pid, mappings})
		}
	}
	return users
}

// checkCopied refuses a site whose code is known to run from a copy.
func (p *Placer) checkCopied(site *target.Site) error {
	found, ok := p.copied[site.File]
	if !ok {
		found.copier = p.findCopier(site.File)
		if len(p.opts.Scope.Pids) > 0 && p.opts.Host.Known() {
			found.users = p.tracedMappings(site.File)
		}
		p.copied[site.File] = found
	}
	offset, err := site.File.Offset(site.Address)
	switch {
	case err != nil:
		return err
	case found.copier != "" && !p.opts.Unchecked:
		return diag.Failf("%s runs the code from a copy, in which a breakpoint kills the program with SIGTRAP",
			found.copier).
			Hintf("run it without that")
	}
	for _, user := range found.users {
		if !procs.TakesBreakpoint(user.mappings, uint64(offset)) {
			return fmt.Errorf("process %d has moved that code to other memory, as for huge pages, or made it writable, "+
				"so the probe would never fire", user.pid)
		}
	}
	return nil
}

// emulator matches the name or path of a program that translates the code of another. Valgrind's tools are in a
// folder of that name.
var emulator = regexp.MustCompile(`(^|/)(valgrind(\.bin|/[^/]+)?|qemu-(x86_64|i386|aarch64|arm|riscv64|ppc64le|s390x)(-static)?)$`)

func (p *Placer) findCopier(file *target.File) string {
	programs := cmdline.Programs(p.opts.Scope.Command)
	for _, pid := range p.opts.Scope.Pids {
		programs = append(programs, p.opts.Host.Program(pid))
	}
	if i := slices.IndexFunc(programs, emulator.MatchString); i >= 0 && !emulator.MatchString(file.Path()) {
		return programs[i]
	}
	// Node keeps the code that does the moving in this section.
	isNode := p.opts.Scope.HasCommand() && file.ELF().Section("lpstub") != nil
	if isNode && usesLargePages(p.opts.Host.Getenv("NODE_OPTIONS"), p.opts.Scope.Command) {
		return "node with --use-largepages"
	}
	return ""
}

// usesLargePages reads the option as node does: the last one counts, and the command line comes after NODE_OPTIONS.
func usesLargePages(nodeOptions string, command []string) bool {
	words := cmdline.Words(append([]string{nodeOptions}, command...))
	mode := ""
	for i, word := range words {
		name, value, joined := strings.Cut(strings.TrimPrefix(word, "NODE_OPTIONS="), "=")
		if strings.ReplaceAll(name, "_", "-") != "--use-largepages" {
			continue
		}
		if !joined && i+1 < len(words) {
			value = words[i+1]
		}
		mode = value
	}
	return mode == "on" || mode == "silent"
}
