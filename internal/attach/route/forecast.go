package route

import (
	"bytes"
	"cmp"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/linux/rootfs"
)

// The kernel takes perf's events off a process at any exec that leaves it undumpable, and nothing can hold the
// process until they are back. An instance never loses one, but slows bystanders. So the route depends on whether
// such an exec is in sight. What is judged here is only that choice: an escape that was not foreseen is still reported.

// A forecast says how likely the traced processes are to escape from perf.
type forecast struct {
	// startsPrograms says that one of them may exec, so that an escape cannot be ruled out.
	startsPrograms bool
	// escape describes a sign that one will escape, and is "" if there is none.
	escape string
}

var (
	execFunctions = []string{
		"execl", "execle", "execlp", "execv", "execve", "execveat", "execvp", "execvpe", "fexecve",
		"popen", "posix_spawn", "posix_spawnp", "pidfd_spawn", "pidfd_spawnp", "system", "wordexp",
	}
	// effectiveIDWords name the ways to make an effective id differ from the real one: in C, Go and setpriv.
	effectiveIDWords = []string{
		"seteuid", "setegid", "setreuid", "setregid", "setresuid", "setresgid",
		"syscall.Seteuid", "syscall.Setegid", "syscall.Setreuid", "syscall.Setregid", "syscall.Setresuid", "syscall.Setresgid",
		"--euid", "--egid", "--ruid", "--rgid",
	}
	// wordPattern finds what could be a path or a name in a command line or a script.
	wordPattern = regexp.MustCompile(`[\pL\pN_./+@-]+`)
)

const (
	// These bound the search for the names of programs.
	maxConstantBytes = 4 << 20
	maxWords         = 4096
	maxScriptBytes   = 64 << 10
	// interpreterExports is how many functions a program must export to be taken for an interpreter, such as
	// bash or python. Those import all that a script might call, which says nothing of what this script does.
	interpreterExports = 100
)

func (r Request) forecastEscapes() forecast {
	var all forecast
	for _, starter := range r.starters() {
		if r.Scope.HasCommand() { // its first exec is certain
			all.escape = cmp.Or(undumpableProgram(starter.program), differingIDs(starter.ids))
		}
		if all.escape != "" {
			return all
		}
		if !slices.ContainsFunc(starter.code, mayStartPrograms) {
			continue
		}
		all.startsPrograms = true
		all.escape = starter.signOfEscape()
		if all.escape != "" {
			return all
		}
	}
	// A probed program is likely to be among those that are started.
	for _, file := range r.Files {
		if all.startsPrograms && all.escape == "" && file.IsProgram() {
			all.escape = undumpableProgram(file.Path())
		}
	}
	return all
}

// A starter is a traced process, or the command, as one that may start other programs.
type starter struct {
	program string
	// code has the program and its libraries.
	code []string
	argv []string
	// root and cwd are where its paths start. An empty root is our own.
	root, cwd string
	// searchPath is where a program that is named without a folder is looked for.
	searchPath string
	ids        procs.IDs
}

func (r Request) starters() []starter {
	if r.Scope.HasCommand() {
		return []starter{r.commandAsStarter()}
	}
	var starters []starter
	seen := map[string]bool{}
	for _, pid := range r.tracedProcesses() {
		if !slices.Contains(r.Scope.Pids, pid) && r.Host.IsOurAncestor(pid) {
			continue // such as the sudo that started us
		}
		ids, err := r.Host.IDs(pid)
		argv := r.Host.Arguments(pid)
		likeness := fmt.Sprintf("%q %v %q", r.Host.Program(pid), ids, argv) // a server's workers are all alike
		if err != nil || seen[likeness] {
			continue
		}
		seen[likeness] = true
		code, _ := r.Host.CodeFiles(pid) // one that has exited starts nothing
		dir := fmt.Sprintf("/proc/%d", pid)
		starters = append(starters, starter{
			program: dir + "/exe", code: code, argv: argv, ids: ids,
			root: dir + "/root", cwd: dir + "/cwd", searchPath: r.Host.Getenv("PATH"),
		})
	}
	return starters
}

func (r Request) commandAsStarter() starter {
	argv := r.Scope.Command
	path, _ := r.Host.LookPath(argv[0]) // a failure shows when it is started
	command := starter{program: path, code: []string{path}, argv: argv, cwd: ".", searchPath: r.Host.Getenv("PATH")}
	command.ids, _ = r.Host.IDs(os.Getpid())
	if r.User != nil {
		command.ids = procs.IDs{RealUser: r.User.UID, EffectiveUser: r.User.UID, SavedUser: r.User.UID}
	}
	if program, err := elfsym.Open(path); err == nil {
		defer program.Close()
		libraries, _ := r.Host.Libraries(program) // those that are found are enough
		command.code = append(command.code, libraries...)
	}
	return command
}

