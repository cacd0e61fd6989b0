package hook

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/ebpfx/asm"
)

// License is what programs declare. The kernel lets only one that is also under the GPL read memory.
const License = "Dual MIT/GPL"

// Objects are some programs for hooks, and their maps. They are pinned nowhere, so they end with this process.
type Objects struct {
	open    []io.Closer
	listing strings.Builder
}

// NewMap makes a map, which lasts until [Objects.Close].
func (o *Objects) NewMap(spec ebpfx.MapSpec) (*ebpfx.Map, error) {
	m, err := ebpfx.NewMap(spec)
	if err != nil {
		return nil, err
	}
	o.Keep(m)
	fmt.Fprintf(&o.listing, "map %s: %s, max_entries %d\n", spec.Name, spec.Type, spec.MaxEntries)
	return m, nil
}

// Load loads a program without attaching it.
func (o *Objects) Load(name string, code asm.Program) (*ebpfx.Program, error) {
	program, err := ebpfx.Load(ebpfx.ProgramSpec{Name: name, Type: ebpfx.Kprobe, Code: code, License: License})
	if err != nil {
		return nil, err
	}
	o.Keep(program)
	fmt.Fprintf(&o.listing, "program %s:\n%s", name, code)
	return program, nil
}

// Keep has something closed together with the objects.
func (o *Objects) Keep(object io.Closer) { o.open = append(o.open, object) }

// Listing describes the maps and programs, instruction by instruction.
func (o *Objects) Listing() string { return o.listing.String() }

// Close unloads everything that is not attached.
func (o *Objects) Close() error {
	var errs []error
	for _, object := range o.open {
		errs = append(errs, object.Close())
	}
	o.open = nil
	return errors.Join(errs...)
}
