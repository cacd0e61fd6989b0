package procs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
)

func procPath(id int, name string) string { return "/proc/" + strconv.Itoa(id) + "/" + name }

// Threads lists the threads of a process. The error is ESRCH if there is none.
func Threads(pid int) ([]int, error) { return perfevent.Threads(pid) }

// InInitialNamespace reports whether our process ids are the kernel's own, which
// are the ones that tracefs takes and records.
func InInitialNamespace() bool {
	const initial = "pid:[4026531836]" // PROC_PID_INIT_INO
	namespace, err := os.Readlink("/proc/self/ns/pid")
	if err != nil {
		// Without CONFIG_PID_NS only the link is missing.
		_, err := os.Stat("/proc/self/ns")
		return err == nil
	}
	return namespace == initial
}

// A Mapping is one line of /proc/PID/maps.
type Mapping struct {
	Start, End, Offset   uint64
	Executable, Writable bool
	// Device and Inode are 0 for memory that no file backs. On overlayfs and btrfs
	// they can differ from what stat reports, so ask [File.Backs] which file it is.
	Device, Inode uint64
	// Path is a file's, a name such as "[vdso]", or empty.
	Path    string
	Deleted bool
	// Dir is the folder in /proc that it was read from: the process's, or that of a thread which outlived the first.
	Dir string
}

// Link returns a path that leads to the very file that is mapped. Following it takes privilege.
func (m Mapping) Link() string { return fmt.Sprintf("%s/map_files/%x-%x", m.Dir, m.Start, m.End) }

func (m Mapping) stat() (fs.FileInfo, error) {
	info, err := os.Stat(m.Link())
	if err != nil && !m.Deleted {
		return os.Stat(m.Dir + "/root" + m.Path)
	}
	return info, err
}

// Maps lists what a process has mapped, even if its main thread has exited.
func Maps(pid int) ([]Mapping, error) {
	maps, err := readMaps(procPath(pid, "maps"))
	if err != nil || len(maps) > 0 {
		return maps, err
	}
	tids, err := Threads(pid)
	for _, tid := range tids {
		if maps, _ := readMaps(procPath(tid, "maps")); len(maps) > 0 {
			return maps, nil
		}
	}
	return nil, err
}

func readMaps(path string) ([]Mapping, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var maps []Mapping
	dir := filepath.Dir(path)
	for line := range strings.Lines(string(content)) {
		m, ok := parseMapping(strings.TrimSuffix(line, "\n"))
		if !ok {
			return nil, fmt.Errorf("%s has the unexpected line %q", path, line)
		}
		m.Dir = dir
		maps = append(maps, m)
	}
	return maps, nil
}

// parseMapping reads "400000-401000 r-xp 00001000 fe:01 1234   /bin/a b".
func parseMapping(line string) (m Mapping, ok bool) {
	ok = true
	number := func(end string, base int) uint64 {
		var digits string
		digits, line, _ = strings.Cut(line, end)
		value, err := strconv.ParseUint(digits, base, 64)
		ok = ok && err == nil
		return value
	}
	m.Start = number("-", 16)
	m.End = number(" ", 16)
	permissions, line, _ := strings.Cut(line, " ")
	m.Executable = strings.Contains(permissions, "x")
	m.Writable = strings.Contains(permissions, "w")
	m.Offset = number(" ", 16)
	major := number(":", 16)
	m.Device = unix.Mkdev(uint32(major), uint32(number(" ", 16)))
	m.Inode = number(" ", 10)
	m.Path, m.Deleted = cutDeleted(strings.ReplaceAll(strings.TrimLeft(line, " "), `\012`, "\n"))
	return m, ok
}

func cutDeleted(path string) (string, bool) { return strings.CutSuffix(path, " (deleted)") }

// ProcessOf asks /proc which process a live thread belongs to.
func ProcessOf(tid int) (pid int, ok bool) {
	status, err := os.ReadFile(procPath(tid, "status"))
	if err != nil {
		return 0, false
	}
	_, value, _ := strings.Cut(string(status), "\nTgid:\t")
	value, _, _ = strings.Cut(value, "\n")
	pid, err = strconv.Atoi(value)
	return pid, err == nil
}
