package elfsym

// Kind says what a symbol's address is.
type Kind uint8

// The kinds of symbol.
const (
	// Func is the entry of a function.
	Func Kind = iota
	// IFunc is a resolver, which the loader calls once to choose an implementation.
	IFunc
	// Cold is the rarely run part of a function. It is jumped to, never called.
	Cold
	// Object is a variable.
	Object
)

// String returns the kind in lower case.
func (k Kind) String() string {
	switch k {
	case Func:
		return "func"
	case IFunc:
		return "ifunc"
	case Cold:
		return "cold"
	case Object:
		return "object"
	}
	return "unknown"
}

// Symbol is a named function, part of a function or variable.
type Symbol struct {
	// Name is the name in the source: demangled, with C++ parameters, and
	// without a version, a Rust hash or a compiler's suffix.
	Name string
	// Linkage is the name in the symbol table, without a version.
	Linkage string
	// Suffix is what the compiler added to name a copy or part of the function,
	// such as ".isra.0", ".part.0", ".cold" or ".abi0". Such a copy may take
	// other arguments than the source says.
	Suffix string
	// Version is the symbol version, such as "GLIBC_2.3", or "".
	Version string
	// Address is where calls arrive: without ARM's Thumb bit, and at the local entry on ppc64le.
	Address Address
	// Size is the number of bytes from Address to the end, or 0 if the file does not say.
	Size uint64
	Kind Kind
	// Hidden marks a version other than the default, kept for older programs.
	Hidden bool
	// Local marks a symbol that other object files cannot see, such as a static function.
	Local bool
	// Weak marks a symbol that gives way to another definition of its name.
	Weak bool
	// Thumb marks 32-bit ARM code in the Thumb instruction set.
	Thumb bool
	// Wrapper marks Go code that only adapts a call and passes it on.
	Wrapper bool
	// LocalEntry is how far Address lies past the symbol's value, on ppc64le.
	LocalEntry uint8
}
