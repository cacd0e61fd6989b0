package elfsym

import (
	"debug/elf"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/uprobe/uprobe/internal/linux/rootfs"
)

const systemDebugDir = "/usr/lib/debug"

// debugFile is what was found to make up for stripping.
type debugFile struct {
	once sync.Once
	os   *os.File
	elf  *elf.File
	path string
	// mini is the MiniDebugInfo, when there is no better table.
	mini *elf.File
	// dwarf is the file itself, elf or nil.
	dwarf    *elf.File
	problems []string
}

// Debug returns the file that holds the DWARF: this one, its debug file, or nil.
func (f *File) Debug() *elf.File { return f.findDebug().dwarf }

// DebugPath returns the path of [File.Debug], or "".
func (f *File) DebugPath() string {
	switch d := f.findDebug(); d.dwarf {
	case nil:
		return ""
	case f.elf:
		return f.options.name
	default:
		return d.path
	}
}

// DebugProblems returns a sentence for each piece of debug information that was
// found but not used, such as a debug file from another build.
func (f *File) DebugProblems() []string { return slices.Clone(f.findDebug().problems) }

func (d *debugFile) ignore(what string, why error) {
	if problem := fmt.Sprintf("%s was ignored: %v.", what, why); !slices.Contains(d.problems, problem) {
		d.problems = append(d.problems, problem)
	}
}

func (f *File) findDebug() *debugFile {
	d := &f.debug
	d.once.Do(func() {
		stripped := f.elf.SectionByType(elf.SHT_SYMTAB) == nil
		if stripped || !hasDWARF(f.elf) {
			f.openDebugFile(d)
		}
		if s := f.elf.Section(".gnu_debugdata"); s != nil && stripped && d.elf == nil {
			var err error
			if d.mini, err = f.readMiniDebug(s); err != nil {
				d.ignore("The MiniDebugInfo of "+f.options.name, err)
			}
		}
		holder, path := f.elf, f.options.name
		if !hasDWARF(holder) {
			holder, path = d.elf, d.path
		}
		if holder == nil || !hasDWARF(holder) {
			return
		}
		if err := checkCompressed(holder); err != nil {
			d.ignore("The DWARF in "+path, err)
			return
		}
		d.dwarf = holder
	})
	return d
}

func hasDWARF(file *elf.File) bool {
	return slices.ContainsFunc(file.Sections, func(s *elf.Section) bool {
		return (s.Name == ".debug_info" || s.Name == ".zdebug_info") && s.Type != elf.SHT_NOBITS
	})
}

// debugCandidate is a place where the debug file may be.
type debugCandidate struct {
	root, path string
	// byLink says that the debuglink's CRC identifies it, rather than the build id.
	byLink bool
}

func (f *File) debugCandidates(id, link string) []debugCandidate {
	var dirs, candidates []debugCandidate
	for _, dir := range f.options.debugDirs {
		dirs = append(dirs, debugCandidate{path: dir})
	}
	if f.options.root != "" {
		dirs = append(dirs, debugCandidate{root: f.options.root, path: systemDebugDir})
	}
	dirs = append(dirs, debugCandidate{path: systemDebugDir})
	add := func(root string, byLink bool, parts ...string) {
		candidates = append(candidates, debugCandidate{root, filepath.Join(parts...), byLink})
	}
	if len(id) > 2 {
		for _, dir := range dirs {
			add(dir.root, false, dir.path, ".build-id", id[:2], id[2:]+".debug")
		}
		for _, dir := range slices.Concat(f.options.debugDirs, debuginfodCaches()) {
			add("", false, dir, id, "debuginfo")
		}
	}
	home, base := filepath.Split(f.options.name)
	if link != "" {
		add(f.options.root, true, home, link)
		add(f.options.root, true, home, ".debug", link)
		for _, dir := range dirs {
			add(dir.root, true, dir.path, home, link)
			add(dir.root, true, dir.path, link)
			if unmerged, ok := strings.CutPrefix(home, "/usr/"); ok { // packaged for /lib, installed in /usr/lib
				add(dir.root, true, dir.path, unmerged, link)
			}
		}
	}
	for _, dir := range f.options.debugDirs {
		for _, name := range []string{base + ".debug", base + ".dbg", base} {
			if id != "" && name != link {
				add("", false, dir, name)
			}
		}
	}
	return candidates
}

