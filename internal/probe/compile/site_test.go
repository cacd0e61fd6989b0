package compile

import (
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func namesakes(flags ...string) *testkit.Fixture {
	return testkit.C("testdata/namesakes.c", append(flags, "-O1", "-fno-builtin", "-w")...)
}

func TestPrototypesApplyToReplacementsAlone(t *testing.T) {
	library, program := namesakes("-shared", "-fPIC"), namesakes()
	for _, test := range []struct {
		what           string
		file           *testkit.Fixture
		function, want string
	}{
		{"an allocator", library, "malloc", "size"},
		{"an allocator's free", library, "free", "ptr"},
		{"an allocator in a program", program, "malloc", "size"},
		{"malloc without free", namesakes("-DNO_FREE"), "malloc", ""},
		{"a library's getenv", library, "getenv", "name"},
		{"a program's getenv", program, "getenv", ""},
		{"a wrapper of read", namesakes("-shared", "-fPIC", "-DWRAPS"), "read", "fd buf count"},
		{"a plugin's own read", library, "read", ""},
		{"a program's own read", program, "read", ""},
		{"debug information", namesakes("-shared", "-fPIC", "-g"), "malloc", "bytes"},
	} {
		var names []string
		for _, v := range mustCompile(t, Args, entryOf(t, test.file.Path(t), test.function), Request{Auto: true}).Values {
			names = append(names, v.Name)
		}
		if got := strings.Join(names, " "); got != test.want {
			t.Errorf("%s: the parameters are %q, want %q", test.what, got, test.want)
		}
	}
}

func TestValuesForOneSite(t *testing.T) {
	path := namesakes().Path(t)
	malloc, free := entryOf(t, path, "malloc"), entryOf(t, path, "free")
	probe := Where{Name: "usdt:db:start", USDT: &elfsym.USDT{Provider: "db", Name: "start"}}
	for _, test := range []struct {
		where       Where
		typed, want string
	}{
		{malloc, "size=arg1@malloc", "size=arg1@malloc"},
		{free, "size=arg1@malloc", ""},
		{malloc, "arg1:int@quick_alloc", "arg1:int@quick_alloc"},
		{malloc, "a=arg1@m* b=arg1@f*", "a=arg1@m*"},
		{free, "n=arg1 n=arg2@free", "n=arg2@free"},
		{free, "n=arg2@free n=arg1", "n=arg2@free"},
		{malloc, "n=arg2@free n=arg1", "n=arg1"},
		{free, "@0x10 x=+8(@+0x20)@free", "@0x10 x=+8(@+0x20)@free"},
		{probe, "a=arg1@start b=arg1@db:start c=arg1@usdt:db:* d=arg1@done", "a=arg1@start b=arg1@db:start c=arg1@usdt:db:*"},
	} {
		request := Request{Args: strings.Fields(test.typed)}
		if err := request.Check(); err != nil {
			t.Errorf("%s: %v", test.typed, err)
		}
		if got := request.At(test.where).Args; !slices.Equal(got, strings.Fields(test.want)) {
			t.Errorf("%s at %s: got %q, want %q", test.typed, test.where.Name, got, test.want)
		}
	}
	for _, typed := range []string{"arg1@", "n=arg1@free n=arg2@free"} {
		if (Request{Args: strings.Fields(typed)}).Check() == nil {
			t.Errorf("%s was accepted", typed)
		}
	}
}
