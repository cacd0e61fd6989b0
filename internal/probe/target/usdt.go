package target

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/text/glob"
	"github.com/uprobe/uprobe/internal/text/suggest"
)

func (r *resolver) usdt(file *File, s siteSyntax) ([]Site, error) {
	probes, damage := file.USDT()
	if len(probes) == 0 && damage == nil {
		return nil, fmt.Errorf("%s has no USDT probes; they may be in a library that it loads", file.Path())
	}
	var sites []Site
	var names []string
	for i, probe := range probes {
		name := USDTName(probe)
		names = append(names, name)
		if matchUSDT(s.provider, s.name, probe) {
			sites = append(sites, Site{
				Kind: USDT, Name: name, Func: functionAt(file, probe.Address), Address: probe.Address,
				USDT: &probes[i], Optional: glob.Is(s.text),
			})
		}
	}
	if damage != nil && sites == nil {
		return nil, damage
	}
	if damage != nil && glob.Is(s.text) {
		r.notes.addf("%s may match more: %v", s.text, damage)
	}
	if sites == nil {
		hint := suggest.Hint(suggest.Nearest(s.text, slices.Values(names)))
		if hint == "" {
			hint = "; `uprobe symbols --usdt` lists those it has"
		}
		return nil, fmt.Errorf("%s has no probe %s%s", file.Path(), s.text, hint)
	}
	return sites, nil
}

// ListUSDT returns the probes that match any pattern, or all if there are none.
// A pattern is [usdt:]PROVIDER:NAME, or either part alone, and may be a glob.
func (f *File) ListUSDT(patterns []string) ([]elfsym.USDT, error) {
	probes, err := f.USDT()
	if err != nil && len(probes) == 0 {
		return nil, err
	}
	if len(patterns) == 0 {
		return probes, nil
	}
	matches := func(pattern string, probe elfsym.USDT) bool {
		if provider, name, both := strings.Cut(strings.TrimPrefix(pattern, "usdt:"), ":"); both {
			return matchUSDT(provider, name, probe)
		}
		part := strings.TrimPrefix(pattern, "usdt:")
		return matchUSDT(part, "*", probe) || matchUSDT("*", part, probe)
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(probes, func(probe elfsym.USDT) bool { return matches(pattern, probe) }) {
			return nil, fmt.Errorf("%s has no USDT probe matching %s", f.Path(), pattern)
		}
	}
	return slices.DeleteFunc(probes, func(probe elfsym.USDT) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, probe) })
	}), nil
}

// IsUSDT reports whether a SITE names USDT probes, rather than a function in a namespace called usdt.
func IsUSDT(site string) bool {
	return strings.HasPrefix(site, "usdt:") && !strings.HasPrefix(site, "usdt::")
}

// USDTName returns the SITE that names a probe.
func USDTName(probe elfsym.USDT) string { return "usdt:" + probe.Provider + ":" + probe.Name }

func matchUSDT(provider, name string, probe elfsym.USDT) bool {
	match := func(glob, text string) bool {
		matched, _ := path.Match(glob, text) // a malformed glob matches nothing
		return matched || glob == text
	}
	return match(provider, probe.Provider) && match(name, probe.Name)
}
