package target

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/text"
)

// MaxCallees bounds the functions that [Set.AddCallees] adds. Each takes its traps wherever it is called from.
const MaxCallees = 1000

// helperPrefixes start the names of functions that compilers call for their own purposes.
var helperPrefixes = []string{
	"__x86.get_pc_thunk", "__x86_return_thunk", "__stack_chk_fail", "__tls_get_addr", "__aarch64_", "mcount", "_mcount",
	"__fentry__", "__cyg_profile_", "__asan_", "__tsan_", "__rust_probestack",
}

// pointerThunkPrefixes start the names of the retpolines, each of which calls through a register.
var pointerThunkPrefixes = []string{"__x86_indirect_thunk", "__llvm_retpoline"}

// calleeSearch walks the calls that the code shows, one level at a time.
type calleeSearch struct {
	resolver
	// linker is nil if calls are not to be followed into other files.
	linker *Linker
	// ownFiles hold the named functions, and known has every function that has a site.
	ownFiles []*File
	known    map[CodeAddress]bool
}

// AddCallees adds a site for each function that those of the set call directly, down to a number of levels.
// With a linker, calls are followed into other files too.
func (s *Set) AddCallees(levels int, linker *Linker) error {
	search := calleeSearch{resolver: resolver{notes: &notes{}}, linker: linker, known: map[CodeAddress]bool{}}
	var callers []Site
	for _, site := range s.Sites {
		if site.Kind == Entry && !site.Return && site.Span == nil && !site.Hidden {
			callers = append(callers, site)
			search.known[CodeAddress{site.File, site.Address}] = true
			search.ownFiles = withFile(search.ownFiles, site.File)
		}
	}
	if len(callers) == 0 {
		return syntaxf("--callees needs a whole function to start from, not a line, a span, a return or an inlined copy")
	}
	var found []Site
	for level := 1; level <= levels && len(callers) > 0; level++ {
		next, err := search.below(callers)
		if err != nil {
			return err
		}
		if len(found)+len(next) > MaxCallees {
			return tooManyCallees(level, len(found), len(found)+len(next))
		}
		found, callers = append(found, next...), next
	}
	if len(found) == 0 {
		search.notes.addf("--callees found no function to add")
	}
	search.markInlined(found)
	s.Sites, s.Notes = append(s.Sites, found...), append(s.Notes, search.notes.diagnostics()...)
	return nil
}

func tooManyCallees(level, before, after int) error {
	failure := diag.Failf("--callees reaches %d functions at level %d, which is more than the limit of %d",
		after, level, MaxCallees)
	if level == 1 {
		return failure.Hintf("name fewer functions")
	}
	return failure.Hintf("use --callees %d, which adds %s", level-1, text.Count(before, "function"))
}

// below returns the sites of the functions that the callers call, and that have none yet.
func (c *calleeSearch) below(callers []Site) (sites []Site, err error) {
	for _, caller := range callers {
		if flow.IsCLibrary(caller.File.Soname()) && !slices.Contains(c.ownFiles, caller.File) {
			continue // a program's calls of the C library are of interest, and not how that works inside
		}
		program, err := caller.File.Code()
		if err != nil {
			return nil, err
		}
		direct, indirect, err := program.Callees(caller.Func)
		if !program.Decodes() {
			return nil, err
		}
		if err != nil {
			c.notes.under("Some code cannot be followed, so --callees may miss calls in", caller.Name)
		}
		for _, at := range indirect {
			c.notePointer(describeCall(caller, at))
		}
		for _, callee := range direct {
			sites = append(sites, c.sitesOf(caller, callee)...)
		}
	}
	return sites, nil
}

func (c *calleeSearch) notePointer(where string) {
	c.notes.under("--callees cannot follow the calls through pointers in", where)
}

// describeCall names the place of a call as a SITE would.
func describeCall(caller Site, at elfsym.Address) string {
	if distance := uint64(at - caller.Address); distance < caller.Func.Size && caller.Func.Name != "" {
		return fmt.Sprintf("%s+%#x", caller.Name, distance)
	}
	return fmt.Sprintf("%s (@%v)", caller.Name, at)
}

// sitesOf returns the new sites for one callee. A name that the loader binds may have definitions in several files.
func (c *calleeSearch) sitesOf(caller Site, callee flow.Callee) (sites []Site) {
	if flow.IsTrivial(callee.Bound) {
		return nil
	}
	var places []CodeAddress
	if callee.Address != 0 {
		places = append(places, CodeAddress{caller.File, callee.Address})
	}
	if callee.Bound != "" && c.linker != nil {
		places = append(places, c.linker.Definitions(caller.File, callee.Bound)...)
	}
	reached := false
	for _, place := range places {
		site, ok := calleeSite(place, callee.Bound)
		reached = reached || ok
		switch {
		case !ok, c.known[place], isHelper(caller, site):
		case hasAnyPrefix(site.Func.Linkage, pointerThunkPrefixes):
			c.notePointer(caller.Name)
		default:
			c.known[place] = true
			c.markFolded(site)
			sites = append(sites, *site)
		}
	}
	switch {
	case reached, hasAnyPrefix(callee.Bound, helperPrefixes):
	case callee.Bound != "":
		c.notes.under("--callees leaves out these functions of other files, which BINARY:SITE can add", callee.Bound)
	default:
		where := fmt.Sprintf("@%v in %s", callee.Address, filepath.Base(caller.File.Path()))
		c.notes.under("--callees leaves out the calls that lead to no function's start", where)
	}
	return sites
}

// calleeSite returns the site of the function that starts at a place, under the name by which it was called.
func calleeSite(place CodeAddress, bound string) (*Site, bool) {
	site, ok := place.File.SiteHolding(place.Address)
	if !ok || site.Address != place.Address || site.Func.Kind != elfsym.Func {
		return nil, false
	}
	if bound != "" {
		aliases := place.File.FunctionsAt(place.Address)
		i := slices.IndexFunc(aliases, func(fn elfsym.Symbol) bool { return fn.Linkage == bound && fn.Kind == elfsym.Func })
		if i < 0 {
			return nil, false // one of an IFUNC's implementations
		}
		site.Name = aliases[i].Name
	}
	if isPart(site.Func) {
		site.Name += site.Func.Suffix // its function may be the very caller
	}
	site.Callee = true
	return site, true
}

// isHelper reports a callee that the caller's source does not call, or one that is too small to time.
func isHelper(caller Site, callee *Site) bool {
	inGoRuntime := func(site *Site) bool { return site.File.IsGo(site.Address) && strings.HasPrefix(site.Name, "runtime.") }
	if inGoRuntime(callee) {
		return !inGoRuntime(&caller) || strings.HasPrefix(callee.Name, "runtime.morestack")
	}
	return hasAnyPrefix(callee.Func.Linkage, helperPrefixes) || flow.IsTrivial(callee.Func.Linkage)
}

func hasAnyPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// markInlined marks the callees that also have inlined copies, whose calls no site sees.
func (c *calleeSearch) markInlined(sites []Site) {
	functions := map[*File][]elfsym.Symbol{}
	for _, site := range sites {
		if slices.Contains(c.ownFiles, site.File) && !isPart(site.Func) { // a library cannot be inlined into its users
			functions[site.File] = append(functions[site.File], site.Func)
		}
	}
	for _, file := range c.ownFiles {
		for _, fn := range c.inlinedAmong(file, functions[file]) {
			c.notes.under("Functions that also have inlined copies, which are not probed, are approximate", fn.Name)
			for i := range sites {
				sites[i].Approximate = sites[i].Approximate || sites[i].File == file && sites[i].Address == fn.Address
			}
		}
	}
}
