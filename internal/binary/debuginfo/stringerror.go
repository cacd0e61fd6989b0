package debuginfo

import (
	"debug/dwarf"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
)

// Rust's library keeps the text of io::Error::new(kind, "text") in a private wrapper of a String. The library is
// built without descriptions of its types and vtables, so that one's vtable is found by its first two methods.

// StringError is the name that [Data.RustVtables] gives the wrapper.
const StringError = "alloc::boxed::StringError"

// RustString returns the type String, or nil if no unit describes it.
func (d *Data) RustString() (t *Type, err error) {
	err = d.ask(func() error {
		e, ok := d.findNamed("alloc::string::String", nil, func(e entry) bool {
			return e.Tag == dwarf.TagStructType && e.AttrField(dwarf.AttrByteSize) != nil
		})
		if ok {
			t = d.readType(e, 0)
		}
		return nil
	})
	return t, err
}

// stringErrorVtables returns the wrapper's vtables as a dyn Error.
func (d *Data) stringErrorVtables() (found []vtable) {
	debug, hasDebug := d.stringErrorMethod("Debug")
	display, hasDisplay := d.stringErrorMethod("Display")
	if !hasDebug || !hasDisplay {
		return nil
	}
	slots := d.wordsThatHold(debug, display)
	for at, target := range slots {
		if target == debug && slots[at+slotBytes] == display {
			found = append(found, vtable{at - firstMethodSlot*slotBytes, firstMethodSlot + 2, StringError})
		}
	}
	return found
}

// stringErrorMethod returns the address of the wrapper's fmt for a trait.
func (d *Data) stringErrorMethod(trait string) (_ elfsym.Address, ok bool) {
	functions, _ := d.program.Matching("*StringError as core::fmt::" + trait + ">::fmt") // with none, the type stays unknown
	for _, f := range functions {
		if strings.HasPrefix(strings.TrimLeft(f.Name, "<"), "alloc::boxed::") {
			return f.Address, true
		}
	}
	return 0, false
}

// wordsThatHold finds the constant data that points to either of two addresses, once the file is loaded at 0.
func (d *Data) wordsThatHold(first, second elfsym.Address) map[elfsym.Address]elfsym.Address {
	words := map[elfsym.Address]elfsym.Address{}
	note := func(at, target elfsym.Address) {
		if target == first || target == second {
			words[at] = target
		}
	}
	// A file with a fixed address has the pointers in place.
	if section := d.program.ELF().Section(".data.rel.ro"); section != nil {
		data, _ := section.Data()
		for at := 0; at+slotBytes <= len(data); at += slotBytes {
			note(elfsym.Address(section.Addr)+elfsym.Address(at), elfsym.Address(d.arch.Order.Uint64(data[at:])))
		}
	}
	// keyVtables reads the relocations too, and reports their damage.
	_ = d.program.EachRelocation(func(r elfsym.Relocation) {
		if r.Symbol == 0 {
			note(r.At, r.Addend)
		}
	})
	return words
}
