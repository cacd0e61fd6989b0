package tracefs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/mounts"
	"github.com/uprobe/uprobe/internal/text"
)

type operation uint8

const (
	opNone operation = iota
	opAppend
	opReplace
	opMkdir
	opRmdir
	opMount
)

// Change is one change to tracefs that has not been made yet. The zero Change does nothing.
type Change struct {
	op operation
	// path is relative to root, the mount point.
	root, path string
	lines      []string
	// file is what the definitions in lines are on, and filePath how they name it.
	file     *os.File
	filePath string
	// scriptPath is how a script opens file.
	scriptPath string
	// invalid is why Apply will refuse.
	invalid error
}

// Err returns the reason, if one is known already, for which [Change.Apply] will fail.
func (c Change) Err() error { return c.invalid }

// File returns the file that was given to [FS.DefineOn], and the path by which [Change.String] names it.
// For any other change the file is nil.
func (c Change) File() (file *os.File, path string) { return c.file, c.scriptPath }

// String returns POSIX shell commands that make the change, one a line.
func (c Change) String() string {
	path := text.ShellQuote(filepath.Join(c.root, c.path))
	switch c.op {
	case opNone:
		return ""
	case opMkdir:
		return "mkdir " + path
	case opRmdir:
		return "rmdir " + path
	case opMount:
		return "mount -t tracefs tracefs " + path
	}
	redirect := " > " + path
	if c.op == opAppend {
		redirect = " >> " + path
	}
	if c.usesDescriptor() {
		redirect += " " + scriptDescriptor + "< " + text.ShellQuote(c.scriptPath)
	}
	commands := make([]string, len(c.lines))
	for i, line := range c.lines {
		printer := "echo "
		if strings.Contains(line, `\`) { // some shells' echo interprets backslashes
			printer = `printf '%s\n' `
		}
		commands[i] = printer + text.ShellQuote(line) + redirect
	}
	return strings.Join(commands, "\n")
}

// Apply makes the change. A refusal by the kernel is an [*Error].
func (c Change) Apply() error {
	if c.invalid != nil {
		return c.invalid
	}
	path := filepath.Join(c.root, c.path)
	switch c.op {
	case opNone:
		return nil
	case opMkdir:
		return c.refusal("create "+path, "", unix.Mkdir(path, 0o750))
	case opRmdir:
		return c.refusal("remove "+path, "", unix.Rmdir(path))
	case opMount:
		return c.refusal("mount tracefs at "+path, "", mounts.MountTracefs(path))
	}
	if err := c.write(path); err != nil {
		return err
	}
	if c.file != nil && !c.usesDescriptor() && !namesFile(c.filePath, c.file) {
		return fmt.Errorf("%s was replaced while it was being probed; try again", c.filePath)
	}
	return nil
}

// write avoids os.File, which retries EINTR: that is the kernel's lasting answer when perf holds an event.
func (c Change) write(path string) error {
	// Truncating uprobe_events or set_event would wipe everyone's entries.
	flags := unix.O_APPEND
	if c.op == opReplace {
		flags = unix.O_TRUNC
	}
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return c.refusal("open "+path, "", err)
	}
	defer unix.Close(fd)
	for _, line := range c.lines {
		if c.usesDescriptor() {
			line = strings.Replace(line, c.filePath, descriptorDir+strconv.Itoa(int(c.file.Fd())), 1)
		}
		for rest := []byte(line + "\n"); len(rest) > 0; {
			n, err := unix.Write(fd, rest)
			if err == nil && n == 0 {
				err = errors.New("the kernel took nothing")
			}
			if err != nil {
				return c.refusal("write to "+path, line, err)
			}
			rest = rest[n:]
		}
	}
	return nil
}
