package ebpfx

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/bpfsys"
	"github.com/uprobe/uprobe/internal/linux/mounts"
)

// OpenProgram opens a loaded program by its id.
func OpenProgram(id uint32) (*Program, error) { return openedProgram(openID(bpfsys.Programs, id)) }

// OpenPinnedProgram opens a program by its file in a bpf filesystem.
func OpenPinnedProgram(path string) (*Program, error) {
	return openedProgram(openPinned(bpfsys.Programs, path))
}

// OpenMap opens a map by its id, for reading only.
func OpenMap(id uint32) (*Map, error) { return openedMap(openID(bpfsys.Maps, id)) }

// OpenPinnedMap opens a map by its file in a bpf filesystem, for reading only.
func OpenPinnedMap(path string) (*Map, error) { return openedMap(openPinned(bpfsys.Maps, path)) }

// PinnedLink describes a link by its file in a bpf filesystem.
func PinnedLink(path string) (LinkInfo, error) {
	fd, err := openPinned(bpfsys.Links, path)
	if err != nil {
		return LinkInfo{}, err
	}
	defer unix.Close(fd)
	return linkInfo(fd)
}

func openedProgram(fd int, err error) (*Program, error) {
	if err != nil {
		return nil, err
	}
	return &Program{descriptor{fd}}, nil
}

func openedMap(fd int, err error) (*Map, error) {
	if err != nil {
		return nil, err
	}
	info, err := mapInfo(fd)
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return wrapMap(fd, info.MapSpec)
}

func openID(kind bpfsys.Kind, id uint32) (int, error) {
	fd, err := kind.Open(id)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return -1, explain(err, "no %s has the id %d", kind.Noun, id)
	case err != nil:
		return -1, failed(fmt.Sprintf("open %s %d", kind.Noun, id), err, toInspect)
	}
	return fd, nil
}

func openPinned(kind bpfsys.Kind, path string) (int, error) {
	fd, err := kind.OpenPinned(path)
	if err != nil {
		var filesystem unix.Statfs_t
		file, statErr := os.Stat(path)
		switch {
		case statErr != nil:
			return -1, fmt.Errorf("cannot open the pinned %s: %w", kind.Noun, statErr)
		case file.IsDir():
			return -1, fmt.Errorf("%s is a folder, not a pinned %s", path, kind.Noun)
		case unix.Statfs(path, &filesystem) == nil && uint32(filesystem.Type) != unix.BPF_FS_MAGIC:
			return -1, fmt.Errorf("%s is not in a bpf filesystem; pins are usually under /sys/fs/bpf", path)
		}
		return -1, failed("open "+path, err, toInspect)
	}
	actual, err := bpfsys.KindOf(fd)
	if err == nil && actual != kind {
		err = fmt.Errorf("%s is a %s, not a %s", path, actual.Noun, kind.Noun)
	}
	if err != nil {
		return -1, errors.Join(err, unix.Close(fd))
	}
	return fd, nil
}

// Pins gives the paths at which objects are pinned, by id.
type Pins struct{ Programs, Maps, Links map[uint32][]string }

// FindPins searches every mounted bpf filesystem, passing over files that it may not open.
func FindPins() (Pins, error) {
	pins := Pins{map[uint32][]string{}, map[uint32][]string{}, map[uint32][]string{}}
	mounts, err := mounts.OfType("bpf")
	visited := map[string]bool{} // one mount may cover another
	for _, mount := range mounts {
		_ = filepath.WalkDir(mount.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && !visited[path] {
				visited[path] = true
				pins.add(path)
			}
			return nil
		})
	}
	return pins, err
}

func (p Pins) add(path string) {
	fd, err := bpfsys.Programs.OpenPinned(path)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	info := bpfsys.FDInfo(fd)
	// A link names its program as well, so it comes first.
	if id, ok := info["link_id"]; ok {
		p.Links[uint32(id)] = append(p.Links[uint32(id)], path)
	} else if id, ok := info["map_id"]; ok {
		p.Maps[uint32(id)] = append(p.Maps[uint32(id)], path)
	} else if id, ok := info["prog_id"]; ok {
		p.Programs[uint32(id)] = append(p.Programs[uint32(id)], path)
	}
}
