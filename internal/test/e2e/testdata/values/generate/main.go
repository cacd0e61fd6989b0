// Generate writes a C, Go or Rust program whose functions have random signatures.
// Each prints the values that it was passed and returns, as a line of JSON.
//
//	go run ./generate c|go|rust SEED COUNT
package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
)

type kind int

const (
	integer kind = iota
	boolean
	float
	text
	array
	record
)

type typ struct {
	kind    kind
	name    string
	bits    int
	signed  bool
	members []*typ
}

// language holds fmt patterns.
type language struct {
	preamble, prefix              string
	integer                       func(signed bool, bits int) string
	floats                        [2]string
	text                          string
	array, field, record          string
	arrayValue, fieldValue, value string
	parameter, function, call     string
	// show prints an expression of each kind; literal prints fixed text.
	show    func(t *typ, expr string) string
	literal string
	main    string
}

var languages = map[string]language{
	"c": {
		preamble: "#include <stdbool.h>\n#include <stdint.h>\n#include <stdio.h>\n",
		integer: func(signed bool, bits int) string {
			return fmt.Sprintf("%sint%d_t", map[bool]string{false: "u"}[signed], bits)
		},
		floats: [2]string{"float", "double"}, text: "const char *",
		array: "__typeof__(%s[%d])", field: "%[2]s %[1]s;", record: "typedef struct { %[2]s } %[1]s;\n",
		arrayValue: "{%[2]s}", fieldValue: ".%s = %s", value: "(%s){%s}", parameter: "%[2]s %[1]s",
		function: "__attribute__((noinline)) %[3]s %[1]s(%[2]s) { %[3]s r = %[4]s; %[5]s return r; }\n",
		call:     "{ __typeof__(%[1]s) *volatile f = %[1]s; f(%[2]s); }\n",
		show: func(t *typ, expr string) string {
			switch {
			case t.kind == boolean:
				return `printf("%s", ` + expr + ` ? "true" : "false");`
			case t.kind == float:
				return `printf("%.1f", ` + expr + ");"
			case t.kind == text:
				return `printf("\"%s\"", ` + expr + ");"
			case t.signed:
				return `printf("%lld", (long long)` + expr + ");"
			}
			return `printf("%llu", (unsigned long long)` + expr + ");"
		},
		literal: "printf(%q);", main: "int main(void) {\n%s}\n",
	},
	"go": {
		preamble: "package main\nimport \"fmt\"\n", prefix: "main.",
		integer: func(signed bool, bits int) string {
			return fmt.Sprintf("%sint%d", map[bool]string{false: "u"}[signed], bits)
		},
		floats: [2]string{"float32", "float64"}, text: "string",
		array: "[%[2]d]%[1]s", field: "%s %s;", record: "type %s struct { %s }\n",
		arrayValue: "%s{%s}", fieldValue: "%s: %s", value: "%s{%s}", parameter: "%s %s",
		function: "//go:noinline\nfunc %[1]s(%[2]s) %[3]s { var r %[3]s = %[4]s; %[5]s return r }\n", call: "%[1]s(%[2]s)\n",
		show: func(t *typ, expr string) string {
			return fmt.Sprintf("fmt.Printf(%q, %s);", map[bool]string{false: "%v", true: "%q"}[t.kind == text], expr)
		},
		literal: "fmt.Print(%q);", main: "func main() {\n%s}\n",
	},
	"rust": {
		preamble: "#![allow(warnings)]\n", prefix: "signatures::",
		integer: func(signed bool, bits int) string {
			return fmt.Sprint(map[bool]string{false: "u", true: "i"}[signed], bits)
		},
		floats: [2]string{"f32", "f64"}, text: "&'static str",
		array: "[%s; %d]", field: "%s: %s,", record: "#[derive(Clone, Copy)] struct %s { %s }\n",
		arrayValue: "[%[2]s]", fieldValue: "%s: %s", value: "%s{%s}", parameter: "%s: %s",
		function: "#[inline(never)] fn %[1]s(%[2]s) -> %[3]s { let r: %[3]s = %[4]s; %[5]s r }\n",
		call:     "std::hint::black_box(%[1]s as fn(%[3]s) -> _)(%[2]s);\n",
		show:     func(_ *typ, expr string) string { return `print!("{:?}", {` + expr + "});" },
		literal:  `print!("{}", %q);`, main: "fn main() {\n%s}\n",
	},
}

type generator struct {
	language
	*rand.Rand
	records int
}

