package lasting

import (
	"cmp"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/tracefs"
)

// EventName returns the name that a probe's event gets unless it is shared or taken.
func EventName(p *place.Probe) string { return eventName(p, "", false) }

func eventName(p *place.Probe, chosen string, shared bool) string {
	name := chosen
	switch {
	case chosen == "" && shared:
		name = deriveName(p.Site.File.Path(), "funcs")
	case chosen == "":
		name = deriveName(p.Site.File.Path(), p.Site.Name)
	}
	switch {
	case p.Tail:
		return name + "_tail"
	case isExit(p):
		return name + "_ret"
	}
	return name
}

// deriveName returns a legal event name for a function in a file: bash_main, libc_malloc.
func deriveName(path, function string) string {
	file, _, _ := strings.Cut(filepath.Base(path), ".so")
	name := identifier(identifier(file, maxFileInName)+" "+function, tracefs.MaxName-suffixRoom)
	if name == "" || unicode.IsDigit(rune(name[0])) {
		name = "_" + name
	}
	return name
}

// funcTag is how an event that several functions share names one.
func funcTag(function string) string { return cmp.Or(identifier(function, maxFuncArg), "_") }

// identifier turns each run of other characters into one underscore.
func identifier(s string, limit int) string {
	words := strings.FieldsFunc(s, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
	s = strings.Join(words, "_")
	return s[:min(len(s), limit)]
}
