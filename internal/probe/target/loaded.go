package target

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Loaded returns a set without sites, whose files are all that hold the scope's code, and then the named ones.
// The former are those that its processes have mapped, or that its command would load. The caller closes it.
func Loaded(named []string, opts Options) (*Set, error) {
	f, err := newFinder(opts)
	if err != nil {
		return nil, err
	}
	if opts.Scope.HasCommand() {
		err = f.openCommand(opts.Scope.Command)
	} else {
		err = f.openAllMapped()
	}
	for _, name := range named {
		if err == nil {
			_, err = f.open(name)
		}
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return &Set{files: f.files}, nil
}

// Files returns those that the set holds open.
func (s *Set) Files() []*File { return s.files }

// openAllMapped opens the files of the scope's processes. Code can be mapped from files that are not ELF,
// so those that fail are passed over, unless all do.
func (f *finder) openAllMapped() (err error) {
	for _, p := range f.distinctMembers() {
		for _, m := range p.mappings {
			_, err = f.openMapping(m)
		}
	}
	if len(f.files) > 0 {
		return nil
	}
	return fmt.Errorf("cannot read the code of %v: %w", f.scope, cmp.Or(err, os.ErrNotExist))
}

// openCommand opens the command's program and its libraries. Where the command is a script or starts with env,
// it also opens those of the program that is really meant.
func (f *finder) openCommand(command []string) error {
	path, err := f.host.LookPath(command[0])
	if err != nil {
		return fmt.Errorf("cannot run %s: %w", command[0], cmp.Or(errors.Unwrap(err), err))
	}
	if interpreter := shebang(path); len(interpreter) > 0 {
		command = interpreter
		path = command[0]
	}
	if _, err := f.open(path); err != nil {
		return err
	}
	paths := f.linkedBy(path)
	if filepath.Base(path) == "env" {
		paths = append(paths, f.startedByEnv(command[1:])...)
	}
	for _, path := range paths {
		_, _ = f.open(path) // the loader will complain of one that is missing
	}
	return nil
}

// startedByEnv returns the files that env's arguments preload, and those of the program that they name.
func (f *finder) startedByEnv(args []string) (paths []string) {
	for _, arg := range args {
		if preloads, ok := strings.CutPrefix(arg, "LD_PRELOAD="); ok {
			paths = append(paths, strings.Fields(strings.ReplaceAll(preloads, ":", " "))...)
		}
		if _, err := f.host.LookPath(arg); err == nil && !strings.Contains(arg, "=") {
			return append(paths, f.linkedBy(arg)...)
		}
	}
	return paths
}

// shebang returns the words after a script's #!, or nil.
func shebang(path string) []string {
	const longest = 256 // the kernel reads no more
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, longest)).ReadString('\n')
	interpreter, isScript := strings.CutPrefix(line, "#!")
	if !isScript {
		return nil
	}
	return strings.Fields(interpreter)
}
