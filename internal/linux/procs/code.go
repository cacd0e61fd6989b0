package procs

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
)

// Code is the executable memory of a thread at one moment. The zero Code has none.
type Code struct {
	tracker *Tracker
	process *process
	tid     int
	time    uint64
}

// A Place is what lies at an address of [Code].
type Place struct {
	// Mapped is false if nothing executable is known to be there.
	Mapped bool
	// Path is a file's, a name such as "[vdso]", or empty. Offset is that of the address in it.
	Path   string
	Offset uint64
	// Start and End bound the addresses around it that are sure to lie in the same file, if it has one.
	Start, End uint64
	// Generated says that the code is no part of a program or library, as when a JIT compiler has made it.
	Generated bool
	// File is nil if there is none, or it cannot be had. It stays open while it is among the last hundred to be used.
	File *elfsym.File
}

// The names of the pages that the kernel gives to processes.
const (
	VDSOName       = "[vdso]"
	TrampolineName = "[uprobes]"
)

// CodeOf returns the code of a thread as of a CLOCK_MONOTONIC time.
func (t *Tracker) CodeOf(tid int, time uint64) Code {
	if !t.options.Maps {
		return Code{}
	}
	if time > t.updated {
		t.catchUp()
	}
	task := t.find(tid)
	if task != nil && time < task.born {
		task = task.previous
	}
	if task == nil || task.process == nil || t.wasBlind(time) {
		return Code{}
	}
	return Code{tracker: t, process: task.process, tid: tid, time: time}
}

// At says what is at an address.
func (c *Code) At(address uint64) Place {
	if c.process == nil {
		return Place{}
	}
	m := c.tracker.mappingAt(c.process, c.time, address)
	if m == nil {
		in := c.process.imageAt(c.time)
		generated := in != nil && (in.generated.holds(address) || in.base != nil && in.base.generated.holds(address))
		return Place{Mapped: generated, Generated: generated}
	}
	place := Place{Mapped: true, Path: m.path, Offset: address - m.start + m.offset}
	if m.inode == 0 {
		place.Offset = address - m.start
		place.Generated = m.path != VDSOName && m.path != TrampolineName
	} else if object := c.tracker.objects.of(m, c.process, c.tid); object != nil {
		place.File, place.Generated = object.file, object.file == nil
		place.Start, place.End = c.process.imageAt(c.time).uncovered(m, address)
	}
	return place
}

// uncovered returns the part of a mapping around an address into which no other reaches. The image may be nil.
func (in *image) uncovered(m *mapping, address uint64) (start, end uint64) {
	if in == nil {
		return address, address
	}
	start, end = m.start, m.end
	for _, other := range in.maps {
		if other.end <= address {
			start = max(start, other.end)
		} else if other.start > address {
			end = min(end, other.start)
		}
	}
	return start, end
}

// A Program stands for one process from one exec to the next. It is only for comparing.
type Program struct{ image *image }

// Program returns the one that the code belongs to.
func (c *Code) Program() Program {
	if c.process == nil {
		return Program{}
	}
	return Program{c.process.imageAt(c.time)}
}

// Files returns the process's program, and those of its libraries whose names start in a certain way.
func (c *Code) Files(libraryPrefixes ...string) []*elfsym.File {
	in := c.Program().image
	if in == nil {
		return nil
	}
	maps := in.maps
	if in.base != nil {
		maps = slices.Concat(in.base.maps, maps)
	}
	var files []*elfsym.File
	for _, m := range maps {
		name := filepath.Base(m.path)
		isWanted := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		if strings.Contains(name, ".so") && !slices.ContainsFunc(libraryPrefixes, isWanted) {
			continue
		}
		const mostFiles = 8
		if object := c.tracker.objects.of(m, c.process, c.tid); object != nil && object.file != nil {
			files = append(files, object.file)
		}
		if len(files) == mostFiles {
			break
		}
	}
	return files
}

// Identity is how a process sees itself.
type Identity struct {
	// Root is a path to its root folder, and Pid its id in its own PID namespace.
	Root      string
	Pid, User int
}

// Identity returns that of the process. One that has gone is taken to have shared its nearest ancestor's root and user.
func (c *Code) Identity() Identity {
	if c.process == nil {
		return Identity{}
	}
	own := c.process.pid
	for _, pid := range append([]int{own}, c.process.ancestors[:]...) {
		ids, err := IDsOf(pid)
		if err != nil || !Running(pid) {
			continue
		}
		identity := Identity{Root: procPath(pid, "root"), Pid: own, User: ids.EffectiveUser}
		if pid == own {
			identity.Pid = innermostID(pid)
		}
		return identity
	}
	return Identity{Root: "/", Pid: own, User: c.tracker.options.User}
}

// innermostID returns the id that a process has in its own PID namespace.
func innermostID(pid int) int {
	status, _ := os.ReadFile(procPath(pid, "status"))
	_, line, _ := strings.Cut(string(status), "\nNSpid:")
	line, _, _ = strings.Cut(line, "\n")
	inner, err := strconv.Atoi(line[strings.LastIndexByte(line, '\t')+1:])
	if err != nil {
		return pid // the kernel has no PID namespaces
	}
	return inner
}

// spans is a set of addresses, as ranges that are sorted and apart. It never changes, so it may be shared.
type spans [][2]uint64

// keptSpans bounds a set. Code beyond it counts as unmapped.
const keptSpans = 4096

func (s spans) search(address uint64) int {
	i, _ := slices.BinarySearchFunc(s, address, func(span [2]uint64, address uint64) int {
		if span[1] < address {
			return -1
		}
		return 1
	})
	return i
}

func (s spans) holds(address uint64) bool {
	i := s.search(address)
	return i < len(s) && s[i][0] <= address && address < s[i][1]
}

func (s spans) with(start, end uint64) spans {
	first := s.search(start)
	if first < len(s) && s[first][0] <= start && end <= s[first][1] {
		return s
	}
	last := first
	for ; last < len(s) && s[last][0] <= end; last++ {
		start, end = min(start, s[last][0]), max(end, s[last][1])
	}
	if first == last && len(s) == keptSpans {
		return s
	}
	return slices.Concat(s[:first], spans{{start, end}}, s[last:])
}
