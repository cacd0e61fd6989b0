package export

import (
	"cmp"

	"github.com/google/pprof/profile"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
)

// locations adds to a profile the locations, functions and mappings that its samples use.
//
// A location is one machine frame. It has a line for each call that was inlined there, and then its function's own.
type locations struct {
	out       *profile.Profile
	tree      *aggregate.Tree
	byLines   map[locationKey]*profile.Location
	functions map[functionKey]*profile.Function
	mappings  map[string]*profile.Mapping
}

// locationKey is a location's last line, and the location that has those before it, if any.
type locationKey struct {
	inlined *profile.Location
	last    aggregate.LabelID
}

type functionKey struct{ name, file string }

func newLocations(out *profile.Profile, tree *aggregate.Tree) *locations {
	return &locations{
		out: out, tree: tree,
		byLines:   map[locationKey]*profile.Location{},
		functions: map[functionKey]*profile.Function{},
		mappings:  map[string]*profile.Mapping{},
	}
}

// of returns the locations of a node's path, innermost first.
func (l *locations) of(node *aggregate.Node) []*profile.Location {
	path := make([]*profile.Location, 0, node.Depth)
	var inlined *profile.Location
	for id := range l.tree.Path(node) {
		location := l.location(locationKey{inlined, id})
		if inlined != nil {
			path = path[:len(path)-1]
		}
		path = append(path, location)
		inlined = nil
		if l.tree.Labels()[id].Inlined {
			inlined = location
		}
	}
	return path
}

func (l *locations) location(key locationKey) *profile.Location {
	if known := l.byLines[key]; known != nil {
		return known
	}
	label := l.tree.Labels()[key.last]
	location := &profile.Location{ID: uint64(len(l.out.Location) + 1), Mapping: l.mapping(label.Path)}
	if key.inlined != nil {
		location.Line = append(location.Line, key.inlined.Line...)
	}
	location.Line = append(location.Line, profile.Line{Function: l.function(label), Line: int64(label.Line)})
	l.byLines[key] = location
	l.out.Location = append(l.out.Location, location)
	return location
}

func (l *locations) function(label aggregate.Label) *profile.Function {
	key := functionKey{label.Name, cmp.Or(label.File, label.Path)}
	if known := l.functions[key]; known != nil {
		return known
	}
	// Without a SystemName, pprof shows the name as it is.
	function := &profile.Function{ID: uint64(len(l.out.Function) + 1), Name: key.name, Filename: key.file}
	l.functions[key] = function
	l.out.Function = append(l.out.Function, function)
	return function
}

func (l *locations) mapping(path string) *profile.Mapping {
	if known := l.mappings[path]; known != nil {
		return known
	}
	// A mapping that claims to be complete keeps pprof from looking for the binary.
	mapping := &profile.Mapping{
		ID: uint64(len(l.out.Mapping) + 1), File: path,
		HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
	}
	l.mappings[path] = mapping
	l.out.Mapping = append(l.out.Mapping, mapping)
	return mapping
}
