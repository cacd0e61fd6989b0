// Package compile turns the values and filter that a user asks for at one site
// into the reads that the kernel makes there and the recipes that show them.
package compile

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

const (
	// DefaultStringSize fills a 128-byte block, with the byte that tells whether there is more.
	DefaultStringSize = 127
	// MaxStringSize leaves room for other values beside one string.
	MaxStringSize = 3*fetch.MaxBlock - 1
)

// Request is the flags that concern values, as they were typed.
type Request struct {
	Args []string
	Ret  string
	// OfResults are expressions on the results, which are shown in their place.
	OfResults []string
	// Auto asks for every parameter, and Results for the results.
	Auto, Results bool
	// Filter's conditions on ret apply to Results, and the others to Args.
	Filter string
	// StringSize is the most bytes shown of a string; 0 means DefaultStringSize.
	StringSize int
}

// Where is one site.
type Where struct {
	File *elfsym.File
	// Debug and Code may be nil.
	Debug *debuginfo.Data
	Code  *flow.Program
	Func  elfsym.Symbol
	// Name is the function that was asked for: an IFUNC, where Func is an implementation.
	Name    string
	Address elfsym.Address
	AtEntry bool
	Inline  *debuginfo.Inline
	USDT    *elfsym.USDT
}

// Compiled is what to read at a site and how to show it. Unless the user names %sp or %ip
// itself, those appear only as the base of a load, so that the reads can be rebased.
type Compiled struct {
	Reads  []fetch.Read
	Values []value.Value
	// Memory tells which of the Reads faulted at a hit. It is nil if none can.
	Memory *value.Memory
	// Filter is exact. Kernel passes at least what Filter does. Either may be nil, and results have no Kernel.
	Filter *value.Filter
	Kernel *KernelFilter
	Notes  []string
	// ArgsUnknown says that every parameter was asked for, and nothing describes them.
	ArgsUnknown bool
	// chains names the values that a source expression reaches, perhaps through pointers.
	chains []string
}

// SyntaxError is a mistake in a Request, whatever the site.
type SyntaxError struct{ message string }

func (e *SyntaxError) Error() string { return e.message }

func syntaxf(format string, args ...any) error { return &SyntaxError{fmt.Sprintf(format, args...)} }

// NameError says that a site has no such variable or member, or none of a type that fits. Another site may.
type NameError struct{ message string }

func (e *NameError) Error() string { return e.message }

func namef(format string, args ...any) error { return &NameError{fmt.Sprintf(format, args...)} }

// parsed is a Request without mistakes.
type parsed struct {
	args, ofResults []namedExpr
	rets            []*format
	onArgs, onRet   []*condition
	stringSize      int
}

func (r Request) parse() (p parsed, err error) {
	if r.StringSize < 0 || r.StringSize > MaxStringSize {
		return p, syntaxf("--string-size must be from 1 to %d, to fit in one kernel event", MaxStringSize)
	}
	p.stringSize = cmp.Or(r.StringSize, DefaultStringSize)
	for _, typed := range r.Args {
		arg, err := parseArg(typed)
		if err != nil {
			return p, err
		}
		if slices.ContainsFunc(p.args, func(other namedExpr) bool { return other.name == arg.name }) {
			return p, syntaxf("two values are called %s; name one with --arg NAME=EXPR", arg.name)
		}
		p.args = append(p.args, arg)
	}
	for _, typed := range r.OfResults {
		e, err := parseArg(typed)
		if err != nil {
			return p, err
		}
		p.ofResults = append(p.ofResults, e)
	}
	if p.rets, err = parseRet(r.Ret); err != nil {
		return p, err
	}
	p.onArgs, p.onRet, err = parseFilter(r.Filter)
	return p, err
}

// Check returns the *SyntaxError that compiling r would, without needing a site.
func (r Request) Check() error {
	_, err := r.parse()
	return err
}

// FiltersArgs reports whether the filter has a condition that only a function's entry can test.
func (r Request) FiltersArgs() bool {
	onArgs, _, _ := parseFilter(r.Filter)
	return len(onArgs) > 0
}

// FiltersResults reports whether the filter has a condition that only a function's exit can test.
func (r Request) FiltersResults() bool {
	_, onRet, _ := parseFilter(r.Filter)
	return len(onRet) > 0
}

// compiler is the work on one site.
type compiler struct {
	Where
	parsed
	reads
	// goAssembly is set once the scope has been loaded.
	isGo, goAssembly bool
	// showsResults says that the request is for results too.
	showsResults bool
	// goConvention is set once it has been worked out.
	goConvention *arch.Convention
	// atExit is set for results, beside which nothing else can be named.
	atExit bool
	// scope is nil if nothing is known of the site's variables, and then scopeErr may say why.
	scope    *debuginfo.Scope
	scopeErr error
	// named are the values that come before any variable: prototypes, USDT operands, results and --arg names.
	named []namedObject
	notes []string
}

