package compile

import (
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var gofmt = testkit.Script("gofmt", `CGO_ENABLED=0 go build -o "$OUT" cmd/gofmt`)

// survey compiles every function of a file, and compares the register that the calling convention
// gives each integer or pointer parameter with the one that the compiler recorded.
func survey(t *testing.T, w Where, tolerated int) {
	t.Helper()
	functions, err := w.File.Functions()
	if err != nil {
		t.Fatal(err)
	}
	compared, disagreed := 0, 0
	for _, fn := range functions {
		if fn.Kind != elfsym.Func {
			continue
		}
		w.Func, w.Name, w.Address = fn, fn.Name, fn.Address
		mustCompile(t, Args, w, Request{Auto: true})
		mustCompile(t, Results, w, Request{Results: true})
		c, _ := newCompiler(w, Request{})
		if c.loadScope(); c.scopeErr != nil {
			t.Fatal(c.scopeErr)
		} else if c.scope == nil || !c.scope.AtEntry || fn.Suffix != "" {
			continue
		}
		byRule, _ := c.assignLocations(typesOf(c.scope.Params), typesOf(c.scope.Results))
		for i, v := range c.scope.Params {
			recorded, _ := object{at: v.Location}.piece()
			rule, _ := object{at: byRule[i]}.piece()
			if !isNumber(v.Type) || v.Type.Kind == debuginfo.Float || byRule[i] == nil || recorded.InMemory || recorded.Missing != "" || recorded.At.Base == "" {
				continue
			}
			if compared++; rule.At.String() != recorded.At.String() {
				disagreed++
				t.Logf("%s: %s is in %s, not %s", fn.Name, v.Name, v.Location, byRule[i])
			}
		}
	}
	if t.Logf("%d of %d parameters disagree", disagreed, compared); compared < 1000 || disagreed > tolerated {
		t.Fail()
	}
}

// Go sometimes records the register of a value that a parameter is about to be assigned.
func TestConventionAgreesWithGo(t *testing.T) { survey(t, entryOf(t, gofmt.Path(t), "main.main"), 3) }

func TestConventionAgreesWithGCC(t *testing.T) {
	path, err := elfsym.Find("libc")
	if err != nil {
		t.Skip(err)
	}
	w := entryOf(t, path, "getenv")
	if w.Debug == nil {
		t.Skip("libc's debug package is not installed")
	}
	survey(t, w, 0)
}
