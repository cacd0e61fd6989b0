package target

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/text/glob"
)

// finder opens each file once, however it is named.
type finder struct {
	host      host.Facts
	scope     model.Scope
	debugDirs []string
	// processes are those that are asked which file a name stands for: the scope's Pids, or else all now in it.
	processes []*process
	files     []*File
	named     map[string][]*File
	notes     *notes
}

func newFinder(opts Options) (*finder, error) {
	f := &finder{host: host.OrCautious(opts.Host), scope: opts.Scope, debugDirs: opts.DebugDirs, named: map[string][]*File{}}
	f.notes = &notes{}
	for _, dir := range opts.DebugDirs {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, diag.Failf("--debug-dir %s is not a folder", dir).
				Hintf("name the folder that holds the debug file")
		}
	}
	return f, f.readProcesses()
}

// close closes the files that were opened. They were only read, so that cannot lose anything.
func (f *finder) close() {
	for _, file := range f.files {
		_ = file.Close()
	}
}

// open is [finder.openAll] where only one file will do.
func (f *finder) open(name string) (*File, error) {
	files, err := f.openAll(name)
	if err != nil {
		return nil, err
	}
	return only(name, files)
}

func only(name string, files []*File) (*File, error) {
	if len(files) > 1 {
		return nil, diag.Failf("%s stands for %d files, and only one will do here", name, len(files)).
			Hintf("name one of %s", listSome(describeFiles(files)))
	}
	return files[0], nil
}

// describeFiles tells apart files that have one path in different containers.
func describeFiles(files []*File) (descriptions []string) {
	for _, file := range files {
		descriptions = append(descriptions, file.lastingPath)
	}
	return descriptions
}

// openAll returns the files that a name stands for: several for a glob, or where processes have different files of
// that name. It returns an error that wraps elfsym.ErrNotFound if there is none.
func (f *finder) openAll(name string) ([]*File, error) {
	if files := f.named[name]; files != nil {
		return files, nil
	}
	files, err := f.openNamed(name)
	if errors.Is(err, elfsym.ErrNotFound) && glob.Is(name) {
		files, err = f.openMatching(name)
	}
	if err != nil {
		return nil, err
	}
	f.named[name] = files
	if len(files) > 1 {
		f.notes.addf("%s stands for %d files: %s", name, len(files), listSome(describeFiles(files)))
	}
	return files, nil
}

// openNamed asks the scope's processes first. Those that are yet to start can only be judged by our own files.
func (f *finder) openNamed(name string) ([]*File, error) {
	files, err := f.openMapped(name)
	notMapped := errors.Is(err, elfsym.ErrNotFound)
	switch {
	case notMapped && len(f.scope.Pids) > 0:
		return f.openUnloaded(name, err)
	case err != nil && !notMapped:
		return nil, err
	case err == nil && (len(f.scope.Pids) > 0 || f.scope.Cgroup != ""):
		return files, nil
	}
	path, err := f.find(name)
	var own *File
	if err == nil {
		own, err = f.openPath(path)
	}
	switch {
	case err == nil:
		return withFile(files, own), nil
	case len(files) > 0:
		return files, nil
	}
	return nil, err
}

func withFile(files []*File, file *File) []*File {
	if slices.Contains(files, file) {
		return files
	}
	return append(files, file)
}

func (f *finder) openPath(path string, opts ...elfsym.Option) (*File, error) {
	opened, err := elfsym.Open(path, append(opts, elfsym.WithDebugDirs(f.debugDirs...))...)
	if err != nil {
		return nil, err
	}
	return f.keep(opened, path, nil)
}

func (f *finder) openMapping(m *mapping) (*File, error) {
	opened, err := m.open(elfsym.WithDebugDirs(f.debugDirs...))
	if err != nil {
		return nil, err
	}
	path := m.lastingPath()
	if len(f.scope.Pids) != 1 {
		m = nil // one process's choices need not be another's
	}
	return f.keep(opened, path, m)
}

// keep returns the one File for the inode, or the library in an archive, that has just been opened.
func (f *finder) keep(opened *elfsym.File, lastingPath string, mapped *mapping) (*File, error) {
	info, err := opened.OSFile().Stat()
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	for _, file := range f.files {
		if os.SameFile(file.info, info) && file.Start() == opened.Start() {
			return file, opened.Close()
		}
	}
	file := newFile(opened, info, mapped)
	file.lastingPath = lastingPath
	f.files = append(f.files, file)
	return file, nil
}

// find returns the path that a name stands for, where there is no process to ask.
func (f *finder) find(name string) (string, error) {
	if strings.Contains(name, "/") {
		return f.host.Find(name)
	}
	if strings.Contains(name, ":") {
		// Most such names are a target still to be split, so spare them the search.
		if _, err := os.Stat(name); err != nil {
			return "", noFilef("there is no file named %s", name)
		}
		return name, nil
	}
	if len(f.scope.Command) == 0 {
		return f.host.Find(name)
	}
	program, err := f.host.LookPath(f.scope.Command[0])
	if err != nil {
		return f.host.Find(name) // starting the command will say what is wrong with it
	}
	if name == filepath.Base(f.scope.Command[0]) {
		return program, nil
	}
	path, err := f.host.Find(name)
	if err == nil && !strings.Contains(filepath.Base(path), ".so") {
		return path, nil
	}
	library, libraryErr := f.libraryOf(program, name)
	if library != "" || libraryErr != nil {
		return library, libraryErr
	}
	return path, err // for a program that this one starts
}

// libraryOf returns the library that the program would load, or "".
func (f *finder) libraryOf(program, name string) (string, error) {
	file, err := elfsym.Open(program)
	if err != nil {
		return "", nil //nolint:nilerr // a script has no libraries of its own
	}
	defer file.Close()
	path, err := f.host.FindLibrary(file, name)
	if errors.Is(err, elfsym.ErrNotFound) {
		return "", nil
	}
	return path, err
}

type noFileError string

func (e noFileError) Error() string { return string(e) }

func (noFileError) Unwrap() error { return elfsym.ErrNotFound }

func noFilef(format string, args ...any) error { return noFileError(fmt.Sprintf(format, args...)) }
