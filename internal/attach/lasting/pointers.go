package lasting

import (
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/tracefs"
)

// withPointers returns the probe with an argument for each pointer that its others are read through.
//
// The kernel prints 0 for a number that it cannot read. If it cannot read a pointer on the way, it prints whatever
// an earlier hit left in its buffer. Only the pointers tell such values from real ones.
func withPointers(probe tracefs.Probe, placed *place.Probe) tracefs.Probe {
	pointerType := fmt.Sprint("x", 8*placed.Arch.WordSize)
	for _, arg := range probe.Args {
		from := fetch.Parse(arg.Fetch)
		for _, pointer := range pointersToCheck(from, arg.Type == "string", placed) {
			recorded := slices.ContainsFunc(probe.Args, func(have tracefs.Arg) bool {
				return have.Fetch == pointer.String() && (have.Type == pointerType || have.Type == "x64")
			})
			if recorded {
				continue
			}
			longer := probe
			via := tracefs.Arg{Name: pointerName(probe.Args, arg.Name), Fetch: pointer.String(), Type: pointerType}
			longer.Args = append(slices.Clip(probe.Args), via)
			if fitsKernel(longer) { // without the pointer, tail shows the value as doubtful
				probe = longer
			}
		}
	}
	return probe
}

func pointersToCheck(from fetch.Expr, isString bool, placed *place.Probe) []fetch.Expr {
	// The first load cannot fault if it is from the stack or the file, rather than through a value of the program's.
	first := 1
	inRegister := slices.ContainsFunc(placed.Values.Reads, func(read fetch.Read) bool {
		return read.From.Base == from.Base && len(read.From.Loads) == 0
	})
	if inRegister && from.Base != placed.Arch.SP && from.Base != placed.Arch.IP {
		first = 0
	}
	if isString && len(from.Loads) <= first+1 { // the kernel reports a fault in a string's own load
		return nil
	}
	var pointers []fetch.Expr
	for load := first; load < len(from.Loads); load++ {
		pointers = append(pointers, from.Pointer(load))
	}
	return pointers
}

func pointerName(args []tracefs.Arg, subject string) string {
	const maxSubject = 24 // of the kernel's 32 bytes
	base := subject[:min(len(subject), maxSubject)] + "_via"
	name := base
	for n := 2; slices.ContainsFunc(args, func(arg tracefs.Arg) bool { return arg.Name == name }); n++ {
		name = fmt.Sprint(base, "_", n)
	}
	return name
}

// fitsKernel leaves room for the longest names of a group and an event.
func fitsKernel(probe tracefs.Probe) bool {
	longest := strings.Repeat("n", tracefs.MaxName)
	probe.Event = tracefs.Event{Group: longest, Name: longest}
	probe.Path = "/" + strings.Repeat("p", len(probe.Path)) // any path will do for DefineOn
	return probe.Validate() == nil
}
