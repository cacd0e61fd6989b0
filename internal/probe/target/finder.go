package target

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/libname"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// finder opens each file once, however it is named.
type finder struct {
	host      host.Facts
	scope     model.Scope
	debugDirs []string
	process   *process
	files     []*File
	named     map[string]*File
}

func newFinder(opts Options) (*finder, error) {
	f := &finder{host: host.OrCautious(opts.Host), scope: opts.Scope, debugDirs: opts.DebugDirs, named: map[string]*File{}}
	for _, dir := range opts.DebugDirs {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, diag.Failf("--debug-dir %s is not a folder", dir).
				Hintf("name the folder that holds the debug file")
		}
	}
	var err error
	if len(opts.Scope.Pids) > 0 {
		f.process, err = readProcess(f.host, opts.Scope.Pids[0])
	}
	return f, err
}

// close closes the files that were opened. They were only read, so that cannot lose anything.
func (f *finder) close() {
	for _, file := range f.files {
		_ = file.Close()
	}
}

// open returns an error that wraps elfsym.ErrNotFound if name names no file.
func (f *finder) open(name string) (*File, error) {
	if file := f.named[name]; file != nil {
		return file, nil
	}
	opened, mapped, err := f.openNew(name)
	if err != nil {
		return nil, err
	}
	info, err := opened.OSFile().Stat()
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	for _, file := range f.files {
		if os.SameFile(file.info, info) {
			f.named[name] = file
			return file, opened.Close()
		}
	}
	file := newFile(opened, info, mapped)
	f.files = append(f.files, file)
	f.named[name] = file
	return file, nil
}

func (f *finder) openNew(name string) (*elfsym.File, *mapping, error) {
	debugDirs := elfsym.WithDebugDirs(f.debugDirs...)
	if f.process != nil {
		m, err := f.process.findInFamily(name, f.scope.NoChildren)
		if errors.Is(err, elfsym.ErrNotFound) && libname.MovedIntoLibc(name) {
			err = fmt.Errorf("%w\nSince glibc 2.34, as in musl, the functions of %s are in libc; probe them there",
				err, name)
		}
		if err != nil {
			return nil, nil, err
		}
		file, err := m.open(debugDirs)
		return file, m, err
	}
	path, err := f.find(name)
	if err != nil {
		return nil, nil, err
	}
	file, err := elfsym.Open(path, debugDirs)
	return file, nil, err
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
