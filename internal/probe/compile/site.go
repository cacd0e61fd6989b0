package compile

import (
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/text/glob"
)

// site reads the @SITE that ties a value to some sites, and returns "" if there is none.
func (p *parser) site() string {
	if !p.accept("@") {
		return ""
	}
	site := strings.TrimSpace(p.rest())
	p.at = len(p.input)
	if site == "" {
		p.expected("a site")
	}
	return site
}

// Sites returns the SITE of each value that was typed as VALUE@SITE.
func (r Request) Sites() (sites []string) {
	for _, typed := range slices.Concat(r.Args, r.OfResults, r.After) {
		parsed, _ := parseArg(typed) // mistakes are for [Request.Check] to find
		if parsed.site != "" {
			sites = append(sites, parsed.site)
		}
	}
	return sites
}

// At returns the request without the values that are tied to other sites. That is the one to compile there.
func (r Request) At(w Where) Request {
	r.Args, r.OfResults, r.After = w.selectValues(r.Args), w.selectValues(r.OfResults), w.selectValues(r.After)
	return r
}

// ForCallees returns the request for functions that nobody named. Of what was typed, it has only the values
// that are tied to sites.
func (r Request) ForCallees() Request {
	isUntied := func(typed string) bool { return Request{Args: []string{typed}}.Sites() == nil }
	tied := func(values []string) []string { return slices.DeleteFunc(slices.Clone(values), isUntied) }
	return Request{Args: tied(r.Args), After: tied(r.After), Auto: r.Auto, Results: r.Results, StringSize: r.StringSize}
}

// selectValues returns those of the typed values that are to be read here. Of several with one name, one that is tied to
// the site takes the place of those for every site, and of those that were tied to it earlier.
func (w Where) selectValues(typed []string) []string {
	var selected, names []string
	for _, text := range typed {
		parsed, _ := parseArg(text) // mistakes are for [Request.Check] to find
		earlier := slices.Index(names, parsed.name)
		switch {
		case parsed.site != "" && !w.Is(parsed.site):
		case earlier < 0:
			selected, names = append(selected, text), append(names, parsed.name)
		case parsed.site != "":
			selected[earlier] = text
		}
	}
	return selected
}

// Is reports whether the SITE of VALUE@SITE means this one. It is a name that the function has, or a glob.
// A USDT probe may go without its prefix and provider.
func (w Where) Is(site string) bool {
	names := []string{w.Name}
	if w.USDT != nil {
		names = append(names, w.USDT.Provider+":"+w.USDT.Name, w.USDT.Name)
	}
	if slices.Contains(names, site) {
		return true
	}
	if glob.Is(site) {
		matches, err := glob.Compile(site)
		return err == nil && slices.ContainsFunc(names, matches)
	}
	if !w.AtEntry {
		return false
	}
	aliases, _ := w.File.Named(site) // a file without symbols has no other names
	return slices.ContainsFunc(aliases, func(alias elfsym.Symbol) bool { return alias.Address == w.Address })
}