type namedObject struct {
	name string
	object
	// automatic marks a value that was not asked for by name.
	automatic bool
	// receiver marks that of a Go method, which is shown by its address: it is usually large, and the same every time.
	receiver bool
	// owner is the base class that a member comes from, and overlaps marks one of a union.
	owner    string
	overlaps bool
}

func newCompiler(w Where, r Request) (*compiler, error) {
	p, err := r.parse()
	if err != nil {
		return nil, err
	}
	machine, err := arch.For(w.File.ELF())
	if err != nil {
		return nil, err
	}
	w.AtEntry = w.AtEntry && w.Inline == nil && w.USDT == nil
	return &compiler{
		Where: w, parsed: p, reads: reads{arch: machine, pc: int64(w.Address)},
		isGo: w.File.IsGo(w.Address), showsResults: r.Results || r.Ret != "",
	}, nil
}

// Args compiles the values that are read on reaching a site. With AtEntry, the reads
// hold in the state at the function's first instruction.
func Args(w Where, r Request) (*Compiled, error) {
	c, err := newCompiler(w, r)
	if err != nil {
		return nil, err
	}
	var shown []namedObject
	if r.Auto {
		shown = c.parameters()
	} else if len(c.args) > 0 || len(c.onArgs) > 0 {
		c.parameters()
	}
	var aliases []namedObject
	for _, arg := range c.args {
		o, err := c.evaluate(arg.expr)
		if err != nil {
			return nil, err
		}
		alias := namedObject{name: arg.name, object: o}
		aliases = append(aliases, alias)
		if i := slices.IndexFunc(shown, func(n namedObject) bool { return n.name == arg.name }); i >= 0 {
			shown[i] = alias
		} else {
			shown = append(shown, alias)
		}
	}
	c.named = append(aliases, c.named...)
	compiled, err := c.finish(shown, c.onArgs)
	if err != nil {
		return nil, err
	}
	compiled.ArgsUnknown = r.Auto && c.AtEntry && len(shown) == 0 && c.scope == nil && c.prototype() == nil
	return compiled, nil
}

// Results compiles a function's results, named ret, or ret1, ret2 and so on if there are several.
// The reads hold at a return instruction and in a kernel return probe.
func Results(w Where, r Request) (*Compiled, error) {
	c, err := newCompiler(w, r)
	if err != nil {
		return nil, err
	}
	if !r.Results && r.Ret == "" && len(c.onRet) == 0 {
		return &Compiled{}, nil
	}
	if c.named, err = c.results(); err != nil {
		return nil, err
	}
	c.atExit = true
	if !r.Results && r.Ret == "" {
		return c.finish(nil, c.onRet)
	}
	if len(c.ofResults) == 0 {
		return c.finish(c.named, c.onRet)
	}
	var shown []namedObject
	for _, e := range c.ofResults {
		o, err := c.evaluate(e.expr)
		if err != nil {
			return nil, err
		}
		shown = append(shown, namedObject{name: e.name, object: o})
	}
	return c.finish(shown, c.onRet)
}

// finish spends the event's room in order of need: the filter, what was asked for, then ever more detail of the rest.
func (c *compiler) finish(shown []namedObject, conditions []*condition) (*Compiled, error) {
	filter, err := c.compileFilter(conditions)
	if err != nil {
		return nil, err
	}
	values := make([]value.Value, len(shown))
	for _, automatic := range []bool{false, true} {
		for level := numbersOnly; level <= everything; level++ {
			for i, n := range shown {
				if n.automatic != automatic {
					continue
				}
				c.refused = false
				values[i] = c.show(n, level)
				if c.refused && level == everything {
					c.noteLeftOut(n)
				}
			}
		}
	}
	memory := c.addWitnesses()
	compiled := &Compiled{Reads: c.list, Values: values, Memory: memory, Filter: filter, Notes: c.notes}
	for _, arg := range c.args {
		if arg.expr.isChain() {
			compiled.chains = append(compiled.chains, arg.name)
		}
	}
	if !c.atExit { // a call whose exit the kernel dropped would look unfinished
		compiled.Kernel = compiled.kernelFilter(c.arch.Order)
	}
	return compiled, nil
}

// noteLeftOut words alike the notes on automatic values, so that a glob gives one and not hundreds.
func (c *compiler) noteLeftOut(n namedObject) {
	if n.automatic {
		c.note("Some values are too large for one kernel event, and their parts are marked as left out or cut; choose the parts that you need with --arg.")
	} else {
		c.note("Parts of %s are left out or cut, as one kernel event has no room for them; ask for less, or for a smaller --string-size.", n.name)
	}
}

func leftOut(v *value.Value) bool {
	return v.Reason == noRoom || slices.ContainsFunc(v.Members, func(m value.Value) bool { return leftOut(&m) })
}

func (c *compiler) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

func (c *compiler) littleEndian() bool { return c.arch.Order == binary.LittleEndian }
