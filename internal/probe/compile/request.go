package compile

import (
	"cmp"
	"slices"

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
	stringSize int
}

func (r Request) parse() (p parsedRequest, err error) {
	if r.StringSize < 0 || r.StringSize > MaxStringSize {
		return p, syntaxf("--string-size must be from 1 to %d, to fit in one kernel event", MaxStringSize)
	}
	p.stringSize = cmp.Or(r.StringSize, DefaultStringSize)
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
	return (&condition{terms: parted.onArgs}).hasTest((*condition).testsValue)
}

// FiltersResults reports whether the filter has a condition that only a function's exit can test.
func (r Request) FiltersResults() bool {
	parted, _ := parseFilter(r.Filter)
	return len(parted.onRet) > 0
}
