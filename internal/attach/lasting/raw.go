package lasting

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/tracefs"
)

// RawDraft checks a literal definition, whose place resolved to site, as any other probe is checked.
func RawDraft(probe tracefs.Probe, site target.Site, opts place.Options) (*Draft, []string, error) {
	filter := opts.Values.Filter // in the kernel's own syntax, as the arguments are
	opts.Values = compile.Request{}
	if site.Return = probe.Return; site.Return {
		danger, err := place.KernelReturnDanger(&site, opts)
		if err != nil {
			return nil, nil, err
		}
		if site.Kind == target.Entry && danger != "" && opts.Method != place.Kernel {
			return nil, nil, fmt.Errorf("a kernel return probe on %s could kill the program, because %s; use `uprobe add FILE SITE%%return`, which probes its exits", site.Name, danger)
		}
		opts.Method = place.Kernel
	}
	placement, err := place.Place([]target.Site{site}, opts)
	if err != nil {
		return nil, nil, err
	}
	if probe.RefCounter != 0 && !opts.Unchecked {
		known, _ := site.File.USDT() // with unreadable notes, none is known
		i := slices.IndexFunc(known, func(u elfsym.USDT) bool { return uint64(u.Semaphore) == probe.RefCounter })
		if i >= 0 && known[i].ManualSemaphore != 0 {
			return nil, nil, fmt.Errorf("cannot probe %s: %w", site.Name, place.ErrManualSemaphore)
		}
		if i < 0 {
			return nil, nil, fmt.Errorf("the kernel would increment the program's data at offset %#x, which no USDT note calls a semaphore; if you are sure, pass --unchecked", probe.RefCounter)
		}
	}
	if !filepath.IsAbs(probe.Path) {
		probe.Path = site.File.Path()
	}
	draft := &Draft{
		Name: probe.Event.Name, Named: probe.Event.Name != "", File: site.File.File,
		Sites: []DraftSite{draftSite(probe, &placement.Probes[0])}, Filter: filter,
	}
	if !draft.Named {
		draft.Name = EventName(&placement.Probes[0])
	}
	return draft, placement.Notes.Lines(), nil
}
