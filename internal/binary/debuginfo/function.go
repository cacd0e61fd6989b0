package debuginfo

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"sort"

	"github.com/uprobe/uprobe/internal/sorting"
)

type span[T any] struct {
	low, high uint64
	owner     T
}

type (
	unitSpan     = span[*unit]
	functionSpan = span[dwarf.Offset]
)

func appendSpans[T any](d *Data, spans []span[T], e entry, owner T) []span[T] {
	for _, r := range e.ranges() {
		if r[0] < r[1] && d.isCode(r[0]) {
			spans = append(spans, span[T]{r[0], r[1], owner})
		}
	}
	return spans
}

// sortSpans puts last the first of those that start together, which is the one that the linker kept.
func sortSpans[T any](spans []span[T]) {
	slices.Reverse(spans)
	sorting.Stable(spans, func(a, b span[T]) int { return cmp.Compare(a.low, b.low) })
}

func findSpan[T any](spans []span[T], pc uint64) (owner T, ok bool) {
	for i := sort.Search(len(spans), func(i int) bool { return spans[i].low > pc }) - 1; i >= 0; i-- {
		if pc < spans[i].high {
			return spans[i].owner, true
		}
	}
	return owner, false
}

// unitAt reads the first entry of every unit, since .debug_aranges is often absent or incomplete.
func (d *Data) unitAt(pc uint64) (*unit, bool) {
	if d.spans == nil {
		spans := []unitSpan{}
		for _, u := range d.main.units {
			spans = appendSpans(d, spans, u.root(), u)
		}
		sortSpans(spans)
		d.spans = spans
	}
	u, ok := findSpan(d.spans, pc)
	if !ok {
		return nil, false
	}
	return d.whole(u), true
}

// functionAt first looks only where functions usually are, and then inside types and other functions.
func (d *Data) functionAt(u *unit, pc uint64) (entry, bool) {
	for {
		if offset, ok := findSpan(u.functions, pc); ok {
			return reference{u.file, offset}.read(), true
		}
		if u.searched == 2 {
			return entry{}, false
		}
		var spans []functionSpan
		u.root().walk(func(e entry, _ int) bool {
			if e.Tag == dwarf.TagSubprogram {
				spans = appendSpans(d, spans, e, e.Offset)
			}
			return u.searched > 0 || e.Tag == dwarf.TagNamespace
		})
		sortSpans(spans)
		u.functions = spans
		u.searched++
	}
}

// blocksAt returns function, then each lexical block and inlined copy in it that holds pc.
func blocksAt(function entry, pc uint64) []entry {
	blocks := []entry{function}
	function.walk(func(e entry, depth int) bool {
		inside := depth == len(blocks) && (e.Tag == dwarf.TagLexDwarfBlock || e.Tag == dwarf.TagInlinedSubroutine) && e.covers(pc)
		if inside {
			blocks = append(blocks, e)
		}
		return inside
	})
	return blocks
}

// innermostCall returns the index in blocks of the function or inlined copy that the last one belongs to.
func innermostCall(blocks []entry) int {
	i := len(blocks) - 1
	for blocks[i].Tag == dwarf.TagLexDwarfBlock {
		i--
	}
	return i
}
