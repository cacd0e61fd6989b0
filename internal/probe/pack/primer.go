package pack

import (
	"slices"
	"strconv"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/tracefs"
)

// A primer is a second probe on an instruction whose values lie behind pointers. It fills the words
// of the kernel's buffer with the stack pointer just before the real probe uses them, which shows
// the reads that fault (see value.Memory). Its own record is filtered out. The kernel runs the
// probes of an instruction last first, so a primer is defined after its probe.

// PrimerSite is what every primer has in [model.ProbeField].
const PrimerSite = 65535

var primerSiteArg = tracefs.Arg{Name: model.ProbeField, Fetch: `\` + strconv.Itoa(PrimerSite), Type: "u16"}

// IsPrimer reports whether one of a run's probes is a primer, whose hits repeat another probe's.
func IsPrimer(probe tracefs.Probe) bool {
	return len(probe.Args) > 0 && probe.Args[0].Name == primerSiteArg.Name && probe.Args[0].Fetch == primerSiteArg.Fetch
}

// primer returns the spot's primer, which has the slots of its class and reads nothing of the program's.
func (s *spot) primer(event tracefs.Event, c *class) *tracefs.Probe {
	blank := spot{members: s.members, ids: []int{PrimerSite}, filter: s.filter}
	blank.words = slices.Repeat([]string{s.members[0].Arch.SP}, len(s.words))
	probe := blank.definition(event, c).Probe
	if c.filter != "" {
		filterSlots := probe.Args[len(probe.Args)-len(s.filter.Fields):]
		for i := range filterSlots {
			filterSlots[i].Fetch = `\0`
		}
	}
	return &probe
}

// KernelFilter returns all that the kernel is to test, or "".
func (e SharedEvent) KernelFilter() string {
	notPrimer := model.ProbeField + " != " + strconv.Itoa(PrimerSite)
	switch {
	case !e.Primed:
		return e.Filter
	case e.Filter == "":
		return notPrimer
	}
	return notPrimer + " && (" + e.Filter + ")"
}
