package elfsym

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/linux/rootfs"
)

// SplitPackagePaths returns the places where the file's package of split DWARF (.dwp) may be, best first.
func (f *File) SplitPackagePaths() []string {
	const extension = ".dwp"
	own := f.options.name + extension
	paths := []string{rootfs.Join(f.options.root, own)}
	if separate := f.findDebug().path; separate != "" {
		paths = append(paths, separate+extension, strings.TrimSuffix(separate, ".debug")+extension)
	}
	for _, dir := range f.options.debugDirs {
		paths = append(paths, filepath.Join(dir, filepath.Base(own)))
	}
	return append(paths, rootfs.Join(f.options.root, filepath.Join(systemDebugDir, own)))
}

// SplitUnitPaths returns the places where a .dwo file may be, best first, given the folder
// in which it was compiled and the name that the compiler recorded.
func (f *File) SplitUnitPaths(compiledIn, name string) []string {
	home, recorded := filepath.Dir(f.DiskPath()), name
	if !filepath.IsAbs(recorded) {
		recorded = filepath.Join(compiledIn, recorded)
	}
	if !filepath.IsAbs(recorded) { // as after -fdebug-prefix-map
		recorded = filepath.Join(home, recorded)
	}
	var paths []string
	for _, path := range []string{recorded, filepath.Join(home, name), filepath.Join(home, filepath.Base(name))} {
		paths = append(paths, rootfs.Join(f.options.root, path))
	}
	for _, dir := range f.options.debugDirs {
		paths = append(paths, filepath.Join(dir, name), filepath.Join(dir, filepath.Base(name)))
	}
	// A program in a container may have been built outside it.
	return slices.Compact(append(paths, recorded))
}

// ReadSplit hands read the headers of the .dwo or .dwp file at path, which stays open until read returns.
// It does not check that the file is from the same build: only its units' ids tell.
func (f *File) ReadSplit(path string, read func(*elf.File) error) error {
	file, size, err := openRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	parsed, err := parseELF(file, size)
	if err != nil {
		return fmt.Errorf("it %w", err)
	}
	if err := checkCompressed(parsed); err != nil {
		return err
	}
	return read(parsed)
}
