package lasting

import (
	"slices"
	"time"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/binary/arch"
)

// reloadInterval bounds how often lines of unknown events make a Locator read tracefs again.
const reloadInterval = 20 * time.Millisecond

// Locator finds the probes behind lines of trace text, which have neither a group nor a file.
type Locator struct {
	state    *State
	instance string
	files    files
	byName   map[string][]*ListedProbe
	reloaded time.Time
}

// NewLocator returns a Locator for the text of one instance.
func NewLocator(state *State, instance string) *Locator {
	l := &Locator{instance: instance, files: files{}}
	l.index(state)
	return l
}

func (l *Locator) index(state *State) {
	l.state, l.byName, l.reloaded = state, map[string][]*ListedProbe{}, time.Now()
	for _, e := range state.Events {
		if e.Home != l.instance && !slices.Contains(e.EnabledIn, l.instance) {
			continue
		}
		for i := range e.Probes {
			l.byName[e.Name] = append(l.byName[e.Name], &e.Probes[i])
		}
	}
}

// Close releases the files that were opened for their symbols.
func (l *Locator) Close() { l.files.close() }

// Site returns the probe that a line came from, or nil if that cannot be told.
func (l *Locator) Site(line *events.Event) *ListedProbe {
	probe := l.find(line)
	// The probe may have been added since, but the line may also be any other event's.
	if probe == nil && line.Address != 0 && time.Since(l.reloaded) > reloadInterval {
		if state, err := Read(l.state.FS); err == nil {
			l.index(state)
			probe = l.find(line)
		}
		l.reloaded = time.Now()
	}
	if probe != nil {
		l.files.name(probe)
	}
	return probe
}

func (l *Locator) find(line *events.Event) (found *ListedProbe) {
	const pageMask = 0xfff // files are mapped in whole pages, so these bits of the address are the offset's
	tag, _ := line.Arg(funcArg)
	tagged := tag.Quoted // a kernel may print (fault) for a uprobe's constant string
	for _, probe := range l.byName[line.Name] {
		if probe.Definition.Offset&pageMask != line.Address&pageMask || probe.Definition.Return != line.Return {
			continue
		}
		if tagged && probe.tagged() && funcTag(probe.Func) != tag.Value {
			continue
		}
		if found != nil && (found.Func != probe.Func || found.Func == "" || found.Path != probe.Path) {
			return nil
		}
		if found == nil || !found.Approximate { // a line that may be either's is not known to be a call
			found = probe
		}
	}
	return found
}

// tagged reports whether the probe's first argument only names its function.
func (s *ListedProbe) tagged() bool {
	args := s.Definition.Args
	return len(args) > 0 && args[0].Name == funcArg && args[0].Fetch == `\"`+funcTag(s.Func)+`"`
}

// Args returns the line's arguments, less any that only names the probe's function.
func (s *ListedProbe) Args(line *events.Event) []events.Arg {
	if s != nil && s.tagged() && len(line.Args) > 0 {
		return line.Args[1:]
	}
	return line.Args
}

// Caller names the function that a return went to, or returns "".
func (l *Locator) Caller(probe *ListedProbe, line *events.Event) string {
	file := l.files.of(probe)
	if file == nil {
		return ""
	}
	probed, err := file.Address(elfsym.Offset(probe.Definition.Offset))
	if err != nil {
		return ""
	}
	returnAddress := probed + elfsym.Address(line.ReturnSite-line.Address)
	// The byte before the return address is surely in the calling function.
	caller, found := file.FunctionAt(returnAddress - 1)
	if !found {
		return ""
	}
	return caller.Name
}

// Arch returns the machine of the probe's file, or nil if that can no longer be read.
func (l *Locator) Arch(probe *ListedProbe) *arch.Arch {
	file := l.files.of(probe)
	if file == nil {
		return nil
	}
	machine, _ := arch.For(file.ELF()) // nil for an unknown one
	return machine
}
