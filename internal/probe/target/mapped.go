package target

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/rootfs"
	"github.com/uprobe/uprobe/internal/text/glob"
)

// readProcesses fails only for a process that the scope names.
func (f *finder) readProcesses() error {
	if len(f.scope.Pids) == 0 {
		f.processes = f.distinctMembers()
	}
	for _, pid := range f.scope.Pids {
		p, err := readProcess(f.host, pid)
		if err != nil {
			return err
		}
		f.processes = append(f.processes, p)
	}
	return nil
}

// distinctMembers returns the processes now in the scope, but only one of those that run the same files.
func (f *finder) distinctMembers() (members []*process) {
	seen := map[string]bool{}
	for _, pid := range Members(f.scope, f.host) {
		p, err := readProcess(f.host, pid)
		if err != nil {
			continue // it has exited, or is a kernel thread
		}
		var files strings.Builder
		for _, m := range p.mappings {
			fmt.Fprintln(&files, m.Device, m.Inode, m.path)
		}
		if !seen[files.String()] {
			seen[files.String()] = true
			members = append(members, p)
		}
	}
	return members
}

// processesWith returns the processes that may run a file's code. One of Pids may yet load it, or start one that does.
func (f *finder) processesWith(file *File) []*process {
	lacksFile := func(p *process) bool { return len(f.host.MappingsOf(p.pid, file.OSFile())) == 0 }
	users := slices.DeleteFunc(slices.Clone(f.processes), lacksFile)
	if len(users) == 0 && len(f.scope.Pids) > 0 {
		return f.processes
	}
	return users
}

// openMapped returns the file that a name stands for in each process that has one.
func (f *finder) openMapped(name string) (files []*File, err error) {
	absence := noFilef("no process has mapped %s", name)
	for i, p := range f.processes {
		m, err := p.findInFamily(name, f.scope.NoChildren || len(f.scope.Pids) == 0)
		if errors.Is(err, elfsym.ErrNotFound) {
			if i == 0 {
				absence = err
			}
			continue
		}
		if err != nil {
			return nil, err
		}
		file, err := f.openMapping(m)
		if err != nil {
			return nil, err
		}
		files = withFile(files, file)
		if successor := f.openSuccessor(m); successor != nil {
			files = withFile(files, successor)
		}
	}
	if len(files) == 0 {
		return nil, absence
	}
	return files, nil
}

// openSuccessor returns the file that has replaced a mapped one, or nil. A cgroup's later processes will run that.
func (f *finder) openSuccessor(m *mapping) *File {
	if !m.Deleted || f.scope.HasProcesses() {
		return nil
	}
	root := m.process.space.Root
	successor, _ := f.openPath(rootfs.Join(root, m.path), elfsym.WithName(m.path), elfsym.WithRoot(root)) // there may be none
	return successor
}

// openMatching returns the files that a glob matches, of those that the scope has mapped or its command would link.
func (f *finder) openMatching(pattern string) (files []*File, err error) {
	if f.scope.IsEverything() {
		return nil, noFilef("there is no file named %s; BINARY can be a glob only with a scope, such as -p or a command",
			pattern)
	}
	matches, err := pathMatcher(pattern)
	if err != nil {
		return nil, noFilef("%v", err) // it may yet be a BINARY:SITE
	}
	var paths []string
	add := func(path string, open func() (*File, error)) {
		if !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
		if !matches(path) {
			return
		}
		file, err := open()
		if err != nil {
			f.notes.under("Some files that "+pattern+" matches are left out", err.Error())
			return
		}
		files = withFile(files, file)
	}
	for _, p := range f.distinctMembers() {
		for _, m := range p.mappings {
			add(m.path, func() (*File, error) { return f.openMapping(m) })
		}
	}
	if f.scope.HasCommand() {
		for _, path := range f.linkedBy(f.scope.Command[0]) {
			add(path, func() (*File, error) { return f.openPath(path) })
		}
	}
	switch {
	case len(paths) == 0:
		return nil, noFilef("%s matches no file, as none is known to be mapped in %s", pattern, f.scope)
	case len(files) == 0:
		return nil, noFilef("%s matches none of the files of %s: %s", pattern, f.scope, listSome(paths))
	}
	return files, nil
}

// pathMatcher tests the whole of a path if the pattern has a slash, and otherwise the file's own name.
func pathMatcher(pattern string) (func(path string) bool, error) {
	if !strings.Contains(pattern, "/") {
		matches, err := glob.Compile(pattern)
		return func(path string) bool { return matches(filepath.Base(path)) }, err
	}
	absolute := func(path string) string {
		whole, _ := filepath.Abs(path) // without a current folder, nothing in it matches
		return whole
	}
	if !strings.HasPrefix(pattern, "*") {
		pattern = absolute(pattern)
	}
	matches, err := glob.Compile(pattern)
	return func(path string) bool { return matches(absolute(path)) }, err
}
