package place

import (
	"debug/elf"
	"errors"
	"fmt"

	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// Linux has no uprobes for Thumb code. It refuses an address that is not a multiple of 4,
// and at any other writes an ARM breakpoint, which Thumb code runs as other instructions.
const thumbDanger = "mainline Linux cannot probe Thumb code, and trying can crash every process that reaches it"

// checkAArch32 refuses 32-bit ARM code on arm64. That kernel says so only if a process is running the file.
func (p *Placer) checkAArch32(site *target.Site) error {
	if p.opts.Host.Arch() == "arm64" && site.File.ELF().Machine == elf.EM_ARM && p.opts.Host.Known() {
		return fmt.Errorf("cannot probe %s: an arm64 kernel cannot probe 32-bit code", site.File.Path())
	}
	return nil
}

// checkThumb refuses Thumb code where this machine could run it, and warns where the probe is for another.
func (w siteWork) checkThumb() error {
	switch {
	case !w.site.Func.Thumb:
	case w.opts.Host.Arch() == "arm" && !w.opts.Unchecked:
		return errors.New(thumbDanger + "; build it with -marm, or pass --unchecked if this kernel was patched for Thumb")
	default:
		w.placer.tell(diag.Warningf("%s.", thumbDanger).
			WithHint("Use these probes only on a kernel that was patched for it, or build with -marm."))
	}
	return nil
}
