// Package elfsym finds functions in ELF files and turns their addresses into
// the file offsets that uprobes take.
//
// It reads files of any class, byte order and machine, and never runs them.
// Names come from .symtab, .dynsym, a separate debug file, MiniDebugInfo or
// Go's pclntab; offsets always come from the file itself.
//
// A function's first instruction is not always a right or safe place for a probe: a Go function runs it again
// whenever its stack grows. To trace, use [github.com/uprobe/uprobe/tracefs/trace], which chooses the place.
package elfsym

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

// File is an open program or shared library. Its methods may be called concurrently.
type File struct {
	options options
	os      *os.File
	elf     *elf.File
	info    fs.FileInfo
	size    int64
	// member is the file's name in the archive that holds it, or "". Its bytes are the size that follow start.
	member   string
	start    int64
	segments []Segment

	// Each of these is read on first use.
	tables      func() ([]*table, error)
	dynamic     func() *dynamic
	goTable     func() *goTable
	isGoProgram func() bool
	variables   func() []entry
	debug       debugFile
	index       addressIndex
}

type options struct {
	name      string
	root      string
	debugDirs []string
	// libraryPath, unless nil, takes the place of our own environment when libraries are looked for.
	libraryPath *string
}

// An Option changes how [Open] names a file or looks for its debug file.
type Option func(*options)

// WithDebugDirs adds folders to search for debug files, ahead of /usr/lib/debug.
func WithDebugDirs(dirs ...string) Option {
	return func(o *options) { o.debugDirs = append(o.debugDirs, dirs...) }
}

// WithRoot says that the file belongs to the tree under root, such as
// /proc/PID/root for a container, so that debug files are sought there too.
func WithRoot(root string) Option { return func(o *options) { o.root = root } }

// WithLibraryPath has the file's libraries found as for a process with that LD_LIBRARY_PATH, rather than
// with our own environment. Its folders are inside any root.
func WithLibraryPath(list string) Option { return func(o *options) { o.libraryPath = &list } }

// WithName sets the path that [File.Path] and errors report, for a file that is
// opened by another, such as one under /proc/PID/map_files.
func WithName(path string) Option { return func(o *options) { o.name = path } }

// Open opens the program or shared library at path. It refuses anything that
// cannot be probed: other kinds of file, object files, core dumps and debug files.
//
// A path such as app.apk!/lib/x.so names a library that is stored uncompressed in a zip archive.
// Its offsets count from the start of the archive, as that is the file which takes the probes.
func Open(path string, opts ...Option) (*File, error) {
	f := &File{}
	path, f.member = SplitArchivePath(path)
	for _, opt := range opts {
		opt(&f.options)
	}
	if f.options.name == "" {
		f.options.name = JoinArchivePath(realPath(path), f.member)
	}
	var err error
	if f.os, f.size, err = openRegular(path); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", f.options.name, err)
	}
	if f.info, err = f.os.Stat(); err != nil {
		_ = f.os.Close()
		return nil, fmt.Errorf("cannot read %s: %w", f.options.name, withoutPath(err))
	}
	if err := f.load(); err != nil {
		_ = f.os.Close()
		return nil, fmt.Errorf("%s %w", f.options.name, err)
	}
	f.tables = sync.OnceValues(f.loadTables)
	f.variables = sync.OnceValue(f.loadVariables)
	f.dynamic = sync.OnceValue(f.loadDynamic)
	f.goTable = sync.OnceValue(f.loadGoTable)
	f.isGoProgram = sync.OnceValue(f.builtByGo)
	return f, nil
}

// load reads the headers. Its errors continue a sentence that starts with the path.
func (f *File) load() (err error) {
	if err := f.findMember(); err != nil {
		return err
	}
	if err := checkMagic(f.Contents()); err != nil {
		return err
	}
	if f.elf, err = parseELF(f.Contents(), f.size); err != nil {
		return err
	}
	switch f.elf.Type {
	case elf.ET_EXEC, elf.ET_DYN:
	case elf.ET_REL:
		return errors.New("is an object file or kernel module, which no process maps; name the linked program or library")
	case elf.ET_CORE:
		return errors.New("is a core dump; name the program itself")
	default:
		return fmt.Errorf("is neither a program nor a shared library (ELF type %d)", f.elf.Type)
	}
	if text := f.elf.Section(".text"); text != nil && text.Type == elf.SHT_NOBITS {
		return errors.New("holds only debug information and no code; " +
			"name the program itself, and give this file's folder as a debug folder")
	}
	return f.loadSegments()
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if filepath.IsAbs(path) {
		return path
	}
	// Not filepath.Abs: $PWD may lead through links, which a leading ".." would undo wrongly.
	if dir, err := syscall.Getwd(); err == nil {
		return filepath.Join(dir, path)
	}
	return path
}

