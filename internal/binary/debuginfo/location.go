package debuginfo

import (
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// The usual reasons why a piece cannot be read.
const (
	OptimisedOut   = "optimised out"
	FloatRegister  = "in a floating-point register"
	Computed       = "computed in a way that tracefs cannot express"
	ThreadLocal    = "thread-local"
	BeforePrologue = "not stored until the prologue has run"
	Uninitialised  = "not initialised yet"
)

// Operand is a word that the kernel can fetch, plus a constant. Without a Base it is the constant alone.
type Operand struct {
	fetch.Expr
	Add int64
}

// Register returns the contents of a register.
func Register(name string) Operand { return Operand{Expr: fetch.Expr{Base: name}} }

// Plus returns o increased by n.
func (o Operand) Plus(n int64) Operand { return Operand{o.Expr, o.Add + n} }

// Deref returns the word at address o.
func (o Operand) Deref() Operand {
	if o.Base == "" {
		o.Base = `\0`
	}
	return Operand{Expr: o.Load(o.Add)}
}

func (o Operand) String() string {
	switch {
	case o.Base == "":
		return fmt.Sprint(o.Add)
	case o.Add == 0:
		return o.Expr.String()
	}
	return fmt.Sprintf("%s%+d", o.Expr, o.Add)
}

// Piece is where some consecutive bytes of a variable are.
type Piece struct {
	Offset, Size int64
	// At is the bytes themselves, or with InMemory their address.
	At       Operand
	InMemory bool
	// Missing is why the bytes cannot be read, or "".
	Missing string
}

// Location is the pieces of a variable, in order. Bytes that no piece covers are optimised out.
type Location []Piece

// whole is the Size of a piece that is the entire variable.
const whole = 2 * maxTypeSize

// InMemory is the location of a variable that starts at an address.
func InMemory(address Operand) Location { return Location{{Size: whole, At: address, InMemory: true}} }

// Held is the location of a variable that is the word itself.
func Held(word Operand) Location { return Location{{Size: 8, At: word}} }

// Nowhere is the location of a variable that cannot be read.
func Nowhere(reason string) Location { return Location{{Size: whole, Missing: reason}} }

func (l Location) String() string {
	if len(l) == 0 {
		return "-"
	}
	parts := make([]string, len(l))
	for i, p := range l {
		switch {
		case p.Missing != "":
			parts[i] = p.Missing
		case p.InMemory:
			parts[i] = "memory at " + p.At.String()
		case p.At.Base == "":
			parts[i] = "constant " + p.At.String()
		default:
			parts[i] = p.At.String()
		}
	}
	return strings.Join(parts, ", ")
}
