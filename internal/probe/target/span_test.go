package target

import (
	"slices"
	"testing"
)

func TestSpanCuts(t *testing.T) {
	for site, want := range map[string][]int{
		"a..b":                     {1},
		"a%return..b.c:3":          {8},
		"../a.c:1":                 nil,
		"src/../a.c:1..../a.c:2":   {12},
		"a.../lib.so:b":            {1},
		"main.Map[...].Get":        nil,
		"main.glob..func1..main.f": {9, 16},
	} {
		if got := spanCuts(site); !slices.Equal(got, want) {
			t.Errorf("%s can be cut at %v, want %v", site, got, want)
		}
	}
}
