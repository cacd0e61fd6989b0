// Package gotypes reads the descriptions of types that a Go program keeps for its runtime, and that stripping leaves.
// It knows those of Go 1.17 and later. Damaged data gives fewer types, or ones that cannot be shown.
package gotypes

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/text/suggest"
)

// ErrNoTypes says that a file has no type data that can be read.
var ErrNoTypes = errors.New("it has no Go type data that can be read")

// Table is the types of one program. Its methods may be called concurrently. A nil Table has no types.
type Table struct {
	index func() *index

	mu      sync.Mutex
	layouts layouts
	// found remembers the searches by name, which a glob repeats at each of its sites.
	found map[string][]descriptor
}

// Names gives types their names, as %T prints them. Unlike an address, a hash is the same wherever a file is loaded.
type Names struct{ ByHash map[uint32]string }

// Type is a type that the program describes.
type Type struct {
	*debuginfo.Type
	// Hash tells the type in an interface, unless another has the same: then it is Ambiguous.
	Hash      uint32
	Ambiguous bool
	// Direct says that an interface holds the value itself, and not its address.
	Direct bool
}

// index finds descriptors.
type index struct {
	byName           map[string][]descriptor
	hashUses         map[uint32]int
	all, withMethods Names
}

// New prepares to read the types of f. Nothing is read until a question is asked.
func New(f *elfsym.File) *Table {
	return &Table{index: sync.OnceValue(func() *index { return newIndex(load(f)) }), found: map[string][]descriptor{}}
}

// newIndex visits the listed types and all that they are made of. That includes every named type, as *T is listed.
func newIndex(m *image, listed []uint64) *index {
	x := &index{
		byName: map[string][]descriptor{}, hashUses: map[uint32]int{},
		all: Names{map[uint32]string{}}, withMethods: Names{map[uint32]string{}},
	}
	seen := map[uint64]bool{}
	var pending []descriptor
	visit := func(d descriptor) {
		if !seen[d.at] && d.isSound() {
			seen[d.at] = true
			pending = append(pending, d)
		}
	}
	for _, at := range listed {
		visit(descriptor{m, at})
	}
	for i := 0; i < len(pending); i++ {
		x.add(pending[i])
		for part := range pending[i].parts() {
			visit(part)
		}
	}
	return x
}

func (x *index) add(d descriptor) {
	// A longer name spells out a struct or a function, and would fill the line.
	const longestShown = 256
	name, hash := d.name(), d.hash()
	if name == "" || hash == 0 { // a hash that cannot be read at a hit is 0 too
		return
	}
	x.byName[name] = append(x.byName[name], d)
	x.hashUses[hash]++
	if x.hashUses[hash] > 1 && x.all.ByHash[hash] != name || len(name) > longestShown {
		delete(x.all.ByHash, hash)
		delete(x.withMethods.ByHash, hash)
		return
	}
	x.all.ByHash[hash] = name
	if d.hasMethods() {
		x.withMethods.ByHash[hash] = name
	}
}

// Names returns the names of the types that an interface can hold, or nil if none is known. With needsMethods the
// interface is not empty. Every call returns one of the same two values, which must not be changed.
func (t *Table) Names(needsMethods bool) *Names {
	switch {
	case t == nil || len(t.index().byName) == 0:
		return nil
	case needsMethods:
		return &t.index().withMethods
	}
	return &t.index().all
}

// Named returns the type that is written as name. A package is given by its path, or by its name if that is enough.
func (t *Table) Named(name string) (Type, error) {
	if t.Names(false) == nil {
		return Type{}, ErrNoTypes
	}
	found := t.find(name)
	var names []string
	for _, d := range found {
		names = append(names, d.fullName())
	}
	slices.Sort(names)
	switch names = slices.Compact(names); {
	case len(found) == 0:
		hint := suggest.Hint(suggest.Nearest(withoutPath(name), maps.Keys(t.index().byName)))
		return Type{}, fmt.Errorf("its runtime knows no type %s%s", name, hint)
	case len(names) > 1:
		return Type{}, fmt.Errorf("%s may be %s; write the one that you mean", name, strings.Join(names, " or "))
	case len(found) > 1:
		return Type{}, fmt.Errorf("it has %d types called %s, which no name tells apart", len(found), name)
	}
	return t.describe(found[0]), nil
}

// Library returns a type by its full name, if the program has it. Its package's name must end its path.
func (t *Table) Library(fullName string) (Type, bool) {
	if t == nil {
		return Type{}, false
	}
	for _, d := range t.index().byName[withoutPath(fullName)] {
		if d.fullName() == fullName {
			return t.describe(d), true
		}
	}
	return Type{}, false
}

func (t *Table) describe(d descriptor) Type {
	t.mu.Lock()
	defer t.mu.Unlock()
	return Type{Type: t.layouts.of(d), Hash: d.hash(), Ambiguous: t.index().hashUses[d.hash()] > 1, Direct: d.isDirect()}
}

func (t *Table) find(name string) []descriptor {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, searched := t.found[name]; !searched {
		t.found[name] = t.index().find(name)
	}
	return t.found[name]
}

// find prefers the types that have name as their full name.
func (x *index) find(name string) []descriptor {
	name = withoutAliases(name)
	var exact []descriptor
	// A package's name need not end its path, so only the type's own name narrows the search.
	ending := name[strings.LastIndex(name, ".")+1:]
	for short, all := range x.byName {
		if !strings.HasSuffix(short, ending) {
			continue
		}
		for _, d := range all {
			if d.fullName() == name {
				exact = append(exact, d)
			}
		}
	}
	if exact != nil {
		return exact
	}
	return x.byName[name]
}

// withoutPath turns *net/http.Request into *http.Request.
func withoutPath(name string) string {
	bare := strings.TrimLeft(name, "*")
	return name[:len(name)-len(bare)] + bare[strings.LastIndex(bare, "/")+1:]
}

// aliases are the language's own, with the names that descriptors have for them.
var aliases = map[string]string{"any": "interface {}", "interface{}": "interface {}", "byte": "uint8", "rune": "int32"}

var nameOrPath = regexp.MustCompile(`interface\{\}|[\pL\d_./-]+`)

func withoutAliases(name string) string {
	return nameOrPath.ReplaceAllStringFunc(name, func(word string) string { return cmp.Or(aliases[word], word) })
}
