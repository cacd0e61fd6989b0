package target

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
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
		err = f.openMapped()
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

// openMapped opens the files of the processes and their descendants. Code can be mapped from files that are not ELF,
// so those that fail are passed over, unless all do.
func (f *finder) openMapped() (err error) {
	pids := slices.Clone(f.scope.Pids)
	if !f.scope.NoChildren {
		for _, pid := range f.scope.Pids {
			pids = append(pids, f.host.Descendants(pid)...)
		}
	}
	for _, pid := range pids {
		p, readErr := readProcess(f.host, pid)
		if readErr != nil {
			continue // it has exited
		}
		for _, m := range p.mappings {
			err = f.openMapping(m)
		}
	}
	if len(f.files) > 0 {
		return nil
	}
	return fmt.Errorf("cannot read the code of %v: %w", f.scope, cmp.Or(err, os.ErrNotExist))
}

// openMapping opens the very inode, as processes may have different files under one name.
func (f *finder) openMapping(m *mapping) error {
	info, err := os.Stat(m.openable())
	if err != nil {
		return err
	}
	if slices.ContainsFunc(f.files, func(file *File) bool { return os.SameFile(file.info, info) }) {
		return nil
	}
	opened, err := m.open(elfsym.WithDebugDirs(f.debugDirs...))
	if err == nil {
		f.files = append(f.files, newFile(opened, info, m))
	}
	return err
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
