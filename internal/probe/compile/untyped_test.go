package compile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	untypedResults = testkit.C("testdata/results.c", "-O2").Only("amd64")
	clangResults   = testkit.Clang("testdata/results.c", "-O2", "-g").Only("amd64")
	clangUntyped   = testkit.Clang("testdata/results.c", "-O2").Only("amd64")
	gccResults     = testkit.C("testdata/results.c", "-O2", "-g").Only("amd64")
	futures        = map[string]*testkit.Fixture{
		"full":    testkit.Rust("testdata/futures.rs", "--edition=2021", "-g"),
		"limited": testkit.Rust("testdata/futures.rs", "--edition=2021", "-Cdebuginfo=1"),
	}
)

func entryWithCode(t *testing.T, fixture *testkit.Fixture, name string) Where {
	t.Helper()
	w := entryOf(t, fixture.Path(t), name)
	var err error
	if w.Code, err = flow.New(w.File); err != nil {
		t.Fatal(err)
	}
	return w
}

func TestResultsWithoutTypes(t *testing.T) {
	for name, want := range map[string]string{
		"fails": "ret=%ax:x64", "matches": "ret=%ax:x8", "passes_on": "ret=%ax:x64", "halves": "",
	} {
		results := mustCompile(t, Results, entryWithCode(t, untypedResults, name), Request{Results: true})
		if got := spelled(results); got != want {
			t.Errorf("the result of %s is %q, want %q", name, got, want)
		}
		if integer := results.Values[0].Integer; integer != (name == "fails" || name == "matches") {
			t.Errorf("the result of %s is known to be an integer: %v", name, integer)
		}
	}
}

