package compile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/sorting"
)

// rustScalars returns the one or two numbers as which rustc passes a type, or nil if it treats the type as memory.
// That depends on how the type is nested, and not only on the numbers in it.
func rustScalars(t *debuginfo.Type) []leaf {
	if _, ok := leaves(t); !ok { // this bounds the recursion
		return nil
	}
	return scalarsOf(t)
}

func scalarsOf(t *debuginfo.Type) []leaf {
	isNiched := slices.ContainsFunc(t.Variants, func(v debuginfo.Variant) bool { return v.Default })
	switch {
	case isNumber(t):
		return []leaf{{Type: t}}
	case t.Discriminant != nil && !isNiched:
		return scalarsOfTagged(t)
	case t.Discriminant != nil && t.Discriminant.Type.Size > eightbyte && t.Size > t.Discriminant.Type.Size:
		return scalarsOfTagged(t) // the numbers of so wide a tag are not read, so it looks like a niche
	case len(t.Variants) > 0:
		return scalarsOfNiched(t)
	case t.Kind == debuginfo.Struct, t.Kind == debuginfo.Union && strings.HasPrefix(t.Tag, "MaybeUninit<"):
		return scalarsOfFields(t, sizedFields(t))
	}
	return nil
}

// sizedFields returns the members that take room, in the order of their offsets.
func sizedFields(t *debuginfo.Type) []debuginfo.Member {
	fields := slices.DeleteFunc(slices.Clone(t.Members), func(m debuginfo.Member) bool { return m.Type.Size == 0 })
	sorting.Sort(fields, func(a, b debuginfo.Member) int { return cmp.Compare(a.Offset, b.Offset) })
	return fields
}

// scalarsOfFields accepts a wrapper that adds nothing to its field, and a pair of single numbers.
func scalarsOfFields(t *debuginfo.Type, fields []debuginfo.Member) []leaf {
	switch {
	case len(fields) == 1 && fields[0].Type.Size == t.Size && fields[0].Type.Align == t.Align:
		return scalarsOf(fields[0].Type)
	case len(fields) == 2:
		return scalarPair(t, fields[0], fields[1])
	}
	return nil
}

// scalarPair requires two single numbers that fill t in the natural way.
func scalarPair(t *debuginfo.Type, first, second debuginfo.Member) []leaf {
	a, b := scalarsOf(first.Type), scalarsOf(second.Type)
	if len(a) != 1 || len(b) != 1 || a[0].Size == 0 || b[0].Size == 0 {
		return nil
	}
	align, offset := max(a[0].Size, b[0].Size), roundUp(a[0].Size, b[0].Size)
	if first.Offset != 0 || second.Offset != offset || t.Align != align || t.Size != roundUp(offset+b[0].Size, align) {
		return nil
	}
	return []leaf{a[0], {offset: offset, Type: b[0].Type}}
}

// scalarsOfNiched is for an enum without a tag of its own. It is passed as its one variant that holds anything.
func scalarsOfNiched(t *debuginfo.Type) []leaf {
	var held []debuginfo.Member
	for _, v := range t.Variants {
		fields := sizedFields(v.Type)
		switch {
		case len(fields) == 0:
		case held != nil:
			return nil
		default:
			held = fields
		}
	}
	return scalarsOfFields(t, held)
}

// scalarsOfTagged accepts an enum whose variants each hold nothing, or one number of the same size and class.
func scalarsOfTagged(t *debuginfo.Type) []leaf {
	var common []leaf
	var held debuginfo.Member
	for _, v := range t.Variants {
		fields := sizedFields(v.Type)
		if len(fields) == 0 {
			continue
		}
		number := scalarsOf(fields[0].Type)
		if len(fields) > 1 || len(number) != 1 {
			return nil
		}
		if common != nil && (number[0].Size != common[0].Size || number[0].isFloat() != common[0].isFloat()) {
			return nil
		}
		common, held = number, fields[0]
	}
	if common == nil {
		return scalarsOfFields(t, []debuginfo.Member{*t.Discriminant})
	}
	return scalarPair(t, *t.Discriminant, held)
}
