package target

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/libname"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/linux/rootfs"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// usualPath is searched after PATH, as the process may have had another.
const usualPath = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

// archiveExtensions are those of files that a process may map whole, and also run libraries from.
var archiveExtensions = []string{".apk", ".zip", ".jar"}

// process is the code that a running process has mapped.
type process struct {
	host  host.Facts
	pid   int
	space host.AddressSpace
	// mappings has the first executable mapping of each file.
	mappings []*mapping
	// vdso is where it has the kernel's own shared library.
	vdso procs.Mapping
}

// mapping is where a process has the code of one file.
type mapping struct {
	procs.Mapping
	process *process
	// path is the file's name for the process itself. For a library in an archive it ends in member.
	path, member string
}

func readProcess(machine host.Facts, pid int) (*process, error) {
	space, err := machine.AddressSpace(pid)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ESRCH):
		return nil, fmt.Errorf("there is no process %d", pid)
	case errors.Is(err, fs.ErrPermission):
		return nil, diag.Failf("cannot see what process %d has mapped: %w", pid, fs.ErrPermission).Hintf("use sudo")
	case err != nil:
		return nil, fmt.Errorf("cannot see what process %d has mapped: %w", pid, err)
	case len(space.Mappings) == 0:
		return nil, fmt.Errorf("process %d maps no files: it has exited, or is a kernel thread", pid)
	}
	p := &process{host: machine, pid: pid, space: space}
	p.keepCode()
	return p, nil
}

// keepCode picks out of the address space the first executable mapping of each file, and the vDSO.
func (p *process) keepCode() {
	// The path is part of this, as an overlay without xino can show one device and inode for different files.
	type file struct {
		device, inode uint64
		path, member  string
	}
	seen, mappedFromStart := map[file]bool{}, map[string]bool{}
	for _, m := range p.space.Mappings {
		if m.Path == "[vdso]" {
			p.vdso = m
		}
		mappedFromStart[m.Path] = mappedFromStart[m.Path] || m.Offset == 0
		if !m.Executable || !strings.HasPrefix(m.Path, "/") {
			continue
		}
		code := &mapping{Mapping: m, process: p, path: m.Path}
		if inside, ok := strings.CutPrefix(m.Path, p.space.PathPrefix+"/"); ok {
			code.path = "/" + inside
		}
		// A loader maps an ELF file from its start, which spares opening nearly every file here.
		if !mappedFromStart[m.Path] || slices.Contains(archiveExtensions, filepath.Ext(m.Path)) {
			code.member = elfsym.MemberAt(code.openable(), elfsym.Offset(m.Offset))
			code.path = elfsym.JoinArchivePath(code.path, code.member)
		}
		id := file{m.Device, m.Inode, m.Path, code.member}
		if !seen[id] {
			seen[id] = true
			p.mappings = append(p.mappings, code)
		}
	}
}

// findInFamily turns to the nearest descendant for a file that the process lacks, as a supervisor does its workers'.
func (p *process) findInFamily(name string, noChildren bool) (*mapping, error) {
	own, ownErr := p.find(name)
	if noChildren || !errors.Is(ownErr, elfsym.ErrNotFound) {
		return own, ownErr
	}
	for _, pid := range p.host.Descendants(p.pid) {
		descendant, err := readProcess(p.host, pid)
		if err != nil {
			continue // it has exited, or is not ours to read
		}
		if m, err := descendant.find(name); !errors.Is(err, elfsym.ErrNotFound) {
			return m, err
		}
	}
	return nil, ownErr
}

