package lasting

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/tracefs"
)

// RawDraft checks a literal definition, whose place resolved to site, as any other probe is checked.
func RawDraft(probe tracefs.Probe, site target.Site, opts place.Options) (*Draft, diag.List, error) {
	filter := opts.Values.Filter // in the kernel's own syntax, as the arguments are
	opts.Values = compile.Request{}
	site.Return = probe.Return
	if site.Return {
		if err := checkRawReturn(&site, opts); err != nil {
			return nil, nil, err
		}
		opts.Method = place.Kernel
	}
	placement, err := place.Place([]target.Site{site}, opts)
	if err != nil {
		return nil, nil, err
	}
	if probe.RefCounter != 0 && !opts.Unchecked {
		if err := checkRawSemaphore(&site, probe.RefCounter); err != nil {
			return nil, nil, err
		}
	}
	if !filepath.IsAbs(probe.Path) {
		probe.Path = site.File.DiskPath()
	}
	draft := &Draft{
		Name: probe.Event.Name, Named: probe.Event.Name != "", File: site.File.File,
		Probes: []DraftProbe{draftProbe(probe, &placement.Probes[0])}, Filter: filter,
	}
	if !draft.Named {
		draft.Name = EventName(&placement.Probes[0])
	}
	return draft, placement.Notes, nil
}

// checkRawReturn refuses an r: probe that could kill the program, unless the user has accepted that risk.
func checkRawReturn(site *target.Site, opts place.Options) error {
	danger, err := place.KernelReturnDanger(site, opts)
	if err != nil {
		return err
	}
	if site.Kind == target.Entry && danger != "" && opts.Method != place.Kernel {
		return diag.Failf("a kernel return probe on %s could kill the program, because %s", site.Name, danger).
			Hintf("use `uprobe add FILE SITE%%return`, which probes its exits")
	}
	return nil
}

// checkRawSemaphore refuses a reference counter that is not a USDT semaphore which the kernel can count.
func checkRawSemaphore(site *target.Site, offset uint64) error {
	known, _ := site.File.USDT() // with unreadable notes, none is known
	i := slices.IndexFunc(known, func(u elfsym.USDT) bool { return uint64(u.Semaphore) == offset })
	switch {
	case i < 0:
		return diag.Failf("the kernel would increment the program's data at offset %#x, "+
			"which no USDT note calls a semaphore", offset).
			Hintf("if you are sure, pass --unchecked")
	case known[i].ManualSemaphore != 0:
		return fmt.Errorf("cannot probe %s: %w", site.Name, place.ErrManualSemaphore)
	}
	return nil
}
