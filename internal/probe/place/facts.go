package place

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// programFacts is what the processes that run a file's code may do to their stacks. Each field says why, or is "".
type programFacts struct {
	// unsafe rules out a kernel return probe on every function. Once it is set, the other fields are incomplete.
	unsafe string
	// unwinds means that a process may unwind its stack or switch to another.
	unwinds string
	// interrupts means that it may run other code in the middle of any function.
	interrupts string
}

func (a *audience) facts(file *target.File) *programFacts {
	if a.programs[file] == nil {
		a.programs[file] = a.examine(file)
	}
	return a.programs[file]
}

// examine reads the file and everything that is loaded with it.
func (a *audience) examine(file *target.File) *programFacts {
	paths, unknown := a.libraries(file)
	if unknown != "" {
		return &programFacts{unsafe: unknown}
	}
	files := []*elfsym.File{file.File}
	for _, path := range paths {
		library, err := elfsym.Open(path)
		if err != nil {
			return &programFacts{unsafe: fmt.Sprintf("a library cannot be checked (%v)", err)}
		}
		defer library.Close()
		files = append(files, library)
	}
	// The imports are quick to read, so all of them come before any code is searched.
	if i := slices.IndexFunc(files, flow.LoadsCode); i >= 0 {
		return &programFacts{unsafe: filepath.Base(files[i].Path()) + " can load code that unwinds or switches stacks"}
	}
	facts := &programFacts{}
	for _, each := range files {
		name := filepath.Base(each.Path())
		signals := flow.Signals(each)
		if signals.AlternateStack != "" {
			facts.unsafe = fmt.Sprintf("a signal handler may run on another stack, as %s %s", name, signals.AlternateStack)
			break
		}
		if facts.interrupts == "" && signals.Interrupts != "" {
			facts.interrupts = name + " " + signals.Interrupts
		}
		if facts.unwinds != "" {
			continue
		}
		if why := flow.Unwinds(each); why != "" {
			facts.unwinds = name + " " + why
		}
	}
	return facts
}

// libraries returns the other files whose code is in a process with this one's, or why they are not known.
func (a *audience) libraries(file *target.File) (paths []string, unknown string) {
	switch {
	case !IsProgram(file.File):
		return nil, "any program may use this library, and some unwind or switch stacks"
	case !a.host.Known():
		for _, name := range file.Needed() {
			if !flow.IsCLibrary(name) {
				return nil, "the " + name + " of the machine that runs the script is not known"
			}
		}
		return nil, ""
	case len(a.scope.Command) > 0 && !a.commandIs(file):
		return nil, a.scope.Command[0] + " may start the program with other libraries"
	case len(a.scope.Command) > 0 && a.host.Getenv("LD_AUDIT") != "":
		return nil, "LD_AUDIT adds libraries to the program"
	}
	var err error
	if a.scope.Pid == 0 {
		paths, err = a.host.Libraries(file.File)
	} else {
		paths, err = a.host.CodeFiles(a.scope.Pid)
	}
	if err != nil {
		return nil, fmt.Sprintf("its libraries are not all known (%v)", err)
	}
	// Those that are running already may have been started with other libraries.
	for _, pid := range a.processes(file) {
		mapped, _ := a.host.CodeFiles(pid) // one that has ended has none
		paths = append(paths, mapped...)
	}
	return distinctFiles(paths, file), ""
}

// commandIs reports whether the command is the file itself, rather than something that starts it.
func (a *audience) commandIs(file *target.File) bool {
	path, _ := a.host.LookPath(a.scope.Command[0]) // a failure shows when it is started
	command, _ := os.Stat(path)
	probed, _ := file.OSFile().Stat()
	return os.SameFile(command, probed)
}

// distinctFiles keeps one path for each file other than the program. It keeps those that cannot be examined.
func distinctFiles(paths []string, program *target.File) []string {
	own, _ := program.OSFile().Stat()
	seen := []os.FileInfo{own}
	return slices.DeleteFunc(paths, func(path string) bool {
		info, _ := os.Stat(path) // nil is the same as no other file
		if slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			return true
		}
		seen = append(seen, info)
		return false
	})
}
