package elfsym

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/libname"
	"github.com/uprobe/uprobe/internal/text/glob"
	"github.com/uprobe/uprobe/internal/text/suggest"
)

// ErrNotFound is wrapped by the error for a file or function that does not exist.
var ErrNotFound = errors.New("not found")

type notFoundError string

func (e notFoundError) Error() string { return string(e) }
func (notFoundError) Unwrap() error   { return ErrNotFound }

func notFoundf(format string, args ...any) error { return notFoundError(fmt.Sprintf(format, args...)) }

// notFound explains why pattern matches no function.
func (f *File) notFound(pattern string) error {
	name, version, _ := cutVersion(pattern)
	if version != "" {
		if all, _ := f.Matching(name + "@*"); len(all) > 0 {
			var versions []string
			for _, s := range all {
				versions = append(versions, s.Version)
			}
			slices.Sort(versions)
			return notFoundf("%s has no %s; the versions of %s are %s",
				f.options.name, pattern, name, strings.Join(slices.Compact(versions), ", "))
		}
	}
	if _, ok := f.Variable(name); ok {
		return notFoundf("%s is a variable in %s, and only code can be probed", name, f.options.name)
	}
	if libc := f.movedTo(name); libc != "" {
		return notFoundf("%s has no %s, as glibc has moved that library's functions into libc; probe it in %s",
			f.options.name, name, libc)
	}
	if inlined := f.inlinedGoFunction(name); inlined != "" {
		return notFoundf("Go inlined %s wherever %s calls it, so it has no code of its own; %s",
			inlined, f.options.name, f.inlinedGoAdvice())
	}
	if f.imports(name) {
		if library := f.definingLibrary(name); library != "" {
			return notFoundf("%s only imports %s, which %s defines; probe it in that file", f.options.name, name, library)
		}
		return notFoundf("%s only imports %s; probe it in the library that defines it%s", f.options.name, name, f.linksHint())
	}
	what := "named"
	if glob.Is(pattern) {
		what = "matching"
	}
	message := fmt.Sprintf("%s has no function %s %s%s", f.options.name, what, pattern, suggest.Hint(f.nearNames(name)))
	for _, problem := range f.DebugProblems() {
		message += "\n" + problem
	}
	if advice := f.strippedAdvice(); advice != "" {
		message += "\n" + advice
	}
	if f.goTable() != nil && !glob.Is(pattern) {
		message += "\nGo leaves no trace of a function that is never called, or that shrank to nothing when it was inlined."
	}
	return notFoundError(message)
}

// queryFor reads pattern as a name or, if it has wildcards, as a glob.
func queryFor(pattern string) query {
	if glob.Is(pattern) {
		if q, err := globQuery(pattern); err == nil {
			return q
		}
	}
	return exactQuery(pattern)
}

// movedTo returns the path of libc, if the file is one of glibc's emptied libraries and libc has the function.
func (f *File) movedTo(pattern string) string {
	if !libname.MovedIntoLibc(f.Soname()) {
		return ""
	}
	path, err := f.FindLibrary("libc")
	if err != nil {
		return ""
	}
	libc, err := Open(path)
	if err != nil {
		return ""
	}
	defer libc.Close()
	if found, _ := libc.run(queryFor(pattern)); len(found) == 0 {
		return ""
	}
	return path
}

// inlinedGoFunction returns a matching name that Go's table keeps only for the inlined frames of tracebacks, or "".
// It is for a pattern that matches no function.
func (f *File) inlinedGoFunction(pattern string) string {
	table := f.goTable()
	if table == nil {
		return ""
	}
	names, _ := table.names.all() // unreadable is not found
	q := queryFor(pattern)
	for name := range strings.SplitSeq(string(names), "\x00") {
		if name != "" && q.matches(Symbol{Linkage: name}) {
			return name
		}
	}
	return ""
}

func (f *File) inlinedGoAdvice() string {
	if f.Debug() != nil {
		return "trace it by its full name to see the inlined copies, or build with -gcflags=all=-l"
	}
	return "probe a caller, build with DWARF (no -ldflags=-s or -w) to see the inlined copies, " +
		"or build with -gcflags=all=-l"
}

func (f *File) linksHint() string {
	if needed := f.Needed(); len(needed) > 0 {
		return " (it links " + strings.Join(needed[:min(len(needed), 8)], ", ") + ")"
	}
	return ""
}

// hasDynamic reports whether the dynamic table has the name in one of the roles.
func (f *File) hasDynamic(name string, roles role) bool {
	t, q, found := f.dynamic().table, exactQuery(name), false
	if t != nil {
		_ = t.search(q.words, roles, func(e entry, linkage []byte) { // the lookup itself has read this table
			found = found || q.matches(f.symbol(t, e, string(linkage)))
		})
	}
	return found
}

func (f *File) imports(name string) bool { return f.hasDynamic(name, roleImport) }

// definingLibrary returns the first library in the loader's order that exports the function, or "".
func (f *File) definingLibrary(name string) string {
	paths, _ := f.Libraries() // those that were found may do
	for _, path := range paths {
		library, err := Open(path)
		if err != nil {
			continue
		}
		defines := library.hasDynamic(name, roleFunctions)
		_ = library.Close()
		if defines {
			return path
		}
	}
	return ""
}

// maxDemangledForHints bounds the time that a typo costs in a vast C++ program.
const maxDemangledForHints = 200_000

func (f *File) nearNames(typed string) []string {
	tables, _ := f.tables()
	if bare := withoutParameters(typed); !strings.Contains(typed, ".(") && bare != typed {
		// The parameters may be what is wrong, so show the real ones.
		var overloads []string
		found, _ := f.Named(bare)
		for _, s := range found[:min(len(found), 5)] {
			overloads = append(overloads, s.Name)
		}
		if overloads != nil {
			return slices.Compact(overloads)
		}
		typed = bare
	}
	return suggest.Nearest(strings.Trim(typed, "*"), func(yield func(string) bool) {
		more, budget := true, maxDemangledForHints
		for _, t := range tables {
			_ = t.search(nil, roleFunctions, func(e entry, linkage []byte) { // the lookup itself has read this table
				name := f.symbol(t, e, string(linkage)).stem()
				if isMangled(name) && !isMangled(typed) && budget > 0 {
					budget--
					name = withoutTypeArguments(withoutABITags(withoutParameters(sourceName(name))))
				}
				more = more && yield(name)
			})
		}
	})
}

// strippedAdvice says how to get the missing names of a stripped file, or returns "".
func (f *File) strippedAdvice() string {
	if tables, _ := f.tables(); slices.ContainsFunc(tables, func(t *table) bool { return t.complete }) {
		return ""
	}
	if f.isGoProgram() {
		return "It is a stripped Go program whose function table cannot be read (Go 1.16 and later are understood); " +
			"use an unstripped build, or give an offset."
	}
	if id := f.BuildID(); id != "" {
		return fmt.Sprintf("It is stripped, so only its debug package or debug file "+
			"(build id %s) would name the functions that it does not export.", id)
	}
	return "It is stripped and has no build id, " +
		"so only its debug file or an unstripped build would name the functions that it does not export."
}
