// Package outfile opens what -o names.
//
// The file belongs to the caller, who under sudo is not root, and has mode 0600, as traced values can be secrets.
// Root's power is never lent to a link that someone else could have made. An old file stays as it was until
// there is something to put in its place. Pipes, devices and open descriptors, such as /dev/stdout, are only written.
package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const privateMode = 0o600

// Options says what becomes of a regular file that exists.
type Options struct {
	// Exclusive refuses it, with an error that wraps [fs.ErrExist].
	Exclusive bool
	// Whole keeps it until [File.Commit], so that the name never holds half an output.
	Whole bool
}

// File is an open output.
type File struct {
	file *os.File
	// path is what was asked for, and appears in messages.
	path  string
	place *place
	// actAs runs a change to the folder with the rights that opened the file.
	actAs func(func() error) error
	owner identity
	whole bool

	// stream marks what is written but never emptied, renamed or given an owner.
	stream bool
	// created is the name in the folder that we made, or "" for an old file.
	created string
	begun   bool
	// kept says that the file has its final name, and stays when it is closed.
	kept bool
}

// Open checks that path can be written, and changes nothing that [File.Close] would not undo.
func Open(path string, options Options) (*File, error) {
	file, err := openForCaller(path, options)
	if err != nil {
		return nil, writeError(path, err)
	}
	return file, nil
}

// Begin replaces the old content, unless that waits for [File.Commit]. The first write calls it.
func (f *File) Begin() error {
	if f.begun || f.stream {
		return nil
	}
	// Some file systems, such as FAT, have no owners. The file then stays root's, which is no less private.
	_ = f.file.Chown(f.owner.uid, f.owner.gid)
	err := f.file.Chmod(privateMode)
	if err == nil && f.created == "" {
		err = f.file.Truncate(0)
	}
	if err == nil && !f.whole {
		err = f.keep()
	}
	f.begun = err == nil
	return writeError(f.path, err)
}

// keep gives the file its final name.
func (f *File) keep() error {
	var err error
	if f.created != "" && f.created != f.place.name {
		err = f.actAs(func() error { return unix.Renameat(f.place.dirFD(), f.created, f.place.dirFD(), f.place.name) })
	}
	f.kept = err == nil
	return err
}

// Write implements io.Writer.
func (f *File) Write(p []byte) (int, error) {
	if err := f.Begin(); err != nil {
		return 0, err
	}
	n, err := f.file.Write(p)
	return n, writeError(f.path, err)
}

// Commit closes an output that is complete, even if it is empty.
func (f *File) Commit() error {
	if err := f.Begin(); err != nil {
		return err
	}
	err := f.file.Close()
	if err == nil && !f.kept {
		err = f.keep()
	}
	return writeError(f.path, err)
}

// Close releases the file, also after [File.Commit]. A new file that never got its content is removed.
func (f *File) Close() error {
	err := f.file.Close()
	if errors.Is(err, os.ErrClosed) {
		err = nil
	}
	if f.created != "" && !f.kept {
		err = errors.Join(err, f.actAs(func() error { return unix.Unlinkat(f.place.dirFD(), f.created, 0) }))
		f.created = ""
	}
	f.place.close()
	return writeError(f.path, err)
}

// Terminal returns the terminal that the path named, or nil.
func (f *File) Terminal() *os.File {
	if f.stream && term.IsTerminal(int(f.file.Fd())) {
		return f.file
	}
	return nil
}

// Dir returns the folder that the file is in, or "" for a pipe or a device.
func (f *File) Dir() string {
	if f.stream {
		return ""
	}
	return f.place.dir.Name()
}

// writeError names the path that was asked for, in place of a temporary one or a link's target.
func writeError(path string, err error) error {
	if err == nil {
		return nil
	}
	var inner *fs.PathError
	if errors.As(err, &inner) {
		err = inner.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
