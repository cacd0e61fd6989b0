package compile

import (
	"debug/elf"
	_ "embed"
	"iter"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

var (
	//go:embed tls.txt
	tlsPrototypes string
	//go:embed outputs.txt
	prototypeOutputs string
)

const errnoName = "errno"

// linesFor yields what follows the names on those lines of a table that list a function.
func linesFor(table, function string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(table) {
			names, rest, _ := strings.Cut(line, " ")
			isListed := strings.Contains(names, function) && slices.Contains(strings.Split(names, ","), function)
			if isListed && !yield(rest) {
				return
			}
		}
	}
}

// tlsPrototype returns that of a TLS library's read or write, or nil.
// Programs link those libraries statically too, and nothing else has such names, so the file does not matter.
func (c *compiler) tlsPrototype() *prototype {
	if c.where.AtEntry && !c.isGo && c.where.Func.Suffix == "" {
		for line := range linesFor(tlsPrototypes, c.where.Name) {
			return parsePrototype(line)
		}
	}
	return nil
}

// output is something that a function with a built-in prototype leaves behind.
type output struct {
	namedExpr
	when *condition
}

// parseOutput ignores mistakes, as a test shows that the table has none.
func parseOutput(line string) output {
	typed, when, _ := strings.Cut(line, " ")
	named, _ := parseArg(typed)
	return output{named, newParser("", when).joined(value.Or)}
}

// outputs returns those of the site's function, if they can be read there.
func (c *compiler) outputs() (all []output) {
	if !c.where.Capturing.Allowed {
		return nil
	}
	for line := range linesFor(prototypeOutputs, c.where.Name) {
		o := parseOutput(line)
		if c.prototype() != nil && (o.name != errnoName || c.errnoSlot() != 0) {
			all = append(all, o)
		}
	}
	return all
}

// isTestedBy reports a comparison that is about the output. A buffer's address is a parameter of the same name.
func (o output) isTestedBy(test *condition) bool {
	isText := test.right != nil && test.right.op == opText
	return test.left.op == opName && test.left.text == o.name && (isText || o.name == errnoName)
}

// errnoSlot returns the address of the word in which the loader puts errno's distance from the thread pointer.
// It is 0 unless the file is glibc's shared library for x86-64.
func (c *compiler) errnoSlot() (slot elfsym.Address) {
	file := c.where.File
	if c.arch.Name != "amd64" || file.Soname() != "libc.so.6" {
		return 0
	}
	symbols, _ := file.ELF().DynamicSymbols() // without them, errno is not found
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool {
		return s.Name == errnoName && elf.ST_TYPE(s.Info) == elf.STT_TLS && s.Section != elf.SHN_UNDEF
	})
	if i < 0 {
		return 0
	}
	_ = file.EachRelocation(func(r elfsym.Relocation) { // one that cannot be read is not found either
		isErrno := r.Symbol == 0 && uint64(r.Addend) == symbols[i].Value || int(r.Symbol) == i+1 && r.Addend == 0
		if isErrno && elf.R_X86_64(r.Type) == elf.R_X86_64_TPOFF64 {
			slot = r.At
		}
	})
	return slot
}

// errnoType returns an enum of the system's errors.
func errnoType() *debuginfo.Type {
	const lastErrno = 133
	t := sized(debuginfo.Enum, "s32", 4)
	t.Name = errnoName
	for number := range syscall.Errno(lastErrno + 1) {
		if name := unix.ErrnoName(number); name != "" {
			t.Labels = append(t.Labels, debuginfo.Label{Number: uint64(number), Name: name})
		}
	}
	return t
}

// errno returns the thread's own, as an enum.
func (c *compiler) errno() (object, bool) {
	slot := c.errnoSlot()
	if slot == 0 {
		return object{}, false
	}
	t := errnoType()
	if !c.where.Capturing.Allowed {
		return nowhere(t, c.whyUnkept()), true
	}
	offset := fetch.Expr{Base: c.arch.IP}.Load(int64(slot - c.where.Address))
	return object{typ: t, at: debuginfo.InMemory(debuginfo.Operand{Expr: fetch.ThreadLocal(offset)}), extent: t.Size}, true
}
