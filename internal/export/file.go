package export

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/term"
)

// File is an output that takes its name only once it is whole. A device or a pipe is written directly.
type File struct {
	file *os.File
	// final is "" if the file is written directly.
	final string
	// asked is the path for messages.
	asked string
}

// Create leaves whatever is at path alone until [File.Commit]. The new file has mode 0600, as traced values can be secrets.
func Create(path string) (*File, error) {
	f, err := create(path)
	if err != nil {
		return nil, writeError(path, err)
	}
	f.asked = path
	return f, nil
}

func create(path string) (*File, error) {
	// Opening an old file refuses one that is read-only, which a rename would replace.
	old, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		if info, err := old.Stat(); err == nil && !info.Mode().IsRegular() {
			return &File{file: old}, nil
		}
		old.Close()
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil && (old != nil || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".uprobe-export-")
	return &File{file: temp, final: path}, err
}

// writeError names the path that was asked for in place of the temporary one.
func writeError(path string, err error) error {
	var inner *fs.PathError
	if errors.As(err, &inner) {
		err = inner.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

// Write implements io.Writer.
func (f *File) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	if err != nil {
		err = writeError(f.asked, err)
	}
	return n, err
}

// IsTerminal reports whether the path named one.
func (f *File) IsTerminal() bool { return term.IsTerminal(int(f.file.Fd())) }

// Dir returns the folder that the file is in, or "" for a device or a pipe.
func (f *File) Dir() string {
	if f.final == "" {
		return ""
	}
	return filepath.Dir(f.final)
}

// Commit closes the file and gives it its name.
func (f *File) Commit() error {
	err := f.file.Close()
	if err == nil && f.final != "" {
		if err = os.Rename(f.file.Name(), f.final); err == nil {
			f.final = ""
		}
	}
	if err != nil {
		return writeError(f.asked, err)
	}
	return nil
}

// Discard removes the file unless it was committed.
func (f *File) Discard() {
	f.file.Close()
	if f.final != "" {
		os.Remove(f.file.Name())
	}
}
