package procs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
)

const (
	keptObjects = 128
	keptPins    = 512
	keptNames   = 64 << 10
)

// An object is a file that names have been asked of.
type object struct {
	file    *elfsym.File // nil if it is not ELF
	names   map[uint64]string
	globals map[elfsym.Address]string
	used    uint64
	evicted bool
}

func (o *object) functionAt(offset uint64) string {
	name, known := o.names[offset]
	if known || o.file == nil {
		return name
	}
	if address, err := o.file.Address(elfsym.Offset(offset)); err == nil {
		symbol, _ := o.file.FunctionAt(address)
		name = symbol.Name
	}
	if len(o.names) == keptNames {
		clear(o.names)
	}
	o.names[offset] = name
	return name
}

func (o *object) close() error {
	file := o.file
	*o = object{evicted: true}
	if file == nil {
		return nil
	}
	return file.Close()
}

// A pin is an O_PATH descriptor of a mapped file.
type pin struct {
	inode uint64
	path  string
	fd    int
}

// An objectKey tells apart files, and the libraries in one archive.
type objectKey struct {
	Version
	member string
}

// An objectCache finds the very files that were mapped.
type objectCache struct {
	clock     perfevent.Clock
	debugDirs []string
	open      map[objectKey]*object
	pins      []pin
	uses      uint64
}

// of returns the file behind a mapping, or nil if it cannot be had any more.
func (c *objectCache) of(m *mapping, p *process, tid int) *object {
	if m.object == nil || m.object.evicted {
		if m.inode == 0 || m.failedFor == tid {
			return nil
		}
		m.object = c.load(m, p, tid)
		if m.object == nil {
			m.failedFor = tid
			return nil
		}
	}
	c.uses++
	m.object.used = c.uses
	return m.object
}

func (c *objectCache) load(m *mapping, p *process, tid int) *object {
	fd, version, ok := c.locate(m, p, tid)
	if !ok {
		return nil
	}
	defer unix.Close(fd)
	id := objectKey{Version: version}
	if known := c.open[id]; known != nil && known.file != nil {
		return known
	}
	id.member = elfsym.MemberAt(descriptorPath(fd), elfsym.Offset(m.offset))
	if known := c.open[id]; known != nil {
		return known
	}
	if len(c.open) == keptObjects {
		c.evict()
	}
	name := elfsym.JoinArchivePath(m.path, id.member)
	options := []elfsym.Option{elfsym.WithName(name), elfsym.WithDebugDirs(c.debugDirs...)}
	if root := procPath(tid, "root"); isOtherRoot(root) {
		options = append(options, elfsym.WithRoot(root))
	}
	loaded := &object{names: map[uint64]string{}}
	if file, err := elfsym.Open(elfsym.JoinArchivePath(descriptorPath(fd), id.member), options...); err == nil {
		loaded.file = file
	}
	c.open[id] = loaded
	return loaded
}

func descriptorPath(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }

func isOtherRoot(root string) bool {
	theirs, theirErr := os.Stat(root)
	ours, ourErr := os.Stat("/")
	return theirErr == nil && ourErr == nil && !os.SameFile(theirs, ours)
}

func (c *objectCache) evict() {
	var oldest objectKey
	for id, o := range c.open {
		if c.open[oldest] == nil || o.used < c.open[oldest].used {
			oldest = id
		}
	}
	_ = c.open[oldest].close() // it was only read
	delete(c.open, oldest)
}

func (c *objectCache) pinOf(m *mapping) int {
	return slices.IndexFunc(c.pins, func(p pin) bool { return p.inode == m.inode && p.path == m.path })
}

func (c *objectCache) pin(m *mapping, p *process, tid int) {
	if m.inode == 0 || c.pinOf(m) >= 0 {
		return
	}
	fd, _, ok := c.locate(m, p, tid)
	if !ok {
		return
	}
	if len(c.pins) == keptPins {
		_ = unix.Close(c.pins[0].fd) // nothing can be lost through O_PATH
		c.pins = slices.Delete(c.pins, 0, 1)
	}
	c.pins = append(c.pins, pin{m.inode, m.path, fd})
}

// locate opens a mapped file with O_PATH, which is harmless whatever a path has
// come to name.
func (c *objectCache) locate(m *mapping, p *process, tid int) (fd int, id Version, ok bool) {
	mappedAt := time.Now().UnixNano() - int64(c.clock.Now()-m.time)
	try := func(path string, unchanged func(*unix.Stat_t) bool) bool {
		var err error
		if fd, err = unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
			return false
		}
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG ||
			!sameInodeNumber(stat.Ino, m.inode) || !unchanged(&stat) {
			_ = unix.Close(fd)
			return false
		}
		id = Version{device: stat.Dev, inode: stat.Ino, size: stat.Size, modified: stat.Mtim.Nano()}
		return true
	}
	if try(procPath(tid, fmt.Sprintf("map_files/%x-%x", m.start, m.end)), func(*unix.Stat_t) bool { return true }) {
		return fd, id, true
	}
	unwritten := func(s *unix.Stat_t) bool { return s.Mtim.Nano() <= mappedAt }
	if i := c.pinOf(m); i >= 0 && try(descriptorPath(c.pins[i].fd), unwritten) {
		return fd, id, true
	}
	// A new file often gets the number of the one that it replaces.
	older := func(s *unix.Stat_t) bool { return s.Ctim.Nano() <= mappedAt }
	for _, owner := range append([]int{tid, p.pid}, p.ancestors[:]...) {
		if owner != 0 && try(procPath(owner, "root")+m.path, older) {
			return fd, id, true
		}
	}
	ok = try(m.path, older)
	return fd, id, ok
}

func (c *objectCache) close() error {
	var errs []error
	for _, o := range c.open {
		errs = append(errs, o.close())
	}
	for _, p := range c.pins {
		errs = append(errs, unix.Close(p.fd))
	}
	clear(c.open)
	c.pins = nil
	return errors.Join(errs...)
}
