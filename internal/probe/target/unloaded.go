package target

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/libname"
	"github.com/uprobe/uprobe/internal/linux/rootfs"
)

// openUnloaded returns the library that each of the scope's processes would get if it were to load one of that name.
// If there is none, the error is notMapped.
func (f *finder) openUnloaded(name string, notMapped error) (files []*File, err error) {
	if libname.MovedIntoLibc(name) {
		const moved = "%w\nSince glibc 2.34, as in musl, the functions of %s are in libc; probe them there"
		return nil, fmt.Errorf(moved, notMapped, name)
	}
	for _, p := range f.processes {
		path, err := p.wouldLoad(name)
		switch {
		case errors.Is(err, elfsym.ErrNotFound):
			continue
		case err != nil:
			return nil, err
		case !p.canLoad(path):
			continue
		}
		ownName := "/" + strings.TrimPrefix(path, p.space.Root+"/")
		file, err := f.openPath(path, elfsym.WithName(ownName), elfsym.WithRoot(p.space.Root))
		if err != nil {
			return nil, err
		}
		if !slices.Contains(files, file) {
			f.notes.addf("Process %d has not loaded %s yet; the probes will apply when it does", p.pid, file.Path())
			files = append(files, file)
		}
	}
	if len(files) == 0 {
		return nil, notMapped
	}
	return files, nil
}

// wouldLoad returns our path to the file that the process would get from dlopen.
func (p *process) wouldLoad(name string) (string, error) {
	switch {
	case filepath.IsAbs(name) && !strings.HasPrefix(name, p.space.Dir+"/"):
		return rootfs.Join(p.space.Root, name), nil
	case strings.Contains(name, "/"):
		return filepath.Abs(name)
	case strings.Contains(name, ":"): // a target that is still to be split
		return "", elfsym.ErrNotFound
	}
	path := strings.TrimPrefix(strings.TrimSuffix(p.host.Program(p.pid), " (deleted)"), p.space.PathPrefix)
	program, err := elfsym.Open(p.space.Dir+"/exe",
		elfsym.WithName(path), elfsym.WithRoot(p.space.Root), elfsym.WithLibraryPath(p.libraryPath()))
	if err != nil {
		return "", elfsym.ErrNotFound // without its program, its search is not known
	}
	defer program.Close()
	return p.host.FindLibrary(program, name)
}

// libraryPath returns the LD_LIBRARY_PATH that the process started with. A relative folder starts where it is now.
func (p *process) libraryPath() string {
	cwd, _ := os.Readlink(p.space.Dir + "/cwd") // if that is hidden, so is its environment
	var dirs []string
	for _, variable := range p.host.Environ(p.pid) {
		if list, found := strings.CutPrefix(variable, "LD_LIBRARY_PATH="); found {
			dirs = filepath.SplitList(strings.ReplaceAll(list, ";", ":"))
		}
	}
	for i, dir := range dirs {
		if !filepath.IsAbs(dir) && !strings.HasPrefix(dir, "$") {
			dirs[i] = filepath.Join("/", strings.TrimPrefix(cwd, p.space.PathPrefix), dir)
		}
	}
	return strings.Join(dirs, ":")
}

// canLoad is false for a program, and for a library of which the process has another copy. To name either is a mistake.
func (p *process) canLoad(path string) bool {
	file, err := elfsym.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	soname := file.Soname()
	isCopy := func(m *mapping) bool { return soname != "" && m.soname() == soname }
	return !file.IsProgram() && !slices.ContainsFunc(p.mappings, isCopy)
}