// debuginfodCaches returns the folders where debuginfod's client keeps what it has fetched.
func debuginfodCaches() []string {
	var caches []string
	if dir := os.Getenv("DEBUGINFOD_CACHE_PATH"); dir != "" {
		caches = append(caches, dir)
	}
	if dir := os.Getenv("XDG_CACHE_HOME"); dir != "" {
		caches = append(caches, filepath.Join(dir, "debuginfod_client"))
	}
	for _, home := range []string{os.Getenv("HOME"), homeOf(os.Getenv("SUDO_USER"))} {
		if home != "" {
			caches = append(caches, filepath.Join(home, ".cache/debuginfod_client"),
				filepath.Join(home, ".debuginfod_client_cache"))
		}
	}
	return caches
}

// homeOf avoids os/user, which would make importers of this package need cgo.
func homeOf(user string) string {
	if user == "" {
		return ""
	}
	users, _ := os.ReadFile("/etc/passwd")
	for line := range strings.Lines(string(users)) {
		if fields := strings.Split(line, ":"); len(fields) == 7 && fields[0] == user {
			return fields[5]
		}
	}
	return ""
}

// debugLink returns the name and CRC in .gnu_debuglink.
func (f *File) debugLink() (name string, crc uint32) {
	s := f.elf.Section(".gnu_debuglink")
	if s == nil {
		return "", 0
	}
	data, _ := io.ReadAll(io.LimitReader(s.Open(), 4096))
	name = cString(data)
	at := (len(name) + 4) &^ 3
	if name == "" || at+4 > len(data) {
		return "", 0
	}
	return filepath.Base(name), f.elf.ByteOrder.Uint32(data[at:])
}

func (f *File) openDebugFile(d *debugFile) {
	id := f.BuildID()
	link, crc := f.debugLink()
	self, _ := f.os.Stat()
	for _, c := range f.debugCandidates(id, link) {
		path := rootfs.Join(c.root, c.path)
		file, size, err := openRegular(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		}
		if err != nil {
			if _, statErr := os.Lstat(path); statErr == nil { // not merely a folder closed to us
				d.ignore("The debug file "+path, err)
			}
			continue
		}
		// debuginfod remembers a failed download as an empty file.
		if info, err := file.Stat(); err != nil || size == 0 || os.SameFile(info, self) {
			_ = file.Close()
			continue
		}
		parsed, err := f.parseCompanion(file, size)
		switch {
		case err != nil:
		case c.byLink:
			err = checkCRC(file, crc)
		case buildID(parsed) != id:
			err = errors.New("it is from another build, as its build id differs")
		}
		if err == nil {
			d.os, d.elf, d.path, d.problems = file, parsed, path, nil
			return
		}
		_ = file.Close()
		d.ignore("The debug file "+path, err)
	}
}

// parseCompanion reads the headers of a file that claims to describe f.
func (f *File) parseCompanion(r io.ReaderAt, size int64) (*elf.File, error) {
	file, err := parseELF(r, size)
	if err != nil {
		return nil, fmt.Errorf("it %w", err)
	}
	if kindOf(file) != kindOf(f.elf) {
		return nil, errors.New("it is for another machine")
	}
	return file, nil
}

func checkCRC(r io.Reader, want uint32) error {
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, r); err != nil {
		return withoutPath(err)
	}
	if sum.Sum32() != want {
		return fmt.Errorf("it is from another build, as its CRC is %08x and not %08x", sum.Sum32(), want)
	}
	return nil
}
