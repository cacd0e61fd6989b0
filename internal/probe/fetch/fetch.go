// Package fetch models what the kernel copies at a hit, in a form that can follow a probe to another instruction.
package fetch

import (
	"fmt"
	"slices"
)

// Expr is a tracefs fetch argument without its type.
type Expr struct {
	// Base is a register (%di), a variable ($retval, $comm) or an immediate (\42).
	Base string
	// Loads are applied innermost first: each adds its displacement and reads memory there.
	Loads []int64
}

// Load returns the memory at e plus displacement.
func (e Expr) Load(displacement int64) Expr {
	return Expr{e.Base, append(slices.Clip(e.Loads), displacement)}
}

// Rebase keeps e reading the same memory after register has grown by delta.
// It fails if e is the register's own value, which the kernel cannot correct.
func (e Expr) Rebase(register string, delta int64) (moved Expr, ok bool) {
	if e.Base != register || delta == 0 {
		return e, true
	}
	if len(e.Loads) == 0 {
		return e, false
	}
	e.Loads = slices.Clone(e.Loads)
	e.Loads[0] -= delta
	return e, true
}

// String returns the kernel's syntax: +8(+0(%di)).
func (e Expr) String() string {
	s := e.Base
	for _, displacement := range e.Loads {
		s = fmt.Sprintf("%+d(%s)", displacement, s)
	}
	return s
}

// Kind is the shape of the slot that a read fills. Few shapes let many sites share an event.
type Kind uint8

const (
	// Word is eight bytes: a register, or the memory that the last load names.
	Word Kind = iota
	// Block is Size bytes of the memory that the last load names.
	Block
	// String is the kernel's own NUL-terminated string.
	String
	// Mark is a word that the probe's primer also puts in every other word. It has no From.
	Mark
	// Buffer is up to Size bytes of an Extent. It has no From, and no slot: see [Read.IsCaptured].
	Buffer
)

// MaxBlock is the size of the kernel's largest array, x64[64].
const MaxBlock = 512

// Read is one thing that the kernel copies at a hit.
type Read struct {
	Kind Kind
	From Expr
	// Size is the length of a Block, a multiple of 8 up to MaxBlock. Its slot may be larger.
	Size int
	// Extent is set for a Buffer.
	Extent *Extent
}