// openRegular opens path only if it is a regular file: opening a FIFO would
// block, and opening a device can act on it.
func openRegular(path string) (*os.File, int64, error) {
	if _, err := regularSize(os.Stat(path)); err != nil {
		return nil, 0, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, withoutPath(err)
	}
	size, err := regularSize(file.Stat())
	if err != nil {
		_ = file.Close()
		return nil, 0, err
	}
	return file, size, nil
}

func regularSize(info fs.FileInfo, err error) (int64, error) {
	if err != nil {
		return 0, withoutPath(err)
	}
	kind := "a device"
	switch mode := info.Mode(); {
	case mode.IsRegular():
		return info.Size(), nil
	case mode.IsDir():
		kind = "a folder"
	case mode&fs.ModeNamedPipe != 0:
		kind = "a FIFO"
	case mode&fs.ModeSocket != 0:
		kind = "a socket"
	}
	return 0, fmt.Errorf("it is %s, not a regular file; name a program or shared library", kind)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func checkMagic(r io.ReaderAt) error {
	head := make([]byte, 128)
	n, err := r.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("cannot be read: %w", withoutPath(err))
	}
	head = head[:n]
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case starts(elf.ELFMAG):
		return nil
	case n == 0:
		return errors.New("is empty; name a program or shared library")
	case starts("#!"):
		line, _, _ := bytes.Cut(head[2:], []byte("\n"))
		return fmt.Errorf("is a script, not an ELF file; probe its interpreter (%s) or the program that it starts",
			strconv.Quote(string(bytes.TrimSpace(line))))
	case starts("PK\x03\x04"):
		return errors.New("is an APK or other zip archive; name a library inside it, as in app.apk!/lib/arm64-v8a/libapp.so")
	case starts("!<arch>\n"):
		return errors.New("is a static library, which no process maps; name the program that it is linked into")
	case starts("/* GNU ld script"):
		return errors.New("is a linker script, not an ELF file; name the library that it refers to")
	}
	return errors.New("is not an ELF file; name a Linux program or shared library")
}

// parseELF is elf.NewFile without its panics. Its errors continue a sentence that starts with the path.
func parseELF(r io.ReaderAt, size int64) (file *elf.File, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			file, err = nil, fmt.Errorf("is a corrupt ELF file: %v", cause)
		}
	}()
	file, err = elf.NewFile(r)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errTruncated
	case err != nil:
		return nil, fmt.Errorf("is a corrupt ELF file: %w", err)
	}
	for i, s := range file.Sections {
		switch {
		case i == 0, s.Type == elf.SHT_NULL:
			// The first header is reserved. Tools that add a program header can overrun it, and the program still runs.
			s.SectionHeader = elf.SectionHeader{}
		case s.Type != elf.SHT_NOBITS && !within(s.Offset, s.FileSize, uint64(size)):
			return nil, errTruncated
		}
	}
	return file, nil
}

var errTruncated = errors.New("is a truncated or corrupt ELF file: " +
	"its headers describe more than it holds; copy or build it again")

// within reports whether size bytes at start end by limit, without overflowing.
func within(start, size, limit uint64) bool { return start <= limit && size <= limit-start }

// Path returns the file's absolute path with links resolved, or the one given to [WithName].
func (f *File) Path() string { return f.options.name }

// OSFile returns the open file, which stays the same inode whatever happens to its path.
// For a library in an archive, it is the archive.
func (f *File) OSFile() *os.File { return f.os }

// Info describes the file as it was before any of it was read.
func (f *File) Info() fs.FileInfo { return f.info }

// ELF returns the file's parsed headers.
func (f *File) ELF() *elf.File { return f.elf }

// Close releases the file and its debug file.
func (f *File) Close() error {
	f.debug.once.Do(func() {}) // a later search would open what nobody closes
	if f.debug.os != nil {
		_ = f.debug.os.Close() // only read
	}
	return f.os.Close()
}
