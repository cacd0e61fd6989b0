// Package silence explains why a run had no hits.
package silence

import (
	"debug/elf"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/attach/instance"
	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// Evidence is what is known of a finished run whose probes are still defined.
type Evidence struct {
	Scope    model.Scope
	Instance instance.Private
	Layout   *pack.Layout
	// Confined says that the breakpoints were in the traced processes alone.
	Confined bool
	End      model.End
	// Command is nil unless the run started one. Trapped says that it died of SIGTRAP.
	Command *launch.Command
	Trapped bool
	// Debugger is a clause that says which debugger was on the traced processes, or "".
	Debugger string
}

// Explain says why a run that lost nothing delivered no record.
// It never says that a function was not called, as a compiler can compute a call away and leave no sign of it.
func (e Evidence) Explain() string {
	for _, explain := range []func() string{e.whyUnrecorded, e.whyCutOff, e.whyUnprobed} {
		if why := explain(); why != "" {
			return "No hits: " + why + "."
		}
	}
	unreached := "none of the probes was reached"
	if len(e.Layout.Table.ShownFuncs()) == 1 {
		unreached = "no probe on " + e.Layout.Probes[0].Site.Name + " was reached"
	}
	if e.Scope.NoChildren && len(e.Scope.Tids) == 0 {
		return "No hits: " + unreached + " in the process itself while tracing. Its children were left out, by --no-children."
	}
	return "No hits: " + unreached + " while tracing." + unseenCalls(e.Layout.Probes, len(e.Layout.Table.ShownFuncs()))
}

// whyUnrecorded is for probes that fired, or may have.
func (e Evidence) whyUnrecorded() string {
	hits, known := e.Instance.Hits(e.Layout, e.tracedProbes())
	times := text.Count(hits, "time")
	filtered := slices.ContainsFunc(e.Layout.Events, func(event pack.SharedEvent) bool { return event.Filter != "" })
	elsewhere := !e.Scope.IsEverything() && !e.Confined
	hasOneProcess := len(e.Scope.Pids) == 1 && len(e.Scope.Tids) == 0 || e.Scope.HasCommand()
	switch {
	case e.Scope.Comm != "" && !known:
		return "none was in " + e.Scope.String() + orFiltered(e.Layout)
	case hits > 0 && (e.Scope.Comm != "" || !e.Scope.IsEverything() && !hasOneProcess):
		return "the probes fired " + times + ", but never in " + e.Scope.String() + orFiltered(e.Layout)
	case !known && filtered:
		return "either the filter dropped them all, or there were none"
	case hits == 0:
		return ""
	case filtered && elsewhere:
		return "the probes fired " + times + ", but each hit was either in another process or dropped by the filter"
	case filtered:
		return "the probes fired " + times + ", and the filter dropped them all"
	case e.Layout.Probes[0].Role == model.RoleReturn && e.Layout.Probes[0].KernelReturn:
		return "the function was entered " + times + ", and did not return in a traced process"
	case !e.Scope.IsEverything():
		return "the probes fired " + times + ", but only in other processes than the traced one"
	}
	return "the probes fired " + times + ", but only just before or after recording"
}

func orFiltered(layout *pack.Layout) string {
	if layout.Table.Filtered {
		return ", unless the filter dropped it"
	}
	return ""
}

// tracedProbes returns a test for the probes of the traced sites. Those that follow tail calls fire for other callers too.
func (e Evidence) tracedProbes() func(tracefs.Probe) bool {
	type key struct {
		event  string
		offset uint64
	}
	traced := map[key]bool{}
	for _, d := range e.Layout.Definitions {
		role := d.Members[0].Role // an entry or a hit comes first on its instruction
		traced[key{d.Event.Name, d.Offset}] = !role.Shared() && role != model.RoleLoop
	}
	return func(p tracefs.Probe) bool { return traced[key{p.Event.Name, p.Offset}] }
}

// whyCutOff is for what happened to the files or the command during the run. The summary has given the details.
func (e Evidence) whyCutOff() string {
	switch {
	case e.Trapped:
		return "no probe fired before the SIGTRAP"
	case e.End.CutShort():
		return "no probe fired before tracing stopped"
	case len(e.End.Changed) > 0:
		return "no probe fired in the old " + e.End.Changed[0].Path
	case e.Command != nil && e.Command.Signal() != 0: // a moved probe misses a call that crashes early
		return "no probe fired before the command died of " + signalName(e.Command.Signal())
	}
	return ""
}

func signalName(signal unix.Signal) string {
	if name := unix.SignalName(signal); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", signal)
}

// whyUnprobed returns why the code may have run without its breakpoints, or the file not at all.
func (e Evidence) whyUnprobed() string {
	if e.Debugger != "" {
		return "no probe fired, but " + e.Debugger + ", and a debugger can erase probes"
	}
	for _, file := range e.Layout.Files() {
		if why := e.whyUnused(file); why != "" {
			return why
		}
		// Only a process of the same word size can ask for the kernel's verdict on an instruction beforehand.
		if (file.ELF().Class == elf.ELFCLASS64) != (strconv.IntSize == 64) {
			return "no probe fired; for a file of another word size than uprobe's, the kernel does not say if it refuses an instruction"
		}
	}
	return ""
}

// whyUnused returns why the traced processes may not have run their code from the file, or "".
func (e Evidence) whyUnused(file *elfsym.File) string {
	if e.Command != nil {
		return e.whyCommandMissed(file)
	}
	identity := procs.Identify(file.OSFile())
	var runners []int
	if len(e.Scope.Pids) > 0 {
		runners = procs.Scope{Pids: e.Scope.Pids, NoChildren: e.Scope.NoChildren}.Processes()
	} else {
		runners, _ = identity.Runners()
	}
	if len(runners) == 0 {
		return "no running process has " + file.Path() + " mapped"
	}
	for _, pid := range runners {
		mappings := identity.MappingsIn(pid)
		moved := func(d pack.Definition) bool { return d.File == file && !procs.TakesBreakpoint(mappings, d.Offset) }
		if len(mappings) > 0 && slices.ContainsFunc(e.Layout.Definitions, moved) {
			return fmt.Sprintf("process %d has moved probed code of %s to other memory, or made it writable", pid, file.Path())
		}
	}
	return ""
}

func (e Evidence) whyCommandMissed(file *elfsym.File) string {
	path, err := launch.Find(e.Scope.Command[0])
	if err != nil {
		return "no probe fired, and " + e.Scope.Command[0] + " is gone, so it is not known whether it used " + file.Path()
	}
	used := []string{path}
	if program, err := elfsym.Open(path); err == nil {
		libraries, _ := program.Libraries() // those that are found are enough
		used = append(used, libraries...)
		program.Close()
	}
	if slices.ContainsFunc(used, func(path string) bool { return procs.LeadsTo(path, file.OSFile()) }) {
		return ""
	}
	// A process that a copied breakpoint killed leaves no hit either, and only its parent learns of that.
	return fmt.Sprintf("%s is not %s and does not link it. "+
		"It is not known whether a process that it started ran that file, or how it ended", path, file.Path())
}

// unseenCalls returns a sentence, after a space, about the calls that reach no probe. It is "" if none are known of.
func unseenCalls(probes []place.Probe, functions int) string {
	some := func(holds func(*target.Site) bool) bool {
		return slices.ContainsFunc(probes, func(p place.Probe) bool {
			return !p.Role.Resumes() && !p.Role.Throws() && holds(p.Site)
		})
	}
	switch {
	case some(func(s *target.Site) bool { return s.Kind != target.Entry && s.Kind != target.Inlined }):
		return ""
	case some(func(s *target.Site) bool { return s.Return }):
		return " A call that does not return is not seen."
	case some(func(s *target.Site) bool { return s.IFunc }):
		return " An IFUNC can choose code that is not probed, such as the vDSO's."
	case !some(mayBeInlined):
		return ""
	case some(func(s *target.Site) bool { return s.File.Debug() == nil }):
		return " Calls that the compiler inlined are not seen, and without debug information they cannot be found."
	case functions > 1 || !coversInlines(probes):
		return " Calls that the compiler inlined are seen only by `trace` or `count` of the exact name, without returns."
	}
	return ""
}

// mayBeInlined is false for Go's assembly functions.
func mayBeInlined(site *target.Site) bool {
	fn, isGo := site.File.GoFunctionAt(site.Address)
	return !isGo || !fn.Assembly
}

// coversInlines reports whether the probes of one function, which has debug information, are on all its inlined copies.
func coversInlines(probes []place.Probe) bool {
	probed := map[elfsym.Address]bool{}
	for _, probe := range probes {
		probed[probe.Site.Address] = true
	}
	site := probes[0].Site
	data, err := site.File.DebugInfo()
	if err != nil {
		return false
	}
	copies, err := data.InlinesNamed(site.Name)
	return err == nil && !slices.ContainsFunc(copies, func(c debuginfo.Inline) bool { return !probed[c.Address] })
}
