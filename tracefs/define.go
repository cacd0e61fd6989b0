package tracefs

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/events"
)

const (
	definitionsFile = "uprobe_events"
	// scriptDescriptor stands for an open file in a definition. A POSIX shell has only 0 to 9.
	scriptDescriptor = "9"
	descriptorDir    = "/proc/self/fd/"
)

// Define returns the change that defines probes. Probes with the same event and
// the same argument names and types share it. The event must not be enabled:
// the kernel would accept the new probe and not arm it.
//
// The kernel stops at the first line that it refuses and keeps the earlier ones.
func (f *FS) Define(probes ...Probe) Change {
	c := Change{op: opAppend, root: f.dir, path: definitionsFile}
	for _, p := range probes {
		if c.invalid == nil {
			c.invalid = p.Validate()
		}
		c.lines = append(c.lines, p.String())
	}
	return c
}

// DefineOn is [FS.Define] for probes on an open file, which must stay open until the change is applied.
// The probes land on that very file, even if it was deleted or replaced, or if
// its path has characters that a definition cannot hold. Their Path is used
// where it works, as it is what the kernel lists.
func (f *FS) DefineOn(file *os.File, probes ...Probe) Change {
	if len(probes) == 0 {
		return f.Define()
	}
	path, scriptPath := descriptorDir+scriptDescriptor, file.Name()
	if given := probes[0].Path; filepath.IsAbs(given) && namesFile(given, file) {
		scriptPath = given
		if isOneWord(given) {
			path = given
		}
	}
	onFile := make([]Probe, len(probes))
	for i, p := range probes {
		p.Path = path
		onFile[i] = p
	}
	c := f.Define(onFile...)
	c.file, c.filePath, c.scriptPath = file, path, scriptPath
	return c
}

func namesFile(path string, file *os.File) bool {
	named, err := os.Stat(path)
	if err != nil {
		return false
	}
	opened, err := file.Stat()
	return err == nil && os.SameFile(named, opened)
}

// Remove returns the change that removes events, with all their probes.
// An Event without a Name is a whole group, which Linux 5.10 does not accept.
// Disable them first, in every instance: older kernels damage an enabled event that has several probes.
// Removal clears the buffer of each instance in which the event was ever enabled.
func (f *FS) Remove(events ...Event) Change {
	c := Change{op: opAppend, root: f.dir, path: definitionsFile}
	for _, e := range events {
		if e.Group == "" {
			c.invalid = errors.New("name the group of " + e.Name + ", or the kernel removes it from every group")
		} else if err := e.validate(); err != nil {
			c.invalid = err
		}
		c.lines = append(c.lines, "-:"+e.String())
	}
	return c
}

func (c Change) usesDescriptor() bool { return strings.HasPrefix(c.filePath, descriptorDir) }

// RemoveProbes returns the change that takes single probes out of their events, which must be disabled.
// Each Path must be as it was in the definition.
func (f *FS) RemoveProbes(probes ...Probe) Change {
	var names []Event
	for _, p := range probes {
		names = append(names, p.Event)
	}
	c := f.Remove(names...)
	// The kernel compares text, and prints offsets as wide as its own pointers.
	digits := 2 * f.kernelWordSize()
	for i, p := range probes {
		c.lines[i] += fmt.Sprintf(" %s:0x%0*x", p.Path, digits, p.Offset)
		if p.RefCounter != 0 {
			c.lines[i] += fmt.Sprintf("(%#x)", p.RefCounter)
		}
		c.invalid = cmp.Or(c.invalid, p.Validate())
	}
	return c
}

// kernelWordSize returns the bytes in one of the kernel's pointers, which may be wider than this program's.
// Where tracefs cannot be read, it assumes that they are alike.
func (f *FS) kernelWordSize() int {
	const ownSize = strconv.IntSize / 8
	header, err := os.Open(filepath.Join(f.dir, "events", "header_page"))
	if err != nil {
		return ownSize
	}
	defer header.Close()
	layout, err := events.ParseLayout(header, binary.NativeEndian)
	if err != nil {
		return ownSize
	}
	return layout.WordSize
}

// SharesEvents reports whether the kernel takes immediates such
// as \42 and several probes in one event, which came together.
func (f *FS) SharesEvents() (bool, error) {
	readme, err := os.ReadFile(filepath.Join(f.dir, "README"))
	return strings.Contains(string(readme), `\imm-value`), err
}
