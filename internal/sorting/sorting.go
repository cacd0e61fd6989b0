// Package sorting sorts as package slices does, in less code.
//
// Each type that slices.SortFunc or slices.SortStableFunc sorts adds a copy of the algorithm to the binary,
// about 15 KB. These functions share one copy. They allocate and are slower, so a sort that runs for every event,
// or over every symbol of a file, should use slices.
package sorting

import "sort"

// Sort is like slices.SortFunc.
func Sort[E any](s []E, compare func(a, b E) int) {
	if len(s) > 1 {
		sort.Slice(s, func(i, j int) bool { return compare(s[i], s[j]) < 0 })
	}
}

// Stable is like slices.SortStableFunc.
func Stable[E any](s []E, compare func(a, b E) int) {
	if len(s) > 1 {
		sort.SliceStable(s, func(i, j int) bool { return compare(s[i], s[j]) < 0 })
	}
}
