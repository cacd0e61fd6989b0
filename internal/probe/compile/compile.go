// Package compile turns the values and filter that a user asks for at one site
// into the reads that the kernel makes there and the recipes that show them.
package compile

import (
	"encoding/binary"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/binary/gotypes"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// Where is one site.
type Where struct {
	File *elfsym.File
	// Debug, Code and GoTypes may be nil.
	GoTypes *gotypes.Table
	Debug   *debuginfo.Data
	Code    *flow.Program
	Func    elfsym.Symbol
	// Name is the function that was asked for: an IFUNC, where Func is an implementation.
	Name    string
	Address elfsym.Address
	AtEntry bool
	Inline  *debuginfo.Inline
	USDT    *elfsym.USDT
	// Capturing says what can be read besides by tracefs.
	Capturing Capturing
}

// Compiled is what to read at a site and how to show it. Unless the user names %sp or %ip
// itself, those appear only as the base of a load, so that the reads can be rebased.
type Compiled struct {
	Reads  []fetch.Read
	Values []value.Value
	// Numbered are the argN that the Reads hold besides.
	Numbered []value.Value
	// After are the values that are read beside results.
	After []value.After
	// Memory tells which of the Reads faulted at a hit. It is nil if none can.
	Memory *value.Memory
	// Filter is exact. Kernel passes at least what Filter does. Either may be nil, and results have no Kernel.
	Filter *value.Filter
	Kernel *KernelFilter
	Notes  diag.List
	// ArgsUnknown says that every parameter was asked for, and nothing describes them.
	ArgsUnknown bool
	// chains names the values that a source expression reaches, perhaps through pointers.
	chains []string
}

// compiler is the work on one site.
type compiler struct {
	where   Where
	request parsedRequest
	arch    *arch.Arch
	// reads gathers what the kernel is to copy.
	reads reads
	isGo  bool
	// goAssembly says that the function is Go assembly. It is set once the scope has been loaded.
	goAssembly bool
	// showsResults says that the request is for results too.
	showsResults bool
	// showsOutputs says that it is for all that a prototype describes.
	showsOutputs bool
	// goConvention is set once it has been worked out.
	goConvention *arch.Convention
	// atExit is set for results. Other names are then looked up by entry, which is made when first needed.
	atExit bool
	entry  *compiler
	// scope is nil if nothing is known of the site's variables, and then scopeErr may say why.
	scope    *debuginfo.Scope
	scopeErr error
	// named are the values that come before any variable: prototypes, USDT operands, results and --arg names.
	named []namedObject
	notes diag.List
}

// namedObject is an object that the user can name, such as a parameter or a member.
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
	c := &compiler{
		where: w, request: p, arch: machine, reads: reads{arch: machine, pc: int64(w.Address)},
		isGo: w.File.IsGo(w.Address), showsResults: r.Results || r.Ret != "", showsOutputs: r.Auto,
	}
	if r.StringSize == 0 && w.Capturing.Allowed && c.tlsPrototype() != nil {
		c.request.bufferSize = fetch.MaxBuffer
	}
	c.deferConditions()
	return c, nil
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
	} else if len(c.request.args) > 0 || len(c.request.onArgs) > 0 || c.request.endMentionsFacts() {
		c.parameters() // not shown, but expressions may name them
	}
	var aliases []namedObject
	for _, arg := range c.request.args {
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
	if err := c.checkHiddenFacts(); err != nil {
		return nil, err
	}
	compiled, err := c.finish(shown, c.request.onArgs)
	if err != nil {
		return nil, err
	}
	compiled.ArgsUnknown = r.Auto && c.where.AtEntry && len(shown) == 0 && c.scope == nil && c.prototype() == nil
	compiled.Numbered = c.heldArguments()
	return compiled, nil
}

// Results compiles a function's results, named ret, or ret1, ret2 and so on if there are several.
// The reads hold at a return instruction and in a kernel return probe.
func Results(w Where, r Request) (*Compiled, error) {
	c, err := newCompiler(w, r)
	if err != nil {
		return nil, err
	}
	if !r.Results && r.Ret == "" && len(c.request.onRet) == 0 && len(r.After) == 0 {
		return &Compiled{}, nil
	}
	c.named, err = c.results()
	if err != nil {
		return nil, err
	}
	c.atExit = true
	results := slices.Clone(c.named)
	after, err := c.evaluateAfter()
	if err != nil {
		return nil, err
	}
	if !r.Results && r.Ret == "" {
		return c.finishExit(nil, after)
	}
	if len(c.request.ofResults) == 0 {
		return c.finishExit(results, after)
	}
	var shown []namedObject
	for _, e := range c.request.ofResults {
		o, err := c.evaluate(e.expr)
		if err != nil {
			return nil, err
		}
		shown = append(shown, namedObject{name: e.name, object: o})
	}
	return c.finishExit(shown, after)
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
				c.reads.refused = false
				values[i] = c.show(n, level)
				if c.reads.refused && level == everything {
					c.noteLeftOut(n)
				}
			}
		}
	}
	memory := c.reads.markCaptured(c.reads.addWitnesses())
	compiled := &Compiled{Reads: c.reads.list, Values: values, Memory: memory, Filter: filter, Notes: c.notes}
	for _, arg := range c.request.args {
		if arg.expr.isChain() {
			compiled.chains = append(compiled.chains, arg.name)
		}
	}
	// A call whose exit the kernel dropped would look unfinished, and what is captured needs its record.
	if !c.atExit && c.reads.buffers == 0 {
		compiled.Kernel = compiled.kernelFilter(c.arch.Order)
	}
	return compiled, nil
}

// noteLeftOut words alike the notes on automatic values, so that a glob gives one and not hundreds.
func (c *compiler) noteLeftOut(n namedObject) {
	if n.automatic {
		c.note("Some values are too large for one kernel event, and their parts are marked as left out or cut; " +
			"choose the parts that you need with --arg.")
	} else {
		c.note("Parts of %s are left out or cut, as one kernel event has no room for them; ask for less, "+
			"or for a smaller --string-size.", n.name)
	}
}

func leftOut(v *value.Value) bool {
	return v.Reason == noRoom || slices.ContainsFunc(v.Members, func(m value.Value) bool { return leftOut(&m) })
}

func (c *compiler) note(format string, args ...any) { c.notes.Add(diag.Notef(format, args...)) }

func (c *compiler) littleEndian() bool { return c.arch.Order == binary.LittleEndian }
