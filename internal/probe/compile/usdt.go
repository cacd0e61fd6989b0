package compile

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
)

// usdtOperands reads a note's "-4@%edi 8@16(%rsp)". On arm64 an operand may hold a blank: "8@[sp, 16]".
func (c *compiler) usdtOperands() (named []namedObject) {
	for i, spec := range strings.Fields(strings.ReplaceAll(c.where.USDT.Args, ", ", ",")) {
		t := sized(debuginfo.Int, "u", int64(c.arch.WordSize))
		size, operand, hasSize := strings.Cut(spec, "@")
		size, isFloat := strings.CutSuffix(size, "f")
		if n, err := strconv.ParseInt(size, 10, 8); hasSize && err == nil && n != 0 {
			t = sized(debuginfo.Int, "u", max(n, -n))
			t.Signed = n < 0
		} else {
			operand, isFloat = spec, false
		}
		t.Name = fmt.Sprint("u", 8*t.Size)
		switch {
		case isFloat:
			t.Kind, t.Name = debuginfo.Float, "f"+t.Name[1:]
		case t.Signed:
			t.Name = "s" + t.Name[1:]
		}
		o := object{typ: t, at: c.assemblerOperand(operand)}
		named = append(named, namedObject{name: fmt.Sprint("arg", i+1), object: o, automatic: true})
	}
	for i := 1; i < len(named); i++ {
		named[i-1].next = &named[i].object
	}
	return named
}

func (c *compiler) assemblerOperand(s string) debuginfo.Location {
	inexpressible := debuginfo.Nowhere("an operand that tracefs cannot express: " + s)
	var base, displacement string
	if inside, ok := strings.CutPrefix(s, "["); ok {
		base, displacement, _ = strings.Cut(strings.TrimSuffix(inside, "]"), ",")
	} else if before, inside, ok := strings.Cut(s, "("); ok {
		base, displacement = strings.TrimSuffix(inside, ")"), before
	} else if location, ok := c.directOperand(s); ok {
		return location
	} else {
		displacement = s
	}
	offset, relocated, ok := c.sum(strings.TrimPrefix(displacement, "#"))
	if relocated && ok && (base == "" || base == "%rip") {
		if address, ok := debuginfo.Static(c.where.File.ELF(), c.arch.IP, uint64(offset), uint64(c.where.Address)); ok {
			return debuginfo.InMemory(address)
		}
	}
	register, known := c.register(strings.TrimPrefix(base, "%"))
	if !ok || !known || relocated || register == c.arch.IP {
		return inexpressible
	}
	return debuginfo.InMemory(debuginfo.Register(register).Plus(offset))
}

// directOperand reads a register or a constant. POWER writes a register as a bare number, and a constant after an i.
func (c *compiler) directOperand(s string) (debuginfo.Location, bool) {
	name := strings.TrimPrefix(s, "%")
	if register, ok := c.register(name); ok {
		return debuginfo.Held(debuginfo.Register(register)), true
	}
	if len(name) == 2 && name[1] == 'h' && name != s { // %ah is the second byte of %ax
		if register, ok := c.register(name[:1] + "x"); ok {
			return debuginfo.Location{{Offset: -1, Size: 8, At: debuginfo.Register(register)}}, true
		}
	}
	isARMFloat := c.arch.Name == "arm64" && len(name) > 1 && strings.IndexByte("vds", name[0]) >= 0 && isDigits(name[1:])
	if strings.HasPrefix(name, "xmm") || isARMFloat {
		return debuginfo.Nowhere(debuginfo.FloatRegister), true
	}
	if s == "xzr" || s == "wzr" {
		s = "0"
	}
	digits := strings.TrimLeft(s, "$#i")
	n, err := strconv.ParseInt(digits, 0, 64)
	if err != nil {
		u, err := strconv.ParseUint(digits, 0, 64)
		return debuginfo.Held(debuginfo.Operand{Add: int64(u)}), err == nil
	}
	return debuginfo.Held(debuginfo.Operand{Add: n}), true
}

// sum evaluates a displacement such as "8+table", and says whether a symbol is part of it.
func (c *compiler) sum(s string) (total int64, relocated, ok bool) {
	for term := range strings.FieldsFuncSeq(strings.ReplaceAll(s, "-", "+-"), func(r rune) bool { return r == '+' }) {
		n, err := strconv.ParseInt(term, 0, 64)
		if err != nil {
			symbol, found := c.where.File.Variable(term)
			if !found || relocated {
				return 0, false, false
			}
			n, relocated = int64(symbol.Address), true
		}
		total += n
	}
	return total, relocated, true
}

// register returns the name that tracefs has for the register that an assembler calls name, or a part of which it does.
func (c *compiler) register(name string) (string, bool) {
	candidates := []string{name}
	switch c.arch.Name {
	case "amd64", "386":
		short := strings.TrimRight(name, "dwbl")
		if !strings.ContainsAny(name, "0123456789") {
			short = strings.TrimSuffix(strings.TrimLeft(name, "re"), "l")
		}
		candidates = append(candidates, short, short+"x")
	case "arm64":
		if number, ok := strings.CutPrefix(name, "w"); ok {
			candidates = append(candidates, "x"+number)
		}
	case "ppc64le":
		candidates = append(candidates, "gp"+name, "gpr"+name)
	}
	for _, candidate := range candidates {
		if _, ok := c.arch.Number("%" + candidate); ok || "%"+candidate == c.arch.IP || "%"+candidate == c.arch.Flags {
			return "%" + candidate, true
		}
	}
	return "", false
}
