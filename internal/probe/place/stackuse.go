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

// stackUse is what the processes that run a file's code may do to their stacks. Each field says why, or is "".
type stackUse struct {
	// unsafe rules out a kernel return probe on every function. Once it is set, the other fields are incomplete.
	unsafe string
	// unwinds means that a process may unwind its stack or switch to another.
	unwinds string
	// interrupts means that it may run other code in the middle of any function.
	interrupts string
}

func (u *fileUsers) stackUse(file *target.File) *stackUse {
	if u.programs[file] == nil {
		u.programs[file] = u.examine(file)
	}
	return u.programs[file]
}

// examine reads the file and everything that is loaded with it.
func (u *fileUsers) examine(file *target.File) *stackUse {
	paths, unknown := u.libraries(file)
	if unknown != "" {
		return &stackUse{unsafe: unknown}
	}
	files := []*elfsym.File{file.File}
	for _, path := range paths {
		library, err := elfsym.Open(path)
		if err != nil {
			return &stackUse{unsafe: fmt.Sprintf("a library cannot be checked (%v)", err)}
		}
		defer library.Close()
		files = append(files, library)
	}
	// The imports are quick to read, so all of them come before any code is searched.
	if i := slices.IndexFunc(files, flow.LoadsCode); i >= 0 {
		return &stackUse{unsafe: filepath.Base(files[i].Path()) + " can load code that unwinds or switches stacks"}
	}
	use := &stackUse{}
	for _, each := range files {
		name := filepath.Base(each.Path())
		signals := flow.Signals(each)
		if signals.AlternateStack != "" {
			use.unsafe = fmt.Sprintf("a signal handler may run on another stack, as %s %s", name, signals.AlternateStack)
			break
		}
		if use.interrupts == "" && signals.Interrupts != "" {
			use.interrupts = name + " " + signals.Interrupts
		}
		if use.unwinds != "" {
			continue
		}
		if why := flow.Unwinds(each); why != "" {
			use.unwinds = name + " " + why
		}
	}
	return use
}

// libraries returns the other files whose code is in a process with this one's, or why they are not known.
func (u *fileUsers) libraries(file *target.File) (paths []string, unknown string) {
	switch {
	case !file.IsProgram():
		return nil, "any program may use this library, and some unwind or switch stacks"
	case !u.host.Known():
		for _, name := range file.Needed() {
			if !flow.IsCLibrary(name) {
				return nil, "the " + name + " of the machine that runs the script is not known"
			}
		}
		return nil, ""
	case len(u.scope.Command) > 0 && !u.commandIs(file):
		return nil, u.scope.Command[0] + " may start the program with other libraries"
	case len(u.scope.Command) > 0 && u.host.Getenv("LD_AUDIT") != "":
		return nil, "LD_AUDIT adds libraries to the program"
	}
	var err error
	if len(u.scope.Pids) == 1 {
		paths, err = u.host.CodeFiles(u.scope.Pids[0])
	} else {
		paths, err = u.host.Libraries(file.File)
	}
	if err != nil {
		return nil, fmt.Sprintf("its libraries are not all known (%v)", err)
	}
	// Those that are running already may have been started with other libraries.
	for _, pid := range u.processes(file) {
		mapped, _ := u.host.CodeFiles(pid) // one that has ended has none
		paths = append(paths, mapped...)
	}
	return distinctFiles(paths, file), ""
}

// commandIs reports whether the command is the file itself, rather than something that starts it.
func (u *fileUsers) commandIs(file *target.File) bool {
	path, _ := u.host.LookPath(u.scope.Command[0]) // a failure shows when it is started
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
