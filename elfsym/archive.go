package elfsym

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/text/suggest"
)

const (
	// memberSeparator parts an archive from a file in it, as Android's loader writes that.
	memberSeparator = "!/"
	// smallestPage is what a member must be aligned to for any machine to map it.
	smallestPage = 4096
)

// SplitArchivePath parts a path such as app.apk!/lib/x.so into the archive's and the member's.
// Any other path is returned whole, as is one through a folder whose name ends in "!".
func SplitArchivePath(path string) (file, member string) {
	for at := range len(path) {
		member, found := strings.CutPrefix(path[at:], memberSeparator)
		if !found || member == "" {
			continue
		}
		if _, err := os.Stat(path[:at+1]); err == nil {
			continue
		}
		if info, err := os.Stat(path[:at]); err == nil && !info.IsDir() {
			return path[:at], member
		}
	}
	return path, ""
}

// JoinArchivePath undoes [SplitArchivePath].
func JoinArchivePath(file, member string) string {
	if member == "" {
		return file
	}
	return file + memberSeparator + member
}

// DiskPath returns the path of the file that takes the probes: [File.Path], or that of the archive which holds it.
func (f *File) DiskPath() string {
	return strings.TrimSuffix(f.options.name, JoinArchivePath("", f.member))
}

// Start returns where the file starts in its archive, or 0. The offsets in [File.ELF] count from there.
func (f *File) Start() Offset { return Offset(f.start) }

// Contents returns the file's bytes, without those of any archive around it.
func (f *File) Contents() *io.SectionReader { return io.NewSectionReader(f.os, f.start, f.size) }

// readArchive allows any names, since nothing is unpacked.
func readArchive(file io.ReaderAt, size int64) (*zip.Reader, error) {
	archive, err := zip.NewReader(file, size)
	if errors.Is(err, zip.ErrInsecurePath) {
		return archive, nil
	}
	return archive, err
}

// findMember narrows f to its part of the archive. Its errors continue a sentence that starts with the path.
func (f *File) findMember() error {
	if f.member == "" {
		return nil
	}
	archive, err := readArchive(f.os, f.size)
	if err != nil {
		return fmt.Errorf("cannot be read, as what comes before the ! is not a whole zip archive (%w)", err)
	}
	var names []string
	for _, member := range archive.File {
		names = append(names, member.Name)
	}
	i := slices.Index(names, f.member)
	if i < 0 {
		return notFoundf("is not in the archive%s", suggest.Hint(suggest.Nearest(f.member, slices.Values(names))))
	}
	member := archive.File[i]
	start, err := member.DataOffset()
	switch {
	case err != nil || !within(uint64(start), member.CompressedSize64, uint64(f.size)):
		return errors.New("is in a truncated or corrupt archive; copy or build it again")
	case member.Method != zip.Store:
		return errors.New("is compressed in the archive, so no process can map it from there; " +
			"probe the extracted copy that the program loads")
	case start%smallestPage != 0:
		return fmt.Errorf("starts at %#x in the archive, which is not on a page boundary, so no process can map it "+
			"from there; align it with zipalign -p, or probe the extracted copy that the program loads", start)
	}
	f.start, f.size = start, int64(member.CompressedSize64)
	return nil
}

// MemberAt returns the name of the uncompressed member that holds an offset of the zip archive at path.
// It returns "" if there is none, or if the file is no archive.
func MemberAt(path string, offset Offset) string {
	file, size, err := openRegular(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	if checkMagic(file) == nil { // a program, even if an archive is appended to it
		return ""
	}
	archive, err := readArchive(file, size)
	if err != nil {
		return ""
	}
	for _, member := range archive.File {
		if member.Method != zip.Store {
			continue
		}
		start, err := member.DataOffset()
		if err == nil && uint64(offset)-uint64(start) < member.CompressedSize64 {
			return member.Name
		}
	}
	return ""
}
