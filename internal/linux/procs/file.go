package procs

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A File is a file as a uprobe knows it: the inode that holds its pages. It answers whether a process maps it.
//
// Device and inode numbers cannot say that. Each mount of an overlay gives the files of a shared layer another device,
// and with xino other upper bits in the inode number. Without xino, /proc/PID/maps can show one pair for two files.
// So the numbers only pick candidates, and what an overlay passes through unchanged settles it.
type File struct {
	open *os.File
	// inodes has the file's number as stat gives it, and as maps shows it. They differ after an overlay's copy-up.
	inodes []uint64
}

// Identify returns the identity of a file, which must stay open for reading while that is in use.
func Identify(open *os.File) File {
	file := File{open: open}
	if info, err := open.Stat(); err == nil {
		file.inodes = append(file.inodes, statOf(info).Ino)
	}
	if inode, ok := inodeInMaps(open); ok {
		file.inodes = append(file.inodes, inode)
	}
	return file
}

// inodeInMaps maps the file for a moment to see how the kernel shows it. A shared mapping gets no breakpoints.
func inodeInMaps(open *os.File) (inode uint64, ok bool) {
	page, err := unix.Mmap(int(open.Fd()), 0, 1, unix.PROT_NONE, unix.MAP_SHARED)
	if err != nil {
		return 0, false
	}
	defer unix.Munmap(page) //nolint:errcheck // it fails only for a range that is not mapped
	start := uint64(uintptr(unsafe.Pointer(&page[0])))
	own, _ := readMaps("/proc/self/maps") // without /proc there are no mappings to compare with
	for _, m := range own {
		if m.Start == start {
			return m.Inode, true
		}
	}
	return 0, false
}

func statOf(info fs.FileInfo) *syscall.Stat_t {
	return info.Sys().(*syscall.Stat_t)
}

// A Version is a file with its contents of the moment: it tells files apart, and one file from itself after a rewrite.
// It is comparable, so it can be the key of a cache. One file seen through two overlays has two.
type Version struct {
	device, inode  uint64
	size, modified int64
}

// VersionOf returns the version that info describes.
func VersionOf(info fs.FileInfo) Version {
	stat := statOf(info)
	return Version{device: stat.Dev, inode: stat.Ino, size: stat.Size, modified: stat.Mtim.Nano()}
}

// sameInodeNumber leaves out the upper bits, in which an overlay with xino numbers its layers.
func sameInodeNumber(a, b uint64) bool { return uint32(a) == uint32(b) }

// SameFile is [os.SameFile], but also knows one file seen through different overlays, or through one and directly.
func SameFile(a, b fs.FileInfo) bool {
	if os.SameFile(a, b) {
		return true
	}
	x, y := statOf(a), statOf(b)
	return sameInodeNumber(x.Ino, y.Ino) && x.Size == y.Size && x.Mtim == y.Mtim && x.Ctim == y.Ctim
}

// Backs reports whether a mapping is of the file. If the mapped file is out of reach, its inode number decides.
func (f File) Backs(m Mapping) bool {
	if !slices.ContainsFunc(f.inodes, func(inode uint64) bool { return sameInodeNumber(inode, m.Inode) }) {
		return false
	}
	ours, ourErr := f.open.Stat()
	theirs, theirErr := m.stat()
	return ourErr != nil || theirErr != nil || SameFile(ours, theirs)
}

// RunBy reports whether a process has code of the file mapped.
func (f File) RunBy(pid int) (bool, error) {
	mappings, err := Maps(pid)
	return slices.ContainsFunc(mappings, func(m Mapping) bool { return m.Executable && f.Backs(m) }), err
}

// Runners returns the processes in /proc that have code of the file mapped, and whether all could be examined.
func (f File) Runners() (runners []int, complete bool) {
	pids, err := All()
	complete = err == nil
	for _, pid := range pids {
		runs, err := f.RunBy(pid)
		if runs {
			runners = append(runners, pid)
		}
		if errors.Is(err, fs.ErrPermission) {
			complete = false
		}
	}
	return runners, complete
}

// IsProgramOf reports whether the file is a process's program, which is far cheaper to ask than [File.RunBy].
func (f File) IsProgramOf(pid int) bool { return f.IsAt(procPath(pid, "exe")) }

// IsAt reports whether a path leads to the file.
func (f File) IsAt(path string) bool {
	theirs, err := os.Stat(path)
	if err != nil {
		return false
	}
	ours, err := f.open.Stat()
	return err == nil && SameFile(ours, theirs)
}

// OnOverlay reports whether the file is seen through overlayfs, as those of a container's image are.
func (f File) OnOverlay() bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(int(f.open.Fd()), &stat) == nil && stat.Type == unix.OVERLAYFS_SUPER_MAGIC
}
