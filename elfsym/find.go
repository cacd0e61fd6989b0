package elfsym

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/text/suggest"
)

// Find returns the path of the file that name stands for. A name with a slash is
// a path. Any other is a file in the current folder, a program on PATH, or a
// library for this machine, with or without its ".so" and version. The error
// wraps [ErrNotFound] if there is none.
func Find(name string) (string, error) {
	if _, member := SplitArchivePath(name); member != "" {
		return name, nil
	}
	info, err := os.Stat(name)
	switch hasSlash := strings.Contains(name, "/"); {
	case err == nil && (hasSlash || !info.IsDir()):
		return name, nil
	case hasSlash && os.IsPermission(err):
		return name, nil // Open says so
	case hasSlash:
		return "", notFoundf("cannot read %s: %v", name, withoutPath(err))
	case name == "":
		return "", notFoundf("the file's name is empty")
	}
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	l := newLoader("", hostKind(), "")
	if path, findErr := l.findByStem(name, l.environmentDirs("")); path != "" || findErr != nil {
		return path, findErr
	}
	if err == nil {
		return name, nil // a folder, as Open will say
	}
	return "", &missingFileError{name, append(dirs, ".")}
}

// missingFileError looks for near names only if it is shown: callers try many names that are not files.
type missingFileError struct {
	name string
	dirs []string
}

func (*missingFileError) Unwrap() error { return ErrNotFound }

func (e *missingFileError) Error() string {
	var names []string
	for _, dir := range e.dirs {
		names = append(names, folderNames(dir)...)
	}
	names = append(names, LibraryNames()...)
	return "there is no file, program on PATH or library named " + e.name +
		suggest.Hint(suggest.Nearest(e.name, slices.Values(names)))
}

// LibraryNames returns the short names, such as libc, of the libraries in the loader's cache.
func LibraryNames() []string {
	var names []string
	for _, entry := range newLoader("", hostKind(), "").cache() {
		stem, _, _ := strings.Cut(entry.name, ".so")
		names = append(names, stem)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func folderNames(dir string) []string {
	entries, _ := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// machineKind is what must agree for one file to be loaded with another.
type machineKind struct {
	machine elf.Machine
	class   elf.Class
	data    elf.Data
}

func kindOf(file *elf.File) machineKind { return machineKind{file.Machine, file.Class, file.Data} }

func hostKind() machineKind {
	kind := machineKind{class: elf.ELFCLASS64, data: elf.ELFDATA2LSB}
	switch runtime.GOARCH {
	case "amd64":
		kind.machine = elf.EM_X86_64
	case "arm64":
		kind.machine = elf.EM_AARCH64
	case "386":
		kind.machine, kind.class = elf.EM_386, elf.ELFCLASS32
	case "arm":
		kind.machine, kind.class = elf.EM_ARM, elf.ELFCLASS32
	case "riscv64":
		kind.machine = elf.EM_RISCV
	case "loong64":
		kind.machine = elf.EM_LOONGARCH
	case "ppc64le":
		kind.machine = elf.EM_PPC64
	case "s390x":
		kind.machine, kind.data = elf.EM_S390, elf.ELFDATA2MSB
	}
	return kind
}

// fits reports whether path is an ELF file of this kind.
func (k machineKind) fits(path string) bool {
	file, _, err := openRegular(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var header [20]byte
	if _, err := file.ReadAt(header[:], 0); err != nil || string(header[:4]) != elf.ELFMAG {
		return false
	}
	const machineOffset = 18 // of e_machine, in either class
	machine := elf.Machine(k.order().Uint16(header[machineOffset:]))
	return k == machineKind{machine, elf.Class(header[elf.EI_CLASS]), elf.Data(header[elf.EI_DATA])}
}

func (k machineKind) order() binary.ByteOrder {
	if k.data == elf.ELFDATA2MSB {
		return binary.BigEndian
	}
	return binary.LittleEndian
}