func (g *generator) newType(depth int, member bool) *typ {
	switch n := g.IntN(20); {
	case n < 8:
		t := &typ{kind: integer, bits: 8 << g.IntN(4), signed: g.IntN(2) == 0}
		t.name = g.integer(t.signed, t.bits)
		return t
	case n < 9:
		return &typ{kind: boolean, name: "bool"}
	case n < 12:
		return &typ{kind: float, name: g.floats[g.IntN(2)]}
	case n < 13:
		return &typ{kind: text, name: g.text}
	case n < 15 && member:
		element := &typ{kind: integer, bits: 8 << g.IntN(3), signed: true}
		if element.name = g.integer(true, element.bits); g.IntN(4) == 0 {
			element = &typ{kind: float, name: g.floats[0]}
		}
		t := &typ{kind: array}
		for range 1 + g.IntN(3) {
			t.members = append(t.members, element)
		}
		t.name = fmt.Sprintf(g.array, element.name, len(t.members))
		return t
	case depth < 2:
		t, fields := &typ{kind: record}, ""
		for i := range 1 + g.IntN(4-depth) {
			t.members = append(t.members, g.newType(depth+1, true))
			fields += fmt.Sprintf(g.field, fmt.Sprint("m", i), t.members[i].name)
		}
		g.records++
		t.name = fmt.Sprint("T", g.records)
		fmt.Printf(g.record, t.name, fields)
		return t
	}
	return g.newType(depth, member)
}

func (g *generator) newValue(t *typ) string {
	var parts []string
	switch t.kind {
	case integer:
		if t.signed {
			return fmt.Sprint(g.Int64() << 1 >> (64 - t.bits))
		}
		return fmt.Sprintf("%#x", g.Uint64()>>(64-t.bits))
	case boolean:
		return fmt.Sprint(g.IntN(2) == 0)
	case float:
		return fmt.Sprint(g.IntN(2000)-1000, ".5")
	case text:
		return strconv.Quote("abcdefghijklmnopqrstuvwxyz"[g.IntN(27):])
	case array:
		for _, m := range t.members {
			parts = append(parts, g.newValue(m))
		}
		return fmt.Sprintf(g.arrayValue, t.name, strings.Join(parts, ", "))
	}
	for i, m := range t.members {
		parts = append(parts, fmt.Sprintf(g.fieldValue, fmt.Sprint("m", i), g.newValue(m)))
	}
	return fmt.Sprintf(g.value, t.name, strings.Join(parts, ", "))
}

func (g *generator) say(s string) string { return fmt.Sprintf(g.literal, s) }

// print returns statements that print expr as JSON.
func (g *generator) print(t *typ, expr string) string {
	var parts []string
	for i, m := range t.members {
		if t.kind == array {
			parts = append(parts, g.print(m, fmt.Sprintf("%s[%d]", expr, i)))
		} else {
			parts = append(parts, g.say(fmt.Sprintf(`"m%d":`, i))+g.print(m, fmt.Sprint(expr, ".m", i)))
		}
	}
	switch t.kind {
	case array:
		return g.say("[") + strings.Join(parts, g.say(",")) + g.say("]")
	case record:
		return g.say("{") + strings.Join(parts, g.say(",")) + g.say("}")
	}
	return g.show(t, expr)
}

func main() {
	seed, _ := strconv.ParseUint(os.Args[2], 10, 64)
	count, _ := strconv.Atoi(os.Args[3])
	g := generator{language: languages[os.Args[1]], Rand: rand.New(rand.NewPCG(seed, 0))}
	fmt.Print(g.preamble)
	calls := ""
	for n := range count {
		name := fmt.Sprint("fn_", n)
		var parameters, values, prints, types []string
		for i := range 1 + g.IntN(13) {
			t, p := g.newType(0, false), fmt.Sprint("p", i)
			parameters, values, types = append(parameters, fmt.Sprintf(g.parameter, p, t.name)), append(values, g.newValue(t)), append(types, t.name)
			prints = append(prints, g.say(strconv.Quote(p)+":")+g.print(t, p))
		}
		result := g.newType(0, false)
		body := g.say(`{"func":"`+g.prefix+name+`","args":{`) + strings.Join(prints, g.say(",")) + g.say(`},"ret":`) + g.print(result, "r") + g.say("}\n")
		fmt.Printf(g.function, name, strings.Join(parameters, ", "), result.name, g.newValue(result), body)
		calls += fmt.Sprintf(g.call, name, strings.Join(values, ", "), strings.Join(types, ","))
	}
	fmt.Printf(g.main, calls)
}
