package elfsym

import (
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/uprobe/uprobe/internal/binary/libname"
	"github.com/uprobe/uprobe/internal/linux/rootfs"
)

const maxLibraries = 4096

// loader finds libraries in the order of ld.so(8), without running anything.
// Its paths are as seen from inside root.
type loader struct {
	root string
	kind machineKind
	// libraryPath, unless nil, is the LD_LIBRARY_PATH of another process, to which our environment does not apply.
	libraryPath *string
	// musl is the path of musl's loader, which is also its C library, or "" if this is glibc's.
	musl       string
	cache      func() []cacheEntry
	systemDirs func() []string
	levels     func() []string
}

// newLoader imitates a program's interpreter, or for "" the one that most programs under root have.
func newLoader(root string, kind machineKind, interpreter string) *loader {
	l := &loader{root: root, kind: kind}
	if interpreter == "" {
		interpreter = l.usualInterpreter()
	}
	if libname.IsMusl(filepath.Base(interpreter)) {
		l.musl = interpreter
		l.cache = func() []cacheEntry { return nil }
		l.systemDirs = sync.OnceValue(l.muslDirs)
		l.levels = func() []string { return nil }
		return l
	}
	l.cache = sync.OnceValue(func() []cacheEntry { return parseCache(l.readFile(cachePath), kind.order()) })
	l.systemDirs = sync.OnceValue(l.glibcDirs)
	l.levels = sync.OnceValue(func() []string { return processorLevels(kind.machine) })
	return l
}

// usualInterpreter returns musl's loader on a system that is built on musl, and otherwise glibc's or "".
// Either kind of system can have the other library installed too, so the shell decides.
func (l *loader) usualInterpreter() string {
	if shell, err := Open(rootfs.Join(l.root, "/bin/sh")); err == nil {
		defer shell.Close()
		if interpreter := shell.interpreter(); interpreter != "" {
			return interpreter
		}
	}
	if _, err := os.Stat(rootfs.Join(l.root, cachePath)); err == nil {
		return ""
	}
	for _, name := range folderNames(rootfs.Join(l.root, "/lib")) {
		if strings.HasPrefix(name, "ld-musl-") && l.fits("/lib/"+name) {
			return "/lib/" + name
		}
	}
	return ""
}

// interpreter returns the path of the loader that a program asks for, or "".
func (f *File) interpreter() string {
	p := f.prog(elf.PT_INTERP)
	if p == nil {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(p.Open(), 4096))
	return cString(text)
}

func (f *File) loader() *loader {
	l := newLoader(f.options.root, kindOf(f.elf), f.interpreter())
	l.libraryPath = f.options.libraryPath
	return l
}

func (l *loader) readFile(path string) []byte {
	file, _, err := openRegular(rootfs.Join(l.root, path))
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, 64<<20))
	return data
}

// muslDirs reads /etc/ld-musl-ARCH.path, which replaces the default list.
func (l *loader) muslDirs() []string {
	stem, _, _ := strings.Cut(filepath.Base(l.musl), ".so")
	if list := l.readFile("/etc/" + stem + ".path"); list != nil {
		return splitPaths(string(list))
	}
	return []string{"/lib", "/usr/local/lib", "/usr/lib"}
}

func (l *loader) glibcDirs() []string {
	var dirs []string
	for _, parent := range []string{"/lib", "/usr/lib"} {
		for _, name := range folderNames(rootfs.Join(l.root, parent)) {
			isMultiarch := strings.Contains(name, "-linux-") && !strings.Contains(name, ".so")
			if isMultiarch && !strings.Contains(name, "-linux-musl") {
				dirs = append(dirs, filepath.Join(parent, name))
			}
		}
	}
	return append(dirs, "/lib64", "/usr/lib64", "/lib32", "/usr/lib32", "/lib", "/usr/lib", "/usr/local/lib")
}

func splitPaths(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ':' || r == ' ' || r == '\n' })
}

