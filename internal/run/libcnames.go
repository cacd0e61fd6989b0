package run

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/probe/target"
)

// readLibcNames reads the debug information of the traced programs' C libraries, and returns those that have any.
//
// Nearly every stack ends in the C library. Expanding its DWARF takes some 150 ms, and at the first hit that would
// hold up all the others, while their long copies of stacks go on slowing the program.
func (p *Plan) readLibcNames() (described []*target.File) {
	takesStacks := p.sampling().StackBytes > 0 || p.spec.Needs.States
	if p.sites == nil || len(p.layout.Probes) == 0 || !takesStacks {
		return nil
	}
	linker := p.sites.Linker(p.spec.TargetOptions(p.facts))
	probed := p.layout.Probes[0].Site.File
	for _, file := range slices.Concat([]*target.File{probed}, linker.Neighbours(probed)) {
		if !strings.HasPrefix(file.Soname(), "libc.so") {
			continue
		}
		starts, _ := file.Named("__libc_start_main") // without it, the names are read when they are needed
		data, _ := file.DebugInfo()
		if len(starts) > 0 && data != nil {
			_, _ = data.NewLocator().Positions(starts[0].Address)
			described = append(described, file)
		}
	}
	return described
}
