package compile

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	server = testkit.C("testdata/server.c", "-O2", "-g", "-w").Only("amd64")
	bare   = testkit.C("testdata/server.c", "-O2", "-w").Only("amd64")
	split  = testkit.Script("split", `$CC -O2 -g -gsplit-dwarf -w -o "$OUT" "$1"; rm "$DIR"/*.dwo`, "testdata/server.c")
	narrow = testkit.Script("narrow", `i686-linux-gnu-gcc -O2 -w -o "$OUT" "$1"`, "testdata/server.c").Needs("i686-linux-gnu-gcc")
)

func entryOf(t testing.TB, path, name string) Where {
	t.Helper()
	f, err := elfsym.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	found, err := f.Lookup(name)
	if err != nil || len(found) == 0 {
		t.Fatalf("looking up %s: %v", name, err)
	}
	debug, err := debuginfo.New(f)
	if err != nil {
		t.Fatal(err)
	}
	return Where{File: f, Debug: debug, Func: found[0], Name: name, Address: found[0].Address, AtEntry: true}
}

func mustCompile(t testing.TB, compile func(Where, Request) (*Compiled, error), w Where, r Request) *Compiled {
	t.Helper()
	c, err := compile(w, r)
	if err != nil {
		t.Fatalf("%+v: %v", r, err)
	}
	for _, v := range c.Values {
		if err := errors.Join(v.Validate(len(c.Reads)), c.Filter.Validate(len(c.Reads))); err != nil {
			t.Fatal(err)
		}
	}
	checkLimits(t, c)
	return c
}

func spelled(c *Compiled) string {
	var args []string
	for _, a := range c.Readable() {
		args = append(args, a.Name+"="+a.Fetch+":"+a.Type)
	}
	return strings.Join(args, " ")
}

func TestFetchArguments(t *testing.T) {
	for fixture, cases := range map[*testkit.Fixture]map[string]string{
		bare: {
			"fd=arg1:s32":        "fd=%di:s32",
			"arg6":               "arg6=%r9:x64",
			"n=arg8:u16":         "n=+16(%sp):u16",
			"s=arg2:string":      "s=+0(%si):string",
			"s=+8(%rdi):string":  "s=+8(%di):string",
			"s=*+8(%di):char":    "s=+0(+8(%di)):u8 s_via=%di:x64 s_via_2=+8(%di):x64",
			"v=-4(+8(arg1)):int": "v=-4(+8(%di)):s32",
			"a=+0(%di):x16[3]":   "a=+0(%di):x16[3]",
			"b=+0(%di):b4@2/32":  "b=+0(%di):b4@2/8",
			"$stack1":            "stack1=+8(%sp):x64",
			"$stack":             "stack=%sp:x64",
			"$comm":              "comm=$comm:string",
			`k=\42`:              `k=\42:u64`,
			"b=arg2:bytes[arg3]": "b_len=%dx:u64 b=+0(%si):x8[32]",
		},
		narrow: {"arg1:s32": "arg1=+4(%sp):s32", "n=arg2:s64": "n=+8(%sp):s64", "$stack2": "stack2=+8(%sp):x32"},
		server: {
			"req":           "req=%di:x64 req_id=+0(%di):s32 req_path=+0(+8(%di)):string req_method=+16(%di):u32 req_hdr=+24(%di):x64",
			"req->hdr.len":  "req_hdr_len=+0(+24(%di)):u16 req_hdr_len_via=%di:x64 req_hdr_len_via_2=+24(%di):x64",
			"req.hdr->hops": "req_hdr_hops=+2(+24(%di)):b4@1/8 req_hdr_hops_via=%di:x64 req_hdr_hops_via_2=+24(%di):x64",
			"req[1].id":     "req_1_id=+32(%di):s32 req_1_id_via=%di:x64",
			"r=req:ptr":     "r=%di:x64",
			"weight":        "",
		},
	} {
		w := entryOf(t, fixture.Path(t), "handle")
		for arg, want := range cases {
			if got := spelled(mustCompile(t, Args, w, Request{Args: []string{arg}})); got != want {
				t.Errorf("--arg %s became %q, want %q", arg, got, want)
			}
		}
	}
}