// expandDirs splits a search path, in which $ORIGIN is the folder of the file that states it.
func expandDirs(list, origin string) []string {
	var dirs []string
	for _, dir := range filepath.SplitList(list) {
		if dir == "" {
			dir = "."
		}
		dirs = append(dirs, strings.NewReplacer("${ORIGIN}", origin, "$ORIGIN", origin).Replace(dir))
	}
	return dirs
}

// environmentDirs returns LD_LIBRARY_PATH. Our own says nothing about another root.
func (l *loader) environmentDirs(origin string) []string {
	if l.libraryPath != nil {
		return expandDirs(*l.libraryPath, origin)
	}
	if l.root != "" {
		return nil
	}
	return expandDirs(strings.ReplaceAll(os.Getenv("LD_LIBRARY_PATH"), ";", ":"), origin)
}

func (l *loader) fits(path string) bool { return l.kind.fits(rootfs.Join(l.root, path)) }

func (l *loader) findIn(dirs []string, name string) string {
	for _, dir := range dirs {
		if _, err := os.Stat(rootfs.Join(l.root, filepath.Join(dir, hwcapsDir))); err == nil {
			for _, level := range l.levels() {
				if path := filepath.Join(dir, hwcapsDir, level, name); l.fits(path) {
					return path
				}
			}
		}
		if path := filepath.Join(dir, name); l.fits(path) {
			return path
		}
	}
	return ""
}

// find returns the library with exactly this file name, trying dirs first, or "".
func (l *loader) find(name string, dirs []string) string {
	if strings.Contains(name, "/") {
		if l.fits(name) {
			return name
		}
		return ""
	}
	if l.musl != "" && libname.PartOfMusl(name) && l.fits(l.musl) {
		return l.musl
	}
	if path := l.findIn(dirs, name); path != "" {
		return path
	}
	best, bestRank := "", 0
	for _, entry := range l.cache() {
		if entry.name != name {
			continue
		}
		rank := 1
		if entry.special {
			rank = 0
			if i := slices.Index(l.levels(), filepath.Base(filepath.Dir(entry.path))); i >= 0 {
				rank = 1 + len(l.levels()) - i
			}
		}
		if rank > bestRank && l.fits(entry.path) {
			best, bestRank = entry.path, rank
		}
	}
	if best != "" {
		return best
	}
	return l.findIn(l.systemDirs(), name)
}

// findByStem is find for a name that may lack its ending. It refuses to choose between versions.
func (l *loader) findByStem(name string, dirs []string) (string, error) {
	if strings.Contains(name, ".so") || l.musl != "" && libname.PartOfMusl(name) {
		if path := l.find(name, dirs); path != "" {
			return path, nil
		}
	}
	inFolders := func(dirs []string) (names []string) {
		for _, dir := range dirs {
			names = append(names, folderNames(rootfs.Join(l.root, dir))...)
		}
		return names
	}
	inCache := func() (names []string) {
		for _, entry := range l.cache() {
			names = append(names, entry.name)
		}
		return names
	}
	for _, list := range []func() []string{
		func() []string { return inFolders(dirs) },
		inCache,
		func() []string { return inFolders(l.systemDirs()) },
	} {
		var paths, seen []string
		for _, fileName := range list() {
			// To glibc, a musl that is installed beside it is not libc.
			if !libname.Fits(name, fileName) || libname.IsMusl(fileName) && libname.PartOfMusl(name) {
				continue
			}
			path := l.find(fileName, dirs)
			if real := rootfs.Resolve(l.root, path); path != "" && !slices.Contains(seen, real) {
				paths, seen = append(paths, path), append(seen, real)
			}
		}
		if len(paths) > 1 {
			return "", fmt.Errorf("%s could be %s; name one in full", name, strings.Join(paths, " or "))
		}
		if len(paths) == 1 {
			return paths[0], nil
		}
	}
	return "", nil
}

// loadedFile is a file in the loader's list.
type loadedFile struct {
	name, path string
	dynamic    *dynamic
	// rpath is its own DT_RPATH and those of the files that led to it.
	rpath []string
}

