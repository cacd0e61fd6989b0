package learn

import (
	"debug/elf"
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/run/sample"
)

func offsetLesson(l *lab) []step {
	site := l.sites[sample.Greet]
	return []step{{
		[]command{harmless(l.uprobe(nil, "symbols", l.program.Path(), sample.Greet))},
		"A symbol table gives each function an address: where the linker expects it in memory. A uprobe belongs to a file, " +
			"not to a process, so the kernel wants an offset in that file instead. It knows nothing of symbols.",
	}, {
		[]command{{typed: "readelf -lW $SAMPLE | grep LOAD  # drawn here", run: func() (string, error) { return drawSegments(site), nil }, harmless: true}},
		"Each LOAD segment maps a stretch of the file at some address, and each may be shifted by a different amount. " +
			"Only the executable segment that holds the function counts.",
	}, {
		[]command{harmless(piped(l.uprobe(nil, "offset", l.program.Path(), sample.Greet), " | grep -v ^probe", without("probe")))},
		"Take away the segment's address and add its file offset. In many position-independent programs the two are equal, " +
			"so using the address seems to work, until it meets a file like this one.",
	}, {
		[]command{l.createInstance(), l.define(l.probe("greet", sample.Greet)), l.enable("greet", true), l.sample(sample.Greet, "1"), l.events()},
		"The kernel took the offset, and reports the hit by address: the symbol's. It would have taken any other offset as readily, " +
			"even one inside an instruction, which corrupts the program. That is why uprobe decodes the function first.",
	}}
}

func drawSegments(site *target.Site) string {
	const (
		row  = "%10s %-22s %10s%s\n"
		edge = "+--------------------+"
	)
	var s strings.Builder
	fmt.Fprintf(&s, row, "offset", "", "address", "")
	for _, p := range site.File.ELF().Progs {
		if p.Type != elf.PT_LOAD {
			continue
		}
		offset := uint64(site.File.Start()) + p.Off
		kind := "constants   r--"
		switch {
		case p.Flags&elf.PF_X != 0:
			kind = "code        r-x"
		case p.Flags&elf.PF_W != 0:
			kind = "variables   rw-"
		}
		fmt.Fprintf(&s, row, fmt.Sprintf("%#x", offset), edge, fmt.Sprintf("%#x", p.Vaddr), fmt.Sprintf("  shifted by %#x", int64(p.Vaddr-offset)))
		fmt.Fprintf(&s, row, "", fmt.Sprintf("| %-18s |", kind), "", "")
		if uint64(site.Address)-p.Vaddr < p.Filesz {
			fmt.Fprintf(&s, row, site.Offset, fmt.Sprintf("|   %-16s |", site.Name), site.Address, "")
		}
	}
	fmt.Fprintf(&s, row, "", edge, "", "")
	return s.String()
}

func offsetExercise(*lab) exercise {
	return exercise{
		task:     "Work out the offset of the function stepped from its address, and then check it.",
		commands: []string{"uprobe symbols ./sample stepped", "uprobe offset ./sample stepped"},
	}
}
