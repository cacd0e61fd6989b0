package symbols

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Bounds on a perf map, which the traced program writes. Beyond them the oldest entries are dropped, which may leave
// code unnamed, but never names it after what was there before.
const (
	maxMapRead     = 8 << 20
	keptMapBytes   = 16 << 20
	entryOverhead  = 32
	maxJITName     = 512
	maxMapLine     = 64 << 10
	keptJITLookups = 16 << 10
)

// PerfMap holds the names that a JIT compiler gives to its code in /tmp/perf-PID.map. Each line there has a start
// and a size in hexadecimal, and a name. It is not safe for concurrent use.
type PerfMap struct {
	file *os.File
	// position is how far the file has been read. midLine means that it is not the start of a line.
	position int64
	midLine  bool
	// entries is in the order of the file, where a later entry replaces any that it overlaps.
	entries []jitEntry
	bytes   int
	lookups map[uint64]string
}

type jitEntry struct {
	start, size uint64
	name        string
}

// OpenPerfMap opens and reads the map of a process. root is its root folder, such as /proc/PID/root, and pid its id
// in its own PID namespace. The map stays readable after the process has gone.
//
// Anyone may write in /tmp, so the map must be a regular file, not a link, that belongs to uid or to root. No link on
// the way to it leads out of root. The error matches [os.ErrNotExist] if there is no map.
func OpenPerfMap(root string, pid, uid int) (*PerfMap, error) {
	path := fmt.Sprintf("/tmp/perf-%d.map", pid)
	file, err := openRegular(root, path, uid)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: strings.TrimSuffix(root, "/") + path, Err: err}
	}
	m := &PerfMap{file: file, lookups: map[uint64]string{}}
	if err := m.Refresh(); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// openRegular first looks through O_PATH, which neither waits for a FIFO nor wakes a device.
func openRegular(root, path string, uid int) (*os.File, error) {
	rootFD, err := unix.Open(root, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(rootFD)
	fd, err := unix.Openat2(rootFD, path, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS,
	})
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, errors.New("it is not a regular file")
	}
	if stat.Uid != 0 && int(stat.Uid) != uid {
		return nil, fmt.Errorf("it belongs to user %d, not to the process's", stat.Uid)
	}
	return os.Open(fmt.Sprintf("/proc/self/fd/%d", fd))
}

// Close releases the file. What has been read can still be looked up.
func (m *PerfMap) Close() error { return m.file.Close() }

// Refresh reads the lines that have been added. A compiler reuses addresses, so call it before naming each new batch
// of samples. If nothing is new, it costs one system call.
func (m *PerfMap) Refresh() error {
	info, err := m.file.Stat()
	if err != nil {
		return err
	}
	size := info.Size()
	if size == m.position {
		return nil
	}
	clear(m.lookups)
	if size < m.position || size-m.position > maxMapRead {
		m.entries, m.bytes = nil, 0
		m.position = max(0, size-maxMapRead)
		m.midLine = m.position > 0
	}
	text := make([]byte, size-m.position)
	n, err := m.file.ReadAt(text, m.position)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for line := range bytes.Lines(text[:n]) {
		content, finished := bytes.CutSuffix(line, []byte("\n"))
		if !finished && len(line) <= maxMapLine {
			break // the rest is still to be written
		}
		if finished && !m.midLine {
			m.add(string(content))
		}
		m.position += int64(len(line))
		m.midLine = !finished
	}
	return nil
}

// add ignores a line that is not an entry.
func (m *PerfMap) add(line string) {
	startField, rest, _ := strings.Cut(line, " ")
	sizeField, name, _ := strings.Cut(rest, " ")
	start, startErr := strconv.ParseUint(strings.TrimPrefix(startField, "0x"), 16, 64)
	size, sizeErr := strconv.ParseUint(strings.TrimPrefix(sizeField, "0x"), 16, 64)
	if startErr != nil || sizeErr != nil || name == "" {
		return
	}
	name = strings.Clone(name[:min(len(name), maxJITName)])
	m.entries = append(m.entries, jitEntry{start: start, size: size, name: name})
	m.bytes += entryOverhead + len(name)
	for m.bytes > keptMapBytes {
		m.bytes -= entryOverhead + len(m.entries[0].name)
		m.entries[0] = jitEntry{}
		m.entries = m.entries[1:]
	}
}

// Name returns the name of the code at an address of the process, or "".
func (m *PerfMap) Name(address uint64) string {
	name, ok := m.lookups[address]
	if ok {
		return name
	}
	for _, e := range slices.Backward(m.entries) {
		if address >= e.start && address-e.start < e.size {
			name = e.name
			break
		}
	}
	if len(m.lookups) == keptJITLookups {
		clear(m.lookups)
	}
	m.lookups[address] = name
	return name
}