func (l *loader) searchDirs(from loadedFile, programDir string) []string {
	if l.musl != "" {
		return slices.Concat(l.environmentDirs(programDir), from.rpath)
	}
	if from.dynamic.runpath == "" {
		return slices.Concat(from.rpath, l.environmentDirs(programDir))
	}
	return slices.Concat(l.environmentDirs(programDir), expandDirs(from.dynamic.runpath, filepath.Dir(from.path)))
}

func (l *loader) newLoadedFile(name, path string, d *dynamic, inherited []string) loadedFile {
	file := loadedFile{name, path, d, inherited}
	switch {
	case d.runpath == "":
		file.rpath = slices.Concat(expandDirs(d.rpath, filepath.Dir(path)), inherited)
	case l.musl != "": // which treats the two alike
		file.rpath = slices.Concat(expandDirs(d.runpath, filepath.Dir(path)), inherited)
	}
	return file
}

// load returns the program and then its libraries, breadth first, and the names that were not found.
func (l *loader) load(program *File) (files []loadedFile, missing []string) {
	files = []loadedFile{l.newLoadedFile("", program.options.name, program.dynamic(), nil)}
	interpreter := program.interpreter()
	var preloaded []string
	if interpreter != "" {
		if l.root == "" && l.libraryPath == nil {
			preloaded = splitPaths(os.Getenv("LD_PRELOAD"))
		}
		preloaded = append(preloaded, splitPaths(string(l.readFile("/etc/ld.so.preload")))...)
	}
	known := map[string]bool{}
	add := func(name string, from loadedFile) {
		if known[name] || len(known) > 2*maxLibraries {
			return
		}
		known[name] = true
		path := interpreter
		if name != filepath.Base(interpreter) || !l.fits(path) {
			path = l.find(name, l.searchDirs(from, filepath.Dir(program.options.name)))
		}
		library, err := Open(rootfs.Join(l.root, path))
		if path == "" || err != nil {
			missing = append(missing, name)
			return
		}
		defer library.Close()
		known[library.Soname()] = true
		if !slices.ContainsFunc(files, func(f loadedFile) bool { return f.path == path }) {
			files = append(files, l.newLoadedFile(filepath.Base(name), path, library.dynamic(), from.rpath))
		}
	}
	for _, name := range preloaded {
		add(name, files[0])
	}
	missing = nil // the loader carries on without a preload
	for i := 0; i < len(files); i++ {
		for _, name := range files[i].dynamic.needed {
			add(name, files[i])
		}
	}
	if interpreter != "" {
		add(filepath.Base(interpreter), files[0])
	}
	return files, missing
}

// Libraries returns the paths of the libraries that the loader would map along
// with the file, transitively and in its order. It honours RPATH, RUNPATH,
// LD_LIBRARY_PATH and LD_PRELOAD. If some are missing, it returns the others and
// an error. With [WithRoot], the paths lead through that root.
func (f *File) Libraries() ([]string, error) {
	files, missing := f.loader().load(f)
	var paths []string
	for _, file := range files[1:] {
		paths = append(paths, rootfs.Join(f.options.root, file.path))
	}
	if len(missing) > 0 {
		return paths, notFoundf("cannot find %s, which %s needs", strings.Join(missing, ", "), f.options.name)
	}
	return paths, nil
}

// FindLibrary returns the path of the library that this program would get for
// name, such as libc or libc.so.6: one of its [File.Libraries], or else what
// it would find with dlopen. The error wraps [ErrNotFound] if there is none.
func (f *File) FindLibrary(name string) (string, error) {
	l := f.loader()
	files, _ := l.load(f)
	for _, file := range files[1:] {
		if libname.Fits(name, file.name) || libname.Fits(name, file.dynamic.soname) {
			return rootfs.Join(f.options.root, file.path), nil
		}
	}
	path, err := l.findByStem(name, l.searchDirs(files[0], filepath.Dir(f.options.name)))
	if err != nil {
		return "", err
	}
	if path == "" {
		return "", notFoundf("%s would find no library named %s", f.options.name, name)
	}
	return rootfs.Join(f.options.root, path), nil
}
