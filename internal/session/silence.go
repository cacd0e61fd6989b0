package session

import (
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/launch"
	"github.com/uprobe/uprobe/internal/plan"
	"github.com/uprobe/uprobe/internal/procs"
	"github.com/uprobe/uprobe/internal/stream"
	"github.com/uprobe/uprobe/internal/target"
	"github.com/uprobe/uprobe/internal/text"
)

// ExplainSilence says why a finished run delivered no record. Call it before Close.
func (s *Session) ExplainSilence() string {
	hits, known := s.kernelHits(nil)
	filtered := slices.ContainsFunc(s.layout.Events, func(e plan.Event) bool { return e.Filter != "" })
	elsewhere := s.tracedPid() != 0 && !s.usePerf
	switch {
	case !known && filtered:
		return "No hits: either the filter dropped them all, or there were none."
	case hits > 0 && filtered && elsewhere:
		return fmt.Sprintf("No hits: the probes fired %s, but each hit was either in another process or dropped by the filter.", text.Count(hits, "time"))
	case hits > 0 && filtered:
		return fmt.Sprintf("No hits: the probes fired %s, and the filter dropped them all.", text.Count(hits, "time"))
	case hits > 0 && s.Probes[0].Role == stream.RoleReturn && s.Probes[0].KernelReturn:
		return fmt.Sprintf("No hits: the function was entered %s, and did not return in a traced process.", text.Count(hits, "time"))
	case hits > 0 && elsewhere:
		return fmt.Sprintf("No hits: the probes fired %s, but only in other processes than the traced one.", text.Count(hits, "time"))
	}
	why := s.whyUncalled()
	for _, file := range s.layout.Files() {
		if unused := s.whyUnused(file); unused != "" {
			why = unused + "."
			break
		}
	}
	return "No hits: " + why
}

// whyUnused returns why the traced processes never ran the file, or "" if they may have.
func (s *Session) whyUnused(file *elfsym.File) string {
	switch {
	case s.Pid != 0: // the file was found among its mappings
		return ""
	case !isFile(file.Path(), file.OSFile()):
		return file.Path() + " was replaced or deleted during the run, and the probes stayed on the old file"
	case s.command != nil:
		return s.whyCommandMissed(file)
	}
	for _, pid := range otherProcesses() {
		if paths, _ := procs.CodeFiles(pid); slices.ContainsFunc(paths, func(path string) bool { return isFile(path, file.OSFile()) }) {
			return ""
		}
	}
	return "no running process has " + file.Path() + " mapped"
}

func (s *Session) whyCommandMissed(file *elfsym.File) string {
	path, err := launch.Find(s.Command[0])
	if err != nil {
		return ""
	}
	used := []string{path}
	if program, err := elfsym.Open(path); err == nil {
		libraries, _ := program.Libraries() // those that are found are enough
		used = append(used, libraries...)
		program.Close()
	}
	if slices.ContainsFunc(used, func(path string) bool { return isFile(path, file.OSFile()) }) {
		return ""
	}
	return fmt.Sprintf("%s is not %s and does not link it, so the file may never have been mapped", path, file.Path())
}

func (s *Session) whyUncalled() string {
	site := s.Probes[0].Site
	subject := site.Name + " was not"
	if len(s.layout.Table.Funcs) > 1 {
		subject = "none of the functions was"
	}
	if site.Kind != target.Entry {
		return subject + " reached while tracing."
	}
	why := subject + " called while tracing."
	switch {
	case site.File.Debug() == nil:
		why += " Calls that the compiler inlined are not seen, and without debug information they cannot be found."
	case s.layout.Table.Calls || site.Return || site.Optional:
		why += " Calls that the compiler inlined are seen only by `trace` or `count` of the exact name, without returns."
	}
	return why
}
