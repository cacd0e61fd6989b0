package counter

import (
	"bytes"
	"slices"
	"testing"

	"github.com/uprobe/uprobe/internal/model"
)

// code returns an instruction of one probe whose window starts with these words, each filled with one byte.
func code(probe int, words ...byte) instruction {
	window := make([]byte, windowSize)
	for i, fill := range words {
		copy(window[i*wordSize:], bytes.Repeat([]byte{fill}, wordSize))
	}
	return instruction{probes: []int{probe}, window: window, patched: slices.Clone(window)}
}

func recorded(in instruction) instruction {
	in.probes = nil
	return in
}

func probedAtFirstWord(in instruction) instruction {
	in.patched[0] = x86Breakpoint
	return in
}

func TestSitesAtOnePageOffsetAreToldApartOrRecorded(t *testing.T) {
	const pageOffset = 0x120
	for name, c := range map[string]struct {
		instructions []instruction
		counted      []int
		// word is the number of the one that is compared, or -1.
		word int
	}{
		"alone":                         {[]instruction{code(7)}, []int{7}, -1},
		"alone and recorded":            {[]instruction{recorded(code(7))}, nil, -1},
		"different at once":             {[]instruction{code(1, 'a'), code(2, 'b')}, []int{1, 2}, 0},
		"different later":               {[]instruction{code(1, 'a', 'b'), code(2, 'a', 'c')}, []int{1, 2}, 1},
		"the same":                      {[]instruction{code(1, 'a'), code(2, 'a')}, nil, -1},
		"two of three the same":         {[]instruction{code(1, 'a'), code(2, 'a'), code(3, 'b')}, []int{3}, 0},
		"the same as a recorded one":    {[]instruction{code(1, 'a'), recorded(code(2, 'a'))}, nil, -1},
		"different from a recorded one": {[]instruction{code(1, 'a'), recorded(code(2, 'b'))}, []int{1}, 0},
		"our breakpoint is in the word": {[]instruction{probedAtFirstWord(code(1, 'a', 'c')), code(2, 'b', 'd')}, []int{1, 2}, 1},
		"padding looks like a probe":    {[]instruction{code(1, 0xc3), code(2, x86Breakpoint)}, []int{1}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := &sites{byCode: map[codeKey]int{}}
			s.add(pageOffset, c.instructions)
			if got := slices.Concat(s.probes...); !slices.Equal(got, c.counted) {
				t.Errorf("the probes %v are counted, want %v", got, c.counted)
			}
			var want place
			if c.word >= 0 {
				want.wordEnd = uint16(pageOffset + (c.word+1)*wordSize)
			} else {
				want.site = uint16(len(c.counted))
			}
			if got := s.places[pageOffset]; got != want {
				t.Errorf("the place is %+v, want %+v", got, want)
			}
		})
	}
}

func TestWindowStaysInItsPage(t *testing.T) {
	for pageOffset := range model.PageSize {
		start := windowStart(pageOffset)
		if start%wordSize != 0 || start > pageOffset || pageOffset >= start+windowSize || start+windowSize > model.PageSize {
			t.Fatalf("the window of %#x starts at %#x", pageOffset, start)
		}
	}
}

func TestOnlyPlainHitsAreCountable(t *testing.T) {
	table := &model.Table{Probes: []model.Probe{
		{Role: model.RoleHit},
		{Role: model.RoleReturn},
		{Role: model.RoleLoop},
		{Role: model.RoleHit, HeadsLoop: true},
		{Role: model.RoleHit, Guard: &model.Guard{}},
		{Role: model.RoleHit, Func: 1},
		{Role: model.RoleHit, Func: 1, Fallback: true},
	}}
	if got := table.Countable(); !got[0] || slices.Contains(got[1:], true) {
		t.Errorf("got %v, want only the first", got)
	}
}

func TestRowsAreAPowerOfTwoWithinTheBound(t *testing.T) {
	for _, c := range []struct{ cpus, width, rows int }{{1, 8, 1}, {2, 8, 2}, {6, 8, 8}, {256, 8, 256}, {256, 20_000, 2}} {
		if got := rowsFor(c.cpus, c.width); got != c.rows {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