// find returns the mapping that name stands for, by the first way of reading it that fits any.
func (p *process) find(name string) (*mapping, error) {
	for _, fits := range p.readings(name) {
		var found []*mapping
		for _, m := range p.mappings {
			if fits(m) {
				found = append(found, m)
			}
		}
		if len(found) == 1 {
			return found[0], nil
		}
		if len(found) > 1 {
			var choices []string
			for _, m := range found {
				choices = append(choices, fmt.Sprintf("%s (%s)", elfsym.JoinArchivePath(m.Link(), m.member), m.path))
			}
			return nil, diag.Failf("process %d maps several files named %s", p.pid, name).
				Hintf("name one of %s", listSome(choices))
		}
	}
	var names []string
	for _, m := range p.mappings {
		names = append(names, m.path)
	}
	return nil, noFilef("process %d has not mapped %s; its code is in %s", p.pid, name, listSome(names))
}

// readings returns the ways in which a name may stand for a mapping, best first.
func (p *process) readings(name string) []func(*mapping) bool {
	hasPath := func(paths ...string) func(*mapping) bool {
		for i, path := range paths {
			paths[i] = rootfs.Resolve(p.space.Root, path)
		}
		return func(m *mapping) bool { return slices.Contains(paths, m.path) }
	}
	onDisk, member := elfsym.SplitArchivePath(name)
	named, _ := os.Stat(onDisk)
	sameInode := func(m *mapping) bool {
		if named == nil || member != m.member {
			return false
		}
		mapped, err := os.Stat(m.openable())
		return err == nil && procs.SameFile(named, mapped)
	}
	if strings.ContainsAny(name, "/:") {
		path := strings.TrimPrefix(name, p.space.Dir+"/root")
		if !filepath.IsAbs(path) {
			dir, _ := os.Getwd()
			path = dir + "/" + path
		}
		if prefix := p.space.PathPrefix; strings.HasPrefix(path, prefix+"/") {
			path = path[len(prefix):]
		}
		return []func(*mapping) bool{sameInode, hasPath(path)}
	}
	var onPath []string
	for _, dir := range filepath.SplitList(p.host.Getenv("PATH") + ":" + usualPath) {
		onPath = append(onPath, filepath.Join(dir, name))
	}
	return []func(*mapping) bool{
		func(m *mapping) bool { return filepath.Base(m.path) == name },
		func(m *mapping) bool { return libname.Fits(name, filepath.Base(m.path)) },
		sameInode,
		hasPath(onPath...),
		func(m *mapping) bool { return libname.Fits(name, m.soname()) },
	}
}

// openable returns a path to the mapped file, or "". Without privilege, a library can only be reached by its name.
func (m *mapping) openable() string {
	if path := m.process.host.PathToMapped(m.Mapping); path != "" {
		return path
	}
	if m.Deleted {
		return ""
	}
	return rootfs.Join(m.process.space.Root, m.diskPath())
}

// diskPath is path, or that of the archive which holds the library.
func (m *mapping) diskPath() string {
	return strings.TrimSuffix(m.path, elfsym.JoinArchivePath("", m.member))
}

// lastingPath returns a path to the mapped file. Where it can, it is one that outlasts the process.
func (m *mapping) lastingPath() string {
	mapped, _ := os.Stat(m.openable()) // nil is the same as no file
	for _, path := range []string{m.diskPath(), rootfs.Join(m.process.space.Root, m.diskPath())} {
		if named, err := os.Stat(path); err == nil && mapped != nil && procs.SameFile(named, mapped) {
			return elfsym.JoinArchivePath(path, m.member)
		}
	}
	return elfsym.JoinArchivePath(m.openable(), m.member)
}

func (m *mapping) open(opts ...elfsym.Option) (*elfsym.File, error) {
	path := m.openable()
	if path == "" {
		return nil, diag.Failf("%s was replaced or deleted after process %d mapped it, "+
			"and only root can reach the old file", m.path, m.process.pid).
			Hintf("use sudo")
	}
	path = elfsym.JoinArchivePath(path, m.member)
	return elfsym.Open(path, append(opts, elfsym.WithName(m.path), elfsym.WithRoot(m.process.space.Root))...)
}

func (m *mapping) soname() string {
	file, err := m.open()
	if err != nil {
		return ""
	}
	defer file.Close()
	return file.Soname()
}
