package debuginfo

import (
	"debug/dwarf"
	"encoding/binary"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/op"

	"github.com/uprobe/uprobe/elfsym"
)

// A Rust vtable starts with a destructor, which may be null, a size and an alignment. The methods follow.
const (
	dropSlot, firstMethodSlot = 0, 3
	slotBytes                 = 8
)

// VtableSlot returns the slot that goes into the key of a vtable that has so many.
func VtableSlot(slots int64) int64 {
	if slots > firstMethodSlot {
		return firstMethodSlot
	}
	return dropSlot
}

// VtableNames names concrete types by the keys of their vtables.
type VtableNames struct{ ByHash map[uint32]string }

// VtableKey makes a key of a vtable's address and of what one of its slots points to.
type VtableKey func(vtable, function uint64) uint32

// RustVtables returns the names for a 64-bit file, which must not be changed. Every call must give the same keyOf.
// A key that two types share is left out: the compiler merges vtables whose contents are the same.
func (d *Data) RustVtables(keyOf VtableKey) (names *VtableNames, err error) {
	err = d.ask(func() error {
		if d.vtables == nil {
			d.vtables = d.keyVtables(d.findVtables(), keyOf)
		}
		names = d.vtables
		return nil
	})
	return names, err
}

type vtable struct {
	at       elfsym.Address
	slots    int64
	concrete string
}

func (d *Data) findVtables() (all []vtable) {
	units := d.wholeUnits()
	if len(units) < len(d.main.units) { // a lost unit may have another type for the same vtable
		return nil
	}
	for _, u := range units {
		if u.language() != Rust {
			continue
		}
		u.root().walk(func(e entry, _ int) bool {
			name, isVtable := strings.CutSuffix(e.text(dwarf.AttrName), ">::{vtable}")
			if at, ok := d.fixedAddress(e); isVtable && ok {
				all = append(all, vtable{at, d.typeOf(e, 0).Size / slotBytes, concreteType(name)})
			}
			return false
		})
	}
	return append(all, d.stringErrorVtables()...)
}

// fixedAddress returns a variable's location if that is nothing but an address, or in split DWARF the index of one.
func (d *Data) fixedAddress(variable entry) (_ elfsym.Address, ok bool) {
	code, _ := variable.Val(dwarf.AttrLocation).([]byte)
	if len(code) == 0 {
		return 0, false
	}
	switch operand := code[1:]; op.Opcode(code[0]) {
	case op.DW_OP_addr:
		return elfsym.Address(d.decode(operand)), len(operand) == slotBytes
	case opAddrx, opGNUAddrIndex:
		index, size := binary.Uvarint(operand)
		return elfsym.Address(variable.unit.indexedAddress(index)), size == len(operand)
	}
	return 0, false
}

// concreteType returns the T of "<T as Trait". T may hold such a phrase of its own.
func concreteType(name string) string {
	depth := 0
	for i, r := range name {
		switch {
		case r == '<':
			depth++
		case r == '>' && !strings.HasSuffix(name[:i], "-"):
			depth--
		case depth == 1 && strings.HasPrefix(name[i:], " as "):
			return name[1:i]
		}
	}
	return name
}

func (d *Data) keyVtables(all []vtable, keyOf VtableKey) *VtableNames {
	// A pointer to a supertrait's object may use the start of a longer vtable, so each has a key for either slot.
	targets := map[elfsym.Address]elfsym.Address{}
	slotsOf := func(v vtable) []elfsym.Address {
		return []elfsym.Address{v.at + dropSlot, v.at + elfsym.Address(VtableSlot(v.slots)*slotBytes)}
	}
	for _, v := range all {
		for _, slot := range slotsOf(v) {
			var stored [slotBytes]byte
			if _, err := d.program.ReadAt(stored[:], slot); err == nil && v.at != 0 { // else the linker dropped it
				targets[slot] = elfsym.Address(d.arch.Order.Uint64(stored[:]))
			}
		}
	}
	err := d.program.EachRelocation(func(r elfsym.Relocation) {
		switch _, isSlot := targets[r.At]; {
		case isSlot && r.Symbol != 0:
			_, targets[r.At] = d.program.DynamicSymbol(r.Symbol)
		case isSlot && r.Addend != 0:
			targets[r.At] = r.Addend
		}
	})
	if err != nil {
		fail("its file's relocations cannot be read (%v)", err)
	}
	names, shared := map[uint32]string{}, map[uint32]bool{}
	for _, v := range all {
		for _, slot := range slotsOf(v) {
			if targets[slot] == 0 {
				continue
			}
			key := keyOf(uint64(v.at), uint64(targets[slot]))
			shared[key] = shared[key] || names[key] != "" && names[key] != v.concrete
			names[key] = v.concrete
			if shared[key] {
				delete(names, key)
			}
		}
	}
	return &VtableNames{ByHash: names}
}
