package compile

import (
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxTyped bounds an expression or filter, and with it the depth of every recursion over one.
const maxTyped = 4096

type operation uint8

const (
	opName   operation = iota // a variable, argN or ret
	opKernel                  // %di, $stack1, @0x10, @+0x10: text is the word
	opNumber                  // number, with negative; or a float
	opTime                    // a time with its unit: number is nanoseconds
	opText                    // a string literal
	opMember                  // operand.text
	opSelect                  // operand.(text)
	opIndex                   // operand[number]
	opDeref                   // *operand
	opLoad                    // +number(operand)
	opLength                  // len(operand)
	opFormat                  // operand:format
)

// expr is a value as it was typed.
type expr struct {
	op      operation
	operand *expr
	text    string
	// number is in two's complement if negative, and holds IEEE 754 bits if isFloat.
	number            uint64
	negative, isFloat bool
	format            *format
	// source is the text that it came from.
	source string
}

// isChain reports a member, element or target as the source writes it, unlike the kernel's +8(%di).
func (e *expr) isChain() bool {
	return e != nil && (e.op == opMember || e.op == opSelect || e.op == opIndex || e.op == opDeref || e.operand.isChain())
}

type namedExpr struct {
	name string
	expr *expr
	// site, unless "", says at which sites alone the value is read.
	site string
}

// parser reads one flag's value. After a mistake it reads nothing more, and err says what that was.
type parser struct {
	flag, input string
	at          int
	err         error
}

func newParser(flag, input string) *parser {
	p := &parser{flag: flag, input: input}
	if len(input) > maxTyped {
		p.err = syntaxf("%s is over the limit of %d bytes", flag, maxTyped)
	}
	return p
}

// rest skips blanks, and returns what is still to be read.
func (p *parser) rest() string {
	if p.err != nil {
		return ""
	}
	rest := strings.TrimLeftFunc(p.input[p.at:], unicode.IsSpace)
	p.at = len(p.input) - len(rest)
	return rest
}

// accept reads the token if it comes next.
func (p *parser) accept(token string) bool {
	ok := strings.HasPrefix(p.rest(), token)
	if ok {
		p.at += len(token)
	}
	return ok
}

func (p *parser) require(token string) {
	if !p.accept(token) {
		p.expected(token)
	}
}

func (p *parser) expected(what string) {
	if rest := p.rest(); rest == "" {
		p.failf("expected %s at the end", what)
	} else {
		p.failf("expected %s before %q", what, rest)
	}
}

func (p *parser) failf(format string, args ...any) {
	if p.err == nil {
		p.err = syntaxf("in %s '%s', "+format, append([]any{p.flag, p.input}, args...)...)
	}
}

func (p *parser) end() error {
	if rest := p.rest(); rest != "" {
		p.failf("did not expect %q", rest)
	}
	return p.err
}

// word reads letters, digits and underscores.
func (p *parser) word() string {
	rest := p.rest()
	size := strings.IndexFunc(rest, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if size < 0 {
		size = len(rest)
	}
	p.at += size
	return rest[:size]
}

func (p *parser) name() string {
	name := p.word()
	for name != "" && p.accept("::") {
		name += "::" + p.word()
	}
	if name == "" || strings.HasSuffix(name, ":") {
		p.expected("a name")
	}
	return name
}

func parseArg(typed string) (namedExpr, error) { return parseNamed("--arg", typed) }

// parseNamed reads [NAME=]EXPR[:TYPE][@SITE]. Without a name, the expression is its own.
func parseNamed(flag, typed string) (namedExpr, error) {
	p := newParser(flag, typed)
	name := p.word()
	if name == "" || !p.accept("=") {
		name, p.at = "", 0
	}
	e := p.formatted()
	if name == "" {
		name = e.source
		if e.op == opFormat {
			name = e.operand.source
		}
	}
	site := p.site()
	return namedExpr{name, e, site}, p.end()
}

// finish records the text that an expression was read from.
func (p *parser) finish(e *expr, start int) *expr {
	e.source = strings.TrimSpace(p.input[start:p.at])
	return e
}

// formatted reads EXPR[:TYPE].
func (p *parser) formatted() *expr {
	start := p.at
	e := p.unary()
	if p.accept(":") {
		return p.finish(&expr{op: opFormat, operand: e, format: p.format()}, start)
	}
	return e
}

func (p *parser) unary() *expr {
	start := p.at
	if p.accept("*") {
		return p.finish(&expr{op: opDeref, operand: p.unary()}, start)
	}
	return p.postfix(p.finish(p.primary(), start), start)
}

// postfix reads the members and indexes that follow an expression.
func (p *parser) postfix(e *expr, start int) *expr {
	for {
		switch {
		case p.accept(".("):
			e = &expr{op: opSelect, operand: e, text: p.typeName()}
			p.require(")")
		case p.accept(".") || p.accept("->"):
			e = &expr{op: opMember, operand: e, text: p.name()}
		case p.accept("["):
			index := p.integer("a constant index, as tracefs cannot add two values,")
			e = &expr{op: opIndex, operand: e, number: uint64(index)}
			p.require("]")
		default:
			return e
		}
		p.finish(e, start)
	}
}

func (p *parser) primary() *expr {
	rest := p.rest()
	switch {
	case p.accept("("):
		e := *p.formatted()
		p.require(")")
		return &e
	case p.accept("@+"):
		return &expr{op: opKernel, text: "@+", number: uint64(p.integer("a file offset"))}
	case p.accept("@"):
		return &expr{op: opKernel, text: "@", number: uint64(p.integer("an address"))}
	case p.accept("%") || p.accept("$"):
		return &expr{op: opKernel, text: rest[:1] + p.name()}
	case p.accept(`\`):
		return p.literal()
	case rest != "" && strings.IndexByte(`+-"'0123456789`, rest[0]) >= 0:
		e := p.literal()
		if e.op == opNumber && !e.isFloat && p.accept("(") {
			e.op, e.operand = opLoad, p.unary()
			p.require(")")
		}
		return e
	}
	name := p.name()
	if name == "len" && p.accept("(") {
		e := &expr{op: opLength, operand: p.unary()}
		p.require(")")
		return e
	}
	return &expr{op: opName, text: name}
}

func (p *parser) integer(what string) int64 {
	rest := p.rest()
	if rest == "" || strings.IndexByte("+-0123456789", rest[0]) < 0 {
		p.expected(what)
		return 0
	}
	e := p.literal()
	if e.isFloat {
		p.failf("expected a whole number")
	}
	return int64(e.number)
}

func (p *parser) literal() *expr {
	if rest := p.rest(); rest != "" && (rest[0] == '"' || rest[0] == '\'') {
		return p.quoted(rest)
	}
	negative := p.accept("-")
	if !negative {
		p.accept("+")
	}
	digits := strings.TrimPrefix(p.word(), "u") // the kernel's +u8(%di)
	n, err := strconv.ParseUint(digits, 0, 64)
	hasFraction := strings.HasPrefix(p.input[p.at:], ".")
	if err == nil && !hasFraction && (!negative || n <= -math.MinInt64) {
		if negative {
			n = -n
		}
		return &expr{op: opNumber, number: n, negative: negative && n != 0}
	}
	if p.accept(".") {
		digits += "." + p.word()
	}
	if strings.HasSuffix(digits, "e") && p.accept("-") {
		digits += "-" + p.word()
	}
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil || !strings.ContainsAny(digits, ".e") {
		p.failf("%q is not a number of at most 64 bits", digits)
	}
	if negative {
		f = -f
	}
	return &expr{op: opNumber, number: math.Float64bits(f), isFloat: true}
}

// quoted reads a string in either kind of quotes. An escape that Go does not know is kept, for globs.
func (p *parser) quoted(rest string) *expr {
	var text []byte
	quote, tail := rest[0], rest[1:]
	for tail != "" && tail[0] != quote {
		r, wide, after, err := strconv.UnquoteChar(tail, quote)
		switch {
		case err != nil || tail[0] != '\\':
			text, after = append(text, tail[0]), tail[1:]
		case wide:
			text = utf8.AppendRune(text, r)
		default:
			text = append(text, byte(r))
		}
		tail = after
	}
	p.at += len(rest) - len(tail)
	p.require(string(quote))
	return &expr{op: opText, text: string(text)}
}
