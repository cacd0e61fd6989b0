package lasting

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/uprobe/uprobe/tracefs"
)

// FileKey names a probed file to every process that can see tracefs. It is the file's inode, or its path
// for probes whose inode is not known, such as those of a script.
type FileKey string

// FileKey returns the key of the probe's file.
func (s *ListedProbe) FileKey() FileKey { return FileKey(cmp.Or(s.identity.stamp.inode, s.Path)) }

// Digest returns the [shell.Digest] of the file that the probe was checked in, or "" if that is not known.
func (s *ListedProbe) Digest() string { return s.identity.digest }

// File is a file whose probes an operation enables.
type File struct {
	*os.File
	// Path is its real path.
	Path     string
	identity identity
}

func newFile(open *os.File, path string) (File, error) {
	id, err := identify(open)
	return File{File: open, Path: path, identity: id}, err
}

// Keys returns the keys by which probes know the file. The first is its inode.
func (f File) Keys() []FileKey { return []FileKey{FileKey(f.identity.stamp.inode), FileKey(f.Path)} }

// Digest returns the [shell.Digest] of the contents that the operation was planned for.
func (f File) Digest() string { return f.identity.digest }

// Unchanged reports whether the file still has those contents.
func (f File) Unchanged() bool {
	now, err := identify(f.File)
	return err == nil && f.identity.sameContents(now)
}

// wantGuard adds the file to o.Files, unless it is there.
func (o *Outcome) wantGuard(file File) {
	if !slices.ContainsFunc(o.Files, func(have File) bool { return have.identity.stamp.inode == file.identity.stamp.inode }) {
		o.Files = append(o.Files, file)
	}
}

// wantGuardsFor adds those of the event's files that are still at their paths.
func (o *Outcome) wantGuardsFor(e *ListedEvent) error {
	seen := map[FileKey]bool{}
	for i := range e.Probes {
		probe := &e.Probes[i]
		if seen[probe.FileKey()] || !e.Ours || probe.Stale() != "" {
			continue
		}
		seen[probe.FileKey()] = true
		open, err := openProbed(probe.Path)
		if err != nil {
			return err
		}
		o.opened = append(o.opened, open)
		file, err := newFile(open, probe.Path)
		if err != nil {
			return err
		}
		if probe.identity != (identity{}) && !probe.identity.sameContents(file.identity) {
			return fmt.Errorf("%s has just been overwritten", probe.Path)
		}
		o.wantGuard(file)
	}
	return nil
}

// FileKeys returns the keys of each file that the operation enables or removes probes in.
func (o *Outcome) FileKeys() [][]FileKey {
	var all [][]FileKey
	for _, file := range o.Files {
		all = append(all, file.Keys())
	}
	seen := map[FileKey]bool{}
	for _, e := range o.Removed {
		for _, probe := range e.Probes {
			if !seen[probe.FileKey()] {
				seen[probe.FileKey()] = true
				all = append(all, []FileKey{probe.FileKey(), FileKey(probe.Path)})
			}
		}
	}
	return all
}

// Close closes the files that were opened for the outcome.
func (o *Outcome) Close() {
	for _, file := range o.opened {
		file.Close()
	}
}

func (e *ListedEvent) isOn(keys []FileKey) bool {
	return slices.ContainsFunc(e.Probes, func(probe ListedProbe) bool { return slices.Contains(keys, probe.FileKey()) })
}

// On returns our events that have a probe in the file.
func (s *State) On(keys []FileKey) []*ListedEvent {
	return s.where(func(e *ListedEvent) bool { return e.Ours && e.isOn(keys) })
}

// Switch is an event in one instance, where it is enabled or not.
type Switch struct {
	tracefs.Event
	Instance string
}

// Breakpoints returns the switches that must be turned off to take all our breakpoints out of the file.
func (s *State) Breakpoints(keys []FileKey) []Switch {
	var names []tracefs.Event
	for _, e := range s.On(keys) {
		names = append(names, e.Event)
	}
	// A companion has breakpoints too, once someone enables every event.
	for _, e := range slices.Concat(s.Events, s.orphans) {
		if e.isOn(keys) {
			names = append(names, e.companions...)
		}
	}
	return s.switchesOn(names...)
}

// switchesOn returns where the events are enabled.
func (s *State) switchesOn(names ...tracefs.Event) []Switch {
	var on []Switch
	for _, instance := range slices.Sorted(maps.Keys(s.enabled)) {
		for _, name := range names {
			if slices.Contains(s.enabled[instance], name) {
				on = append(on, Switch{name, instance})
			}
		}
	}
	return on
}

// Folders returns the folders in tracefs that last as long as the event and its companions do.
func (s *State) Folders(e *ListedEvent) []string {
	folders := []string{eventFolder(s.FS, e.Event)}
	for _, companion := range e.companions {
		folders = append(folders, eventFolder(s.FS, companion))
	}
	return folders
}

func eventFolder(tfs *tracefs.FS, name tracefs.Event) string {
	return tfs.Instance("").Path("events/" + name.String())
}
