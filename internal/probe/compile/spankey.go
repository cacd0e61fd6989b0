package compile

import (
	"slices"
	"strings"
)

// SpanKey is the expression of --key at one end of a span.
type SpanKey string

// ParseSpanKeys reads EXPR, which holds for both ends, or START..END.
func ParseSpanKeys(typed string) (start, end SpanKey, err error) {
	first, second, isPair := strings.Cut(typed, "..")
	if !isPair {
		second = first
	}
	start, end = SpanKey(strings.TrimSpace(first)), SpanKey(strings.TrimSpace(second))
	if start == "" || end == "" {
		return "", "", syntaxf("--key takes an expression, or one for each end, as in `--key ret..fd`")
	}
	for _, key := range []SpanKey{start, end} {
		if _, err := parseNamed("--key", string(key)); err != nil {
			return "", "", err
		}
	}
	return start, end, nil
}

// Name returns the name of the key's value.
func (k SpanKey) Name() string { return nameOf(string(k)) }

// IsOnResult reports whether the key is read from what a function returns.
func (k SpanKey) IsOnResult() bool {
	parsed, err := parseArg(string(k))
	return err == nil && isResultName(parsed.expr.root())
}

// IsResult reports whether the key is a result itself, rather than something that is reached from one.
func (k SpanKey) IsResult() bool { return isResultName(string(k)) }

// Resolved returns the expression that the key stands for, if it is the name of one of a request's values.
func (k SpanKey) Resolved(r Request) SpanKey {
	if i := slices.IndexFunc(r.Args, func(arg string) bool { return nameOf(arg) == string(k) }); i >= 0 {
		return SpanKey(r.Args[i])
	}
	return k
}

// With returns a request that also reads a span's key.
func (r Request) With(key SpanKey) Request {
	typed := string(key)
	switch {
	case key == "":
	case key.IsResult() && len(r.OfResults) == 0:
		r.Results = true
	case key.IsOnResult():
		r.Results = true
		if !slices.Contains(r.OfResults, typed) {
			r.OfResults = append(slices.Clip(r.OfResults), typed)
		}
	case !slices.Contains(r.Args, typed):
		r.Args = append(slices.Clip(r.Args), typed)
	}
	return r
}

// OfReturn returns what a request means at a return that starts or ends a span, where no argument can be read.
// Its conditions on results hold there only if filtered is set.
func (r Request) OfReturn(filtered bool) Request {
	r.Args, r.Auto = nil, false
	if !filtered {
		r.Filter = ""
	}
	return r
}
