package view

import (
	"strings"
	"testing"

	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

func TestOnlyParameterListsAreDropped(t *testing.T) {
	for name, want := range map[string]string{
		"foo()":                                 "foo",
		"ns::T<int (*)(int)>::get(long) const":  "ns::T<int (*)(int)>::get",
		"T::take(void (*)(int)) &&":             "T::take",
		"T::operator()(int) const":              "T::operator()",
		"(anonymous namespace)::f(int).isra.0":  "(anonymous namespace)::f.isra.0",
		"f(int)+0x10":                           "f+0x10",
		"log(char const*, ...)..flush() const":  "log..flush",
		"f()::{lambda(int)#1}::operator()(int)": "f()::{lambda(int)#1}::operator()",
	} {
		if got := withoutParameters(name); got != want {
			t.Errorf("%s became %s, want %s", name, got, want)
		}
	}
	for _, name := range []string{
		"malloc", "main.(*T).Serve", "main.Map[func(int) int]", "app::fetch (creating its future)", "a..b", "app.c:12",
		"(anonymous namespace)::f", "<fn(u8) as Trait>::call", "f(int)::counter", "T::operator()", ")", "",
	} {
		if got := withoutParameters(name); got != name {
			t.Errorf("%s became %s", name, got)
		}
	}
}

func TestOverloadsKeepTheirParameters(t *testing.T) {
	table := Points("foo()", "add(int)", "add(double)")
	got, _ := show(t, table, Options{Kind: Count}, at(0, 1, 0, 0, 0), at(0, 1, 1, 0, 0))
	same(t, got, "COUNT  FUNCTION\n    1  add(int)\n    1  foo\n")
	if got, _ = show(t, table, Options{Kind: Trace}, at(0, 1, 0, 0, 7)); !strings.Contains(got, " foo(n=7, ") {
		t.Errorf("the text is %s", got)
	}
	if got, _ = show(t, table, Options{Kind: Count, JSON: true}, at(0, 1, 0, 0, 7)); !strings.Contains(got, `"func":"foo()"`) {
		t.Errorf("the JSON is %s", got)
	}
}

func TestASpanOfUSDTProbesHasNoProviderInText(t *testing.T) {
	table := Points("usdt:pg:start..usdt:pg:done", "usdt:a:in..out", "usdt:b:in..out", "usdt:pg:start")
	got, _ := show(t, table, Options{Kind: Count}, at(0, 1, 0, 0, 0), at(0, 1, 1, 0, 0), at(0, 1, 3, 0, 0))
	same(t, got, "COUNT  FUNCTION\n    1  usdt:a:in..out\n    1  usdt:pg:start\n    1  start..done\n")
}