func TestResults(t *testing.T) {
	for _, c := range []struct {
		fixture   *testkit.Fixture
		ret, want string
	}{
		{bare, "", "ret=%ax:x64"}, {bare, "int", "ret=%ax:s32"}, {bare, "string", "ret=+0(%ax):string"}, {bare, "void", ""},
		{server, "", "ret=%ax:s32"}, {server, "x8", "ret=%ax:x8"}, {narrow, "s64", "ret=%ax:u32 ret_high=%dx:s32"},
	} {
		if got := spelled(mustCompile(t, Results, entryOf(t, c.fixture.Path(t), "handle"), Request{Results: true, Ret: c.ret})); got != c.want {
			t.Errorf("--ret %q became %q, want %q", c.ret, got, c.want)
		}
	}
}

func TestKernelFilters(t *testing.T) {
	w := entryOf(t, server.Path(t), "handle")
	for filter, want := range map[string][2]string{
		"retries > -3":                       {"f0 > -3; %si:s32", "retries > -3"},
		"5 < req->id && ret == 1":            {"f0 > 5; +0(%di):s32", "(req_id_via != 0 && req_id > 5)"},
		"!(retries < 1 || retries & 8)":      {"(f0 >= 1 && !(f0 & 8)); %si:s32", "(retries >= 1 && !(retries & 8))"},
		"req.method == POST":                 {"f0 == 2; +16(%di):u32", "(req_method_via != 0 && req_method == 2)"},
		`arg2:cstring ~ "abc*"`:              {"(f0 == 25185 && f1 == 99); +0(%si):u16; +2(%si):u8", `(arg2_cstring_via != 0 && arg2_cstring ~ "abc*")`},
		`arg2 != "a"`:                        {"f0 != 97; +0(%si):u16", `(arg2_via != 0 && arg2 != "a")`},
		`retries == 1 || req.path ~ "*.css"`: {"", `(retries == 1 || (req_path_via != 0 && req_path_via_2 != 0 && req_path ~ "*.css"))`},
		"retries < 0x100000000":              {"", ""},
		"retries > req.id && retries != 7":   {"f0 != 7; %si:s32", ""},
	} {
		c := mustCompile(t, Args, w, Request{Filter: filter})
		var got [2]string
		if c.Kernel != nil {
			got[0] = c.Kernel.Expr
			for _, f := range c.Kernel.Fields {
				got[0] += fmt.Sprintf("; %s:%s", f.From, f.Type)
			}
		}
		if readable, err := c.ReadableFilter(); err == nil {
			got[1] = readable
		}
		if got != want {
			t.Errorf("--filter '%s' became %q, want %q", filter, got, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	arg := func(args ...string) Request { return Request{Args: args} }
	for _, c := range []struct {
		fixture *testkit.Fixture
		request Request
		syntax  bool
		want    string
	}{
		{server, arg("retires"), false, "did you mean retries?"},
		{server, arg("req->pth"), false, "did you mean path?"},
		{server, arg("retries.x"), false, "retries is int, which has no members"},
		{server, arg("%xmm0"), false, "no register %xmm0"},
		{server, Request{Filter: "req.method == PUST"}, false, "did you mean POST?"},
		{server, Request{Filter: `retries == "abc"`}, false, "cannot be compared with text"},
		{bare, arg("req"), false, "no debug information"},
		{split, arg("req"), false, "split DWARF"},
		{server, arg("arg0"), true, "numbered from 1"},
		{server, arg("arg1:strng"), true, "did you mean string"},
		{server, arg("arg1:bytes"), true, "needs a length"},
		{server, arg("req[retries]"), true, "constant index"},
		{server, arg(""), true, "expected a name"},
		{server, arg("a=arg1", "a=arg2"), true, "two values are called a"},
		{server, arg("ret"), true, "--return"},
		{server, Request{Filter: "retries = 1"}, true, "compare with =="},
		{server, Request{Filter: `req.path == "a`}, true, `expected "`},
		{server, Request{Filter: "ret < 0 || retries > 1"}, true, "only by &&"},
		{server, Request{StringSize: 1 << 20}, true, "--string-size"},
	} {
		_, err := Args(entryOf(t, c.fixture.Path(t), "handle"), c.request)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gave %v, want %q", c.request, err, c.want)
		}
		if got := errors.As(err, new(*SyntaxError)); got != c.syntax {
			t.Errorf("%+v: being a SyntaxError is %v, want %v", c.request, got, c.syntax)
		}
		if got := errors.As(err, new(*NameError)); got == c.syntax {
			t.Errorf("%+v: being a NameError is %v, want %v", c.request, got, !c.syntax)
		}
	}
}

func checkLimits(t testing.TB, c *Compiled) {
	t.Helper()
	blocks, size, text := 0, 0, 0
	for _, r := range c.Reads {
		if r.Kind == fetch.Buffer { // it takes no room in the event
			continue
		}
		size += max(r.Size, 8)
		text += len(" w99=:x64") + len(r.From.String())
		if r.Kind == fetch.Block {
			blocks++
		}
		if len(r.From.String()+":x64[64]") > 63 {
			t.Errorf("%+v is too long for the kernel", r)
		}
		if r.From.Base == "$comm" && r.Kind != fetch.String {
			t.Errorf("%+v reads $comm as other than a string", r)
		}
		if r.Size%8 != 0 {
			t.Errorf("%+v is not of whole words", r)
		}
		if r.Size > fetch.MaxBlock {
			t.Errorf("%+v is larger than a block", r)
		}
	}
	if len(c.Reads) > 100 {
		t.Errorf("%d reads are too many", len(c.Reads))
	}
	if blocks > 8 {
		t.Errorf("%d blocks are too many", blocks)
	}
	if size > 2048 {
		t.Errorf("%d bytes of data are too many", size)
	}
	if text > 3300 {
		t.Errorf("%d bytes of text are too many", text)
	}
}

func TestALargeValueCostsTheOthersNothing(t *testing.T) {
	c := mustCompile(t, Args, entryOf(t, server.Path(t), "crowded"), Request{Auto: true})
	if last := innermost(&c.Values[1]); last.At.Size != DefaultStringSize+1 || c.Values[2].Kind != value.Int {
		t.Errorf("the later parameters became %+v and %+v", last, c.Values[2])
	}
	if len(c.Notes) != 1 || !strings.Contains(c.Notes[0].Message, "marked as left out") {
		t.Errorf("notes: %q", c.Notes)
	}
}

func TestEveryPrototypeCompiles(t *testing.T) {
	path, err := elfsym.Find("libc")
	if err != nil {
		t.Skip(err)
	}
	w, count := entryOf(t, path, "getenv"), 0
	w.Debug = nil
	for line := range strings.Lines(libcPrototypes) {
		if line[0] == '#' {
			continue
		}
		words := strings.Fields(line)
		if err := (Request{Ret: words[1], Args: words[2:]}).Check(); err != nil {
			t.Fatal(err)
		}
		for w.Name = range strings.SplitSeq(words[0], ",") {
			count++
			if found, _ := w.File.Lookup(w.Name); len(found) == 0 {
				t.Errorf("libc has no %s", w.Name)
			}
			args, results := mustCompile(t, Args, w, Request{Auto: true}), mustCompile(t, Results, w, Request{Results: true})
			if len(args.Values) != len(words)-2 || len(args.Unreadable()) > 0 || (len(results.Values) == 0) != (words[1] == "void") {
				t.Errorf("%s has arguments %s and result %s", w.Name, spelled(args), spelled(results))
			}
		}
	}
	if count < 100 {
		t.Errorf("only %d prototypes", count)
	}
}

func FuzzRequest(f *testing.F) {
	w := entryOf(f, server.Path(f), "handle")
	f.Add("n=req->hdr[2].len:x8", "bytes[4]", `(req.id & 3) == 1 && !(req.path ~ "a*" || *arg1:f64 > 1.5e-3)`)
	f.Add("+8(@0x10):string[2]", "s32", `len(arg1:str) > 1 && $comm != 'x' && ret`)
	f.Fuzz(func(t *testing.T, arg, ret, filter string) {
		for _, compile := range []func(Where, Request) (*Compiled, error){Args, Results} {
			r := Request{Args: []string{arg}, Ret: ret, Filter: filter, Auto: true}
			if _, err := compile(w, r); err == nil {
				mustCompile(t, compile, w, r).Readable()
			}
		}
	})
}
