package fetch

import (
	"slices"
	"strconv"
	"strings"
)

// Parse reads the kernel's syntax, as [Expr.String] writes it. Whatever is inside the last load is the Base.
func Parse(text string) Expr {
	var loads []int64
	for {
		prefix, rest, _ := strings.Cut(text, "(")
		inner, closed := strings.CutSuffix(rest, ")")
		// +u8(...) says that the memory is the user's, which a uprobe's always is.
		displacement, err := strconv.ParseInt(strings.Replace(prefix, "u", "", 1), 0, 64)
		if !closed || err != nil {
			slices.Reverse(loads)
			return Expr{Base: text, Loads: loads}
		}
		loads = append(loads, displacement)
		text = inner
	}
}

// Pointer returns the address to which the load at an index adds its displacement.
func (e Expr) Pointer(load int) Expr { return Expr{e.Base, e.Loads[:load:load]} }
