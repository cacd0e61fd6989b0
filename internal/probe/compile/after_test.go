package compile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestEveryOutputCompiles(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	path, err := elfsym.Find("libc")
	if err != nil {
		t.Skip(err)
	}
	w := entryOf(t, path, "getenv")
	w.Debug, w.Code, w.Capturing.Allowed = nil, nil, true
	for line := range strings.Lines(prototypeOutputs) {
		if line[0] == '#' {
			continue
		}
		words := strings.Fields(line)
		if err := (Request{After: words[1:2], Filter: words[2]}).Check(); err != nil {
			t.Fatal(err)
		}
		for w.Name = range strings.SplitSeq(words[0], ",") {
			compiled := mustCompile(t, Results, w, Request{Auto: true, Results: true})
			isRead := func(a value.After) bool {
				return a.Name == nameOf(words[1]) && a.Kind != value.Missing && a.When != nil
			}
			if !slices.ContainsFunc(compiled.After, isRead) {
				t.Errorf("%s lacks %s: %v", w.Name, words[1], compiled.After)
			}
		}
	}
}

func TestWhatAnExitKeepsOfItsEntry(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	path := testkit.C("../../test/e2e/testdata/after/outputs.c", "-g", "-O2", "-pthread").Path(t)
	allowed := Capturing{Allowed: true}
	for _, test := range []struct {
		function, after string
		capturing       Capturing
		want            string
	}{
		{"parse", "*result", allowed, "[%dx]"},
		{"parse", "text:bytes[id]", allowed, "[%di %si]"},
		{"seventh", "*out", allowed, "[+24(%sp)]"},
		{"leaf", "*out", allowed, "[]"},
		{"leaf", "*out", Capturing{}, "[]"},
		{"leaf", "parsed", allowed, "[%ip]"},
		{"leaf", "parsed", Capturing{OwnExits: true}, "[]"},
		{"parse", "*result", Capturing{WhyNot: "not here"}, "not here"},
	} {
		w := entryOf(t, path, test.function)
		code, err := flow.New(w.File)
		if err != nil {
			t.Fatal(err)
		}
		w.Code, w.Capturing = code, test.capturing
		compiled := mustCompile(t, Results, w, Request{After: []string{test.after}})
		got := fmt.Sprint(fetch.KeptWords(compiled.Reads))
		if after := compiled.After[0]; after.Kind == value.Missing {
			got = after.Reason
		}
		if got != test.want {
			t.Errorf("%s after %s: got %s, want %s", test.after, test.function, got, test.want)
		}
	}
}

func TestMistakesInAfter(t *testing.T) {
	for typed, want := range map[string]string{
		"*p *p": "two values are called *p", "ret": "ret is a result", "p:bytes[16385]": "from 1 to 16384", "p->": "in --after",
	} {
		if err := (Request{After: strings.Fields(typed)}).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", typed, err, want)
		}
	}
}
