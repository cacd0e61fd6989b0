package lasting

import (
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
)

// files opens probed files on demand, to name what is in them.
type files map[string]*elfsym.File

// of returns the probe's file, or nil if that can no longer be read.
func (f files) of(probe *ListedProbe) *elfsym.File {
	// Others' paths are as they typed them, and some mean something else to us.
	ambiguous := !strings.HasPrefix(probe.Path, "/") || strings.HasPrefix(probe.Path, "/proc/self/")
	if ambiguous {
		return nil
	}
	file := f.open(probe.Path)
	if file == nil {
		file = f.open(elfsym.JoinArchivePath(probe.Path, elfsym.MemberAt(probe.Path, elfsym.Offset(probe.Definition.Offset))))
	}
	if probe.Stale() != "" {
		return nil
	}
	return file
}

func (f files) open(path string) *elfsym.File {
	file, tried := f[path]
	if !tried {
		file, _ = elfsym.Open(path) // nil names nothing
		f[path] = file
	}
	return file
}

func (f files) close() {
	for _, file := range f {
		if file != nil {
			file.Close()
		}
	}
}

// NameFunctions fills in the functions of other people's probes, where their files tell.
func NameFunctions(events []*ListedEvent) {
	open := files{}
	defer open.close()
	for _, e := range events {
		for i := range e.Probes {
			open.name(&e.Probes[i])
		}
	}
}

func (f files) name(probe *ListedProbe) {
	if probe.Func != "" {
		return
	}
	if file := f.of(probe); file != nil {
		if address, err := file.Address(elfsym.Offset(probe.Definition.Offset)); err == nil {
			probe.Func = nameAt(file, address)
		}
	}
}

func nameAt(file *elfsym.File, address elfsym.Address) string {
	switch fn, ok := file.FunctionAt(address); {
	case !ok:
		return ""
	case fn.Address == address:
		return fn.Name
	default:
		return fmt.Sprintf("%s+%#x", fn.Name, uint64(address-fn.Address))
	}
}
