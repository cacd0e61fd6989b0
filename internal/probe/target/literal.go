package target

import (
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// literal returns the site of a file offset or an address.
func literal(file *File, s siteSyntax) ([]Site, error) {
	address, err := literalAddress(file, s)
	if err != nil {
		return nil, err
	}
	fn := functionAt(file, address)
	if fn.Thumb {
		address &^= 1 // nm and function pointers mark Thumb code by this bit
	}
	return literalSite(s, fn, address)
}

func literalAddress(file *File, s siteSyntax) (elfsym.Address, error) {
	_, notAnAddress := file.Offset(elfsym.Address(s.number))
	if s.form == formAddress {
		const hint = "give the address that the file states, as nm does, not one from a running process"
		return elfsym.Address(s.number), diag.Hintf(notAnAddress, hint)
	}
	address, err := file.Address(elfsym.Offset(s.number))
	if err != nil && notAnAddress == nil {
		return 0, diag.Hintf(err, "if it is an address, write @%s", s.text)
	}
	return address, err
}

// namePlus returns the site of NAME+DISTANCE.
func namePlus(file *File, s siteSyntax) ([]Site, error) {
	found, err := file.Named(s.name)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		if s.isGlob() {
			return nil, syntaxf("%s adds a distance to a glob; name one function", s.text)
		}
		_, err := file.Lookup(s.name)
		return nil, err
	}
	byLinkage := slices.DeleteFunc(slices.Clone(found), func(fn elfsym.Symbol) bool { return fn.Linkage != s.name })
	if len(byLinkage) > 0 {
		found = byLinkage
	}
	found = slices.CompactFunc(found, func(a, b elfsym.Symbol) bool { return a.Address == b.Address })
	fn := found[0]
	// Disassemblers count from the symbol's value, which on ppc64le comes before its local entry.
	start, size := fn.Address-elfsym.Address(fn.LocalEntry), fn.Size+uint64(fn.LocalEntry)
	switch {
	case len(found) > 1:
		var choices []string
		for _, fn := range found {
			choices = append(choices, fmt.Sprintf("%s at @%v", fn.Linkage, fn.Address))
		}
		return nil, diag.Failf("%s is ambiguous, as %s is %d functions (%s)",
			s.text, s.name, len(found), listSome(choices)).
			Hintf("give one's linkage name, or an address")
	case fn.Kind == elfsym.IFunc:
		return nil, diag.Failf("%s is an IFUNC, so %s lies in its resolver, which calls do not reach", s.name, s.text).
			Hintf("give an offset in one of the implementations that `uprobe offset` shows")
	case fn.Size > 0 && s.number >= size:
		return nil, fmt.Errorf("%s is past the end of %s, which is %#x bytes long", s.text, s.name, size)
	}
	return literalSite(s, fn, start+elfsym.Address(s.number))
}

// literalSite makes the site of an address that the user gave. The function that holds it may be unknown, and zero.
func literalSite(s siteSyntax, fn elfsym.Symbol, address elfsym.Address) ([]Site, error) {
	site := Site{Kind: Inside, Name: s.text, Func: fn, Address: address, Literal: true}
	known := fn.Name != "" || fn.Size > 0
	if known && address == fn.Address && fn.Kind != elfsym.Cold {
		site.Kind = Entry
	}
	switch {
	case s.isReturn && known && site.Kind != Entry:
		return nil, fmt.Errorf("%s is not the start of a function, so it has no %%return", s.text)
	case fn.Name == "":
	case site.Kind == Entry:
		site.Name = fn.Name
	default:
		site.Name = fmt.Sprintf("%s%s+%#x", fn.Name, fn.Suffix, uint64(address-fn.Address)+uint64(fn.LocalEntry))
	}
	return []Site{site}, nil
}
