package compile

import (
	"cmp"
	"slices"

	"github.com/uprobe/uprobe/internal/probe/fetch"
)

const (
	// DefaultStringSize fills a 128-byte block, with the byte that tells whether there is more.
	DefaultStringSize = 127
	// MaxStringSize leaves room for other values beside one string. One that has a length can be captured beyond that.
	MaxStringSize = 3*fetch.MaxBlock - 1
)

// Request is the flags that concern values, as they were typed.
type Request struct {
	Args []string
	Ret  string
	// OfResults are expressions on the results, which are shown in their place.
	OfResults []string
	// After are like Args, but read when the call returns.
	After []string
	// Auto asks for every parameter, and Results for the results.
	Auto, Results bool
	// Plaintext has the calls of TLS functions followed, where Auto is set, to show what they read.
	Plaintext bool
	// Filter's conditions on ret apply to Results, and the others to Args.
	Filter string
	// ReturnAlone says that no entry is probed, so that Results takes the whole filter.
	ReturnAlone bool
	// StringSize is the most bytes shown of a string; 0 means DefaultStringSize.
	StringSize int
}

// parsedRequest is a Request without mistakes.
type parsedRequest struct {
	args, ofResults []namedExpr
	rets            []*format
	partedFilter
	// stringSize is the most bytes shown of a string, and bufferSize of one that has a length.
	stringSize, bufferSize int
	after                  []namedExpr
	// testedOutputs names the outputs of the site's prototype that the filter tests.
	testedOutputs []string
}

func (r Request) parse() (p parsedRequest, err error) {
	if r.StringSize < 0 || r.StringSize > fetch.MaxBuffer {
		return p, syntaxf("--string-size must be from 1 to %d", fetch.MaxBuffer)
	}
	p.bufferSize = cmp.Or(r.StringSize, DefaultStringSize)
	p.stringSize = min(p.bufferSize, MaxStringSize)
	p.after, err = parseAfter(r.After)
	if err != nil {
		return p, err
	}
	for _, typed := range r.Args {
		arg, err := parseArg(typed)
		if err != nil {
			return p, err
		}
		if slices.ContainsFunc(p.args, func(other namedExpr) bool { return other.name == arg.name && other.site == arg.site }) {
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
	p.rets, err = parseRet(r.Ret)
	if err != nil {
		return p, err
	}
	p.partedFilter, err = parseFilter(r.Filter)
	if r.ReturnAlone {
		p.onArgs, p.onRet = nil, slices.Concat(p.onArgs, p.onRet)
	}
	return p, err
}

// Check returns the *SyntaxError that compiling r would, without needing a site.
func (r Request) Check() error {
	if _, err := r.parse(); err != nil {
		return err
	}
	_, err := r.CallFilter()
	return err
}

// FiltersArgs reports whether the filter has a condition that only a function's entry can test.
func (r Request) FiltersArgs() bool {
	parted, _ := parseFilter(r.Filter)
	return slices.ContainsFunc(parted.onArgs, func(c *condition) bool {
		return c.hasTest((*condition).testsValue) && !r.testsAfter(c)
	})
}

// FiltersResults reports whether the filter has a condition that only a function's exit can test.
func (r Request) FiltersResults() bool {
	parted, _ := parseFilter(r.Filter)
	return len(parted.onRet) > 0 || slices.ContainsFunc(parted.onArgs, r.testsAfter)
}
