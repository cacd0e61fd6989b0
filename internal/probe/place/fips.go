package place

import (
	"debug/buildinfo"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// fipsModule is Go's cryptographic module in one file. In FIPS 140 mode a program hashes that code as it starts,
// and panics if it finds a breakpoint. A process that is running has passed the check, but it may be started again.
type fipsModule struct {
	start, end elfsym.Address
	// enabledBy says what turns the check on, or is "" if nothing is known to.
	enabledBy string
}

// checkFIPS refuses a site whose probes would fail the module's integrity check.
func (w siteWork) checkFIPS() error {
	file := w.site.File
	module, ok := w.placer.users.fipsModules[file]
	if !ok {
		module.start, module.end = w.program.FIPSModule()
		if module.start < module.end {
			module.enabledBy = w.placer.users.enablesFIPS(file)
		}
		w.placer.users.fipsModules[file] = module
	}
	switch {
	case w.site.Address < module.start || w.site.Address >= module.end:
	case module.enabledBy != "":
		return fmt.Errorf("it is in Go's FIPS 140 module, whose check at start-up panics if it finds a probe, "+
			"and %s turns that check on", module.enabledBy)
	case !w.opts.Scope.HasProcesses(), w.opts.Scope.HasCommand() && !w.placer.users.commandIs(file):
		// Whatever starts the program may turn the mode on.
		w.placer.tell(diag.Warningf("some probes are in Go's FIPS 140 module. " +
			"While they are in place, the program cannot start with GODEBUG=fips140=on."))
	}
	return nil
}

// enablesFIPS says what may start the file's program in FIPS 140 mode, or returns "".
func (u *fileUsers) enablesFIPS(file *target.File) string {
	// GOFIPS140, go.mod and //go:debug lines all end up in this setting.
	if build, err := buildinfo.Read(file.Contents()); err == nil {
		for _, setting := range build.Settings {
			if setting.Key == "DefaultGODEBUG" && turnsFIPSOn(setting.Value) {
				return "the program's build"
			}
		}
	}
	if len(u.scope.Command) > 0 && turnsFIPSOn(u.host.Getenv("GODEBUG")) {
		return "GODEBUG in the environment"
	}
	if slices.ContainsFunc(u.scope.Command, assignsFIPSOn) {
		return "GODEBUG in the command"
	}
	for _, pid := range u.processes(file) {
		for _, variable := range u.host.Environ(pid) {
			if value, ok := strings.CutPrefix(variable, "GODEBUG="); ok && turnsFIPSOn(value) {
				return fmt.Sprintf("GODEBUG in the environment of process %d", pid)
			}
		}
	}
	return ""
}

// turnsFIPSOn reads a value of GODEBUG, in which the last setting of a name counts.
func turnsFIPSOn(godebug string) bool {
	mode := ""
	for setting := range strings.SplitSeq(godebug, ",") {
		if value, ok := strings.CutPrefix(setting, "fips140="); ok {
			mode = value
		}
	}
	return mode != "" && mode != "off"
}

var godebugAssignment = regexp.MustCompile(`GODEBUG=["']?([^\s"';]*)`)

// assignsFIPSOn examines a word of a command, such as an argument of env or the script of `sh -c`.
func assignsFIPSOn(word string) bool {
	return slices.ContainsFunc(godebugAssignment.FindAllStringSubmatch(word, -1), func(match []string) bool {
		return turnsFIPSOn(match[1])
	})
}
