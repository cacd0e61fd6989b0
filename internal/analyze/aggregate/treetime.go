package aggregate

import "time"

// AddTime gives time to the last frame of a path, which starts with the outermost.
// That frame is kept even if the path is too deep, or does not fit.
func (t *Tree) AddTime(path []Label, spent time.Duration) {
	at, fits := root, true
	for i := 0; i < len(path) && fits; i++ {
		at, fits = t.paths.descend(at, path[i])
	}
	switch {
	case !fits:
		at = t.paths.overflow(path[len(path)-1].Name)
		t.totals.Overflowed++
	case len(path) > MaxTreeDepth:
		t.totals.TooDeep++
	}
	t.paths.nodes[at].Self += spent
	t.totals.Timed = t.totals.Timed || spent > 0
}