func TestFiltersThatNeedATypeAreRefused(t *testing.T) {
	for _, c := range []struct{ function, filter, ret, advice string }{
		{"fails", "ret < 0", "", "--ret int"},
		{"matches", "ret == 0", "", ""},
		{"passes_on", "ret < 0", "", "--ret int"},
		{"passes_on", "5 < ret", "", "--ret int"},
		{"passes_on", "ret == -1", "", "--ret int"},
		{"passes_on", "ret == 0", "", ""},
		{"passes_on", "ret < 0", "int", ""},
		{"passes_on", "ret:int < 0", "", ""},
		{"fails", "arg1 < 0", "", "arg1:int"},
		{"fails", "!(%di >= 0)", "", "%di:int"},
		{"fails", "arg1 == -1", "", "arg1:int"},
		{"fails", "arg1:int == -1", "", ""},
		{"fails", "arg1 > 5 && arg2 & 8", "", ""},
	} {
		compile := Args
		if strings.Contains(c.filter, "ret") {
			compile = Results
		}
		_, err := compile(entryWithCode(t, untypedResults, c.function), Request{Filter: c.filter, Ret: c.ret})
		switch {
		case err != nil && c.advice == "":
			t.Errorf("%+v is refused: %v", c, err)
		case c.advice != "" && (err == nil || !strings.Contains(err.Error(), c.advice)):
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestFileLocalResultsNeedProof(t *testing.T) {
	for name, shown := range map[string]bool{
		"ignored": false, "constant": false, "ends_in_call": false, "half_used": false,
		"both_used": true, "tested": true, "stored": true,
	} {
		result := mustCompile(t, Results, entryWithCode(t, clangResults, name), Request{Results: true}).Values[0]
		if (result.Kind != value.Missing) != shown {
			t.Errorf("the result of %s is %+v", name, result)
		}
		if name == "half_used" {
			continue // without types, the half that is returned is all that there is
		}
		result = mustCompile(t, Results, entryWithCode(t, clangUntyped, name), Request{Results: true}).Values[0]
		if (result.Kind != value.Missing) != shown {
			t.Errorf("without types, the result of %s is %+v", name, result)
		}
	}
}

func TestRustResultsThatMayHaveBeenDropped(t *testing.T) {
	for _, debug := range []string{"-g", "-Cdebuginfo=1"} {
		fixture := testkit.Rust("testdata/pruned.rs", "-O", debug).Only("amd64")
		for name, shown := range map[string]bool{"constant": false, "ignores_first": true} {
			result := mustCompile(t, Results, entryWithCode(t, fixture, "pruned::"+name), Request{Results: true}).Values[0]
			if (result.Kind != value.Missing) != shown {
				t.Errorf("with %s, the result of %s is %+v", debug, name, result)
			}
		}
	}
}

func TestUnknownParametersAreMarked(t *testing.T) {
	if !mustCompile(t, Args, entryWithCode(t, untypedResults, "fails"), Request{Auto: true}).ArgsUnknown {
		t.Error("without DWARF, the parameters are known")
	}
	if mustCompile(t, Args, entryOf(t, server.Path(t), "main"), Request{Auto: true}).ArgsUnknown {
		t.Error("a function that takes nothing has unknown parameters")
	}
}

func TestNumberedArgumentsPastTheEntry(t *testing.T) {
	for fixture, want := range map[*testkit.Fixture]string{untypedResults: "", gccResults: "arg1=%di:s32"} {
		w := entryWithCode(t, fixture, "fails")
		w.AtEntry, w.Address = false, w.Address+2
		if got := spelled(mustCompile(t, Args, w, Request{Args: []string{"arg1"}})); got != want {
			t.Errorf("arg1 is %q, want %q", got, want)
		}
	}
}

func TestAsyncFunctionsAreRecognised(t *testing.T) {
	for build, fixture := range futures {
		for name, want := range map[string]bool{"fetch": true, "generic": true, "Client::method": true, "plain": false} {
			w := entryOf(t, fixture.Path(t), "futures::"+name)
			if got, err := w.Debug.ReturnsFuture(w.Address); got != want || err != nil {
				t.Errorf("with %s debug information, %s returns a future: %v, %v", build, name, got, err)
			}
		}
	}
}

func TestKeys(t *testing.T) {
	for _, c := range []struct {
		args      []string
		key, name string
		onReturn  bool
		wantArgs  []string
	}{
		{nil, "arg1:cstring", "arg1", false, []string{"arg1:cstring"}},
		{nil, "n=req->id", "n", false, []string{"n=req->id"}},
		{[]string{"n=arg1:int"}, "n", "n", false, []string{"n=arg1:int"}},
		{[]string{"arg1:int"}, "arg1", "arg1", false, []string{"arg1:int"}},
		{[]string{"arg1:int"}, "arg1:int", "arg1", false, []string{"arg1:int"}},
		{nil, "ret2", "ret2", true, nil},
		{nil, "ret:int", "ret", true, nil},
		{nil, "ret->id", "ret->id", true, nil},
	} {
		r := Request{Args: c.args}
		name, onReturn, err := r.AddKey("--by", c.key)
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		if name != c.name {
			t.Errorf("%+v: the name is %q", c, name)
		}
		if onReturn != c.onReturn {
			t.Errorf("%+v: onReturn is %t", c, onReturn)
		}
		if !slices.Equal(r.Args, c.wantArgs) {
			t.Errorf("%+v: the arguments are %q", c, r.Args)
		}
	}
	if _, _, err := new(Request).AddKey("--by", "arg1:strng"); err == nil || !strings.Contains(err.Error(), "--by") {
		t.Errorf("a mistake in a key gave %v", err)
	}
}

func TestMuslHasPrototypesUnderAnyName(t *testing.T) {
	library, err := os.ReadFile("/lib/ld-musl-x86_64.so.1")
	if err != nil {
		t.Skip("musl is not installed: ", err)
	}
	path := filepath.Join(t.TempDir(), "copy")
	if err := os.WriteFile(path, library, 0o600); err != nil {
		t.Fatal(err)
	}
	got := spelled(mustCompile(t, Args, entryOf(t, path, "getenv"), Request{Auto: true}))
	if want := "name=+0(%di):string"; got != want {
		t.Errorf("getenv takes %q, want %q", got, want)
	}
}