// signOfEscape looks at the ids, and at the programs named in the program, its command line and the scripts in that.
func (st *starter) signOfEscape() string {
	if sign := differingIDs(st.ids); sign != "" {
		return sign
	}
	if st.ids.MayChange() && changesEffectiveID(st.program) {
		return filepath.Base(st.argv[0]) + " can change its effective user or group"
	}
	words := slices.Clone(st.argv) // whole, as a path may hold any character
	words = append(words, wordPattern.FindAllString(strings.Join(st.argv, " "), maxWords)...)
	words = append(words, pathsIn(st.program)...)
	seen := map[string]bool{}
	for i := 0; i < len(words) && len(seen) < maxWords; i++ {
		word := words[i]
		if seen[word] {
			continue
		}
		seen[word] = true
		unqualified := word[strings.LastIndex(word, ".")+1:] // as in os.seteuid
		if st.ids.MayChange() && slices.Contains(effectiveIDWords, unqualified) {
			return "the command or its script mentions " + word
		}
		for _, path := range st.filesNamed(word) {
			if sign := undumpableProgram(path); sign != "" {
				return sign
			}
			if st.ids.MayChange() && changesEffectiveID(path) {
				return word + " can change its effective user or group"
			}
			words = append(words, wordPattern.FindAllString(scriptText(path, i == 1 && isInterpreter(st.program)), maxWords)...)
		}
	}
	return ""
}

// pathsIn returns the paths that start a program's constant strings, such as those that it passes to exec or system.
func pathsIn(program string) (paths []string) {
	file, err := elfsym.Open(program)
	if err != nil {
		return nil
	}
	defer file.Close()
	section := file.ELF().Section(".rodata")
	if section == nil || section.Size > maxConstantBytes {
		return nil
	}
	constants, _ := section.Data() // a damaged section names nothing
	for constant := range strings.SplitSeq(string(constants), "\x00") {
		word, _, _ := strings.Cut(constant, " ")
		if strings.HasPrefix(word, "/") || strings.HasPrefix(word, "./") {
			paths = append(paths, word)
		}
	}
	return paths
}

// filesNamed returns the regular files that a word could stand for.
func (st *starter) filesNamed(word string) []string {
	paths := []string{filepath.Join(st.cwd, word)}
	switch {
	case filepath.IsAbs(word):
		paths = []string{rootfs.Join(st.root, word)}
	case !strings.Contains(word, "/"):
		for _, dir := range filepath.SplitList(st.searchPath) {
			paths = append(paths, rootfs.Join(st.root, filepath.Join(dir, word)))
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular() || info.Size() == 0 // reading a file of /proc can block
	})
}

// scriptText returns the text of a script, and "" for any other file. An interpreter's operand needs no #! line.
func scriptText(path string, firstOperand bool) string {
	if info, err := os.Stat(path); err != nil || info.Size() > maxScriptBytes {
		return ""
	}
	content, _ := os.ReadFile(path)
	if bytes.HasPrefix(content, []byte("#!")) || firstOperand && !bytes.Contains(content, []byte{0}) {
		return string(content)
	}
	return ""
}

func differingIDs(ids procs.IDs) string {
	if ids.Differ() {
		return "the effective user or group is not the real one"
	}
	return ""
}

// undumpableProgram says what about a file makes some user's exec of it leave the process undumpable, or returns "".
func undumpableProgram(path string) string {
	const read, execute = 0o444, 0o111
	info, err := os.Stat(path)
	if err != nil || info.Mode()&execute == 0 {
		return ""
	}
	mode := info.Mode()
	_, capabilitiesErr := unix.Getxattr(path, "security.capability", nil)
	switch {
	case mode&(fs.ModeSetuid|fs.ModeSetgid) != 0:
		return path + " is a set-id program"
	case capabilitiesErr == nil:
		return path + " has file capabilities"
	case mode&execute&^(mode&read>>2) != 0:
		return path + " may be run by users who may not read it"
	}
	return ""
}

// mayStartPrograms is false for a file that makes its system calls through libc, and imports none that execs.
func mayStartPrograms(path string) bool {
	file, err := elfsym.Open(path)
	if err != nil {
		return true // a script
	}
	defer file.Close()
	if isStandalone(file) {
		return true
	}
	return slices.ContainsFunc(file.Imports(), func(name string) bool { return slices.Contains(execFunctions, name) })
}

// isStandalone reports a program whose imports do not show its system calls: a static one, or one in Go.
func isStandalone(file *elfsym.File) bool {
	return file.IsProgram() && len(file.Needed()) == 0 || file.ELF().Section(".go.buildinfo") != nil
}

// changesEffectiveID reports a program that has the code to part its effective ids from its real ones.
func changesEffectiveID(path string) bool {
	file, err := elfsym.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	names := file.Imports()
	if isStandalone(file) {
		symbols, _ := file.ELF().Symbols() // the linker kept only those in use
		for _, symbol := range symbols {
			names = append(names, symbol.Name)
		}
	}
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(effectiveIDWords, name) }) &&
		!exportsMuch(file)
}

// isInterpreter reports a program that may take a plain text for a script. Any other takes it for data.
func isInterpreter(path string) bool {
	file, err := elfsym.Open(path)
	if err != nil {
		return true // a script, which may pass its operand on
	}
	defer file.Close()
	name := filepath.Base(file.Path())
	return exportsMuch(file) || strings.HasSuffix(name, "sh") || name == "busybox"
}

func exportsMuch(file *elfsym.File) bool {
	dynamic, _ := file.ELF().DynamicSymbols()
	exports := slices.DeleteFunc(dynamic, func(symbol elf.Symbol) bool {
		return symbol.Section == elf.SHN_UNDEF || elf.ST_TYPE(symbol.Info) != elf.STT_FUNC
	})
	return len(exports) >= interpreterExports
}
