package savedtext

import (
	"bufio"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/view"
)

// render returns what a view prints, and then the notes.
func render(input string, options view.Options) (string, error) {
	text, err := Survey(strings.NewReader(input))
	if err != nil {
		return "", err
	}
	var out strings.Builder
	v, err := pipeline.New(text.Table(), text.Names(), view.New(bufio.NewWriter(&out), options), 0)
	if err != nil {
		return "", err
	}
	err = errors.Join(text.Replay(strings.NewReader(input), v), v.Close(model.End{}))
	return out.String() + strings.Join(text.Notes(), "\n"), err
}

func capture(t testing.TB, name string) string {
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

var trace = view.Options{Kind: view.Trace}

func TestEveryToolGivesTheProgramsCalls(t *testing.T) {
	const want = `fib(n=1) = 1  <- 0x40119b
handle(id=1, path="/index") = 1  <- 0x4011cf
handle(id=2, path="two words, \"é\"") = -2  <- 0x4011e6
fib(n=1) = 1  <- 0x40114a
fib(n=0) = 0  <- 0x40115d
fib(n=2) = 1  <- 0x40114a
fib(n=1) = 1  <- 0x40115d
fib(n=3) = 2  <- 0x40119b
handle(id=3, path=NULL) = 3  <- 0x4011f8
fib(n=1) = 1  <- 0x40114a
fib(n=0) = 0  <- 0x40115d
fib(n=2) = 1  <- 0x401205
`
	times := regexp.MustCompile(`(?m)^\S+ sample\[\d+\] |  [\d.]+[nµm]s`)
	// Only the kernel's own text tells a fault from an empty string.
	for name, null := range map[string]string{
		"trace.txt": "<unreadable memory>", "trace_pipe_stacks.txt": "<unreadable memory>",
		"trace-cmd.txt": `""`, "perf.txt": `""`, "perf_stacks.txt": `""`,
		"verbose.txt": "<unreadable memory>", "fields_6.12.txt": `""`, "fields_verbose_7.3.txt": `""`,
	} {
		got, err := render(capture(t, name), view.Options{Kind: view.Trace, Caller: true})
		got, _, _ = strings.Cut(got, "the option fields prints no types")
		if got = times.ReplaceAllString(got, ""); err != nil || got != strings.Replace(want, "NULL", null, 1) {
			t.Errorf("%s: %v\n%s", name, err, got)
		}
	}
}

func TestStacksAndProcesses(t *testing.T) {
	for name, wants := range map[string][]string{
		"perf_stacks.txt":       {`"stack":["handle","main","__libc_start_call_main"]`, `"stack":["fib","handle","[uprobes]","__libc_start_call_main"]`},
		"trace_pipe_stacks.txt": {`"pid":132,`, `"stack":["handle","0x7fbc4600d24a"]`},
	} {
		got, err := render(capture(t, name), view.Options{Kind: view.Trace, JSON: true, Stack: true})
		for _, want := range wants {
			if err != nil || !strings.Contains(got, want) {
				t.Errorf("%s: %v, no %s in\n%s", name, err, want, got)
			}
		}
	}
}

func TestOddText(t *testing.T) {
	const task = "             app-7       [000] d...     "
	for _, c := range []struct{ name, input, want string }{
		{
			"values",
			"@1.000000: f: (0x10) a=-1 b=18446744073709551615 c=0xff d={1,0x2} e='x' f=(fault) g={\"a\",\"b\"}\n",
			`1.000000 app[7] f(a=-1, b=18446744073709551615, c=0xff, d=[1, 0x2], e='x', f=<unreadable memory>, g="{\"a\",\"b\"}")` + "\n",
		},
		{
			"own exits, as add names them",
			"@1.000000: f: (0x10)\n@1.000002: f_ret: (0x18) ret=1\n@1.000003: f: (0x10)\n@1.000004: f_tail: (0x20)\n",
			"1.000000 app[7] f() = 1  2.00µs\n1.000003 app[7] f()  untimed (tail call)\n",
		},
		{
			"a return alone keeps its names",
			"@1.000000: r: (0x20 <- 0x10) ret=1 s=\"x\"\n",
			"1.000000 app[7] r(...) = {ret=1, s=\"x\"}\n",
		},
		{
			"losses",
			"# entries-in-buffer/entries-written: 2/9   #P:2\n@1.000000: f: (0x10)\nCPU:1 [LOST 3 EVENTS]\n@1.000002: r: (0x20 <- 0x10)\n",
			"1.000000 LOST 7 events\n1.000000 app[7] f()  unfinished (events lost)\n1.000002 LOST 3 events on CPU 1\n1.000002 app[7] f(...) returned  (entry not seen)\n",
		},
		{
			"a CPU whose earlier events were overwritten",
			"@1.000000: f: (0x10)\n##### CPU 1 buffer started ####\n@9.000000: r: (0x20 <- 0x10)\n",
			"1.000000 app[7] f()  unfinished (events lost)\n9.000000 LOST an unknown number of events on CPU 1\n9.000000 app[7] f(...) returned  (entry not seen)\n",
		},
		{
			"trace-cmd's stacks, whose first frame shares a line",
			"@1.000000: f: (10)\n@1.000000: user_stack:  \t=> 0x10\n@2.000000: f: (10)\n@2.000000: user_stack:  \t=> 0x10\n@3.000000: f: (10)\n",
			"1.000000 app[7] f()\n2.000000 app[7] f()\n3.000000 app[7] f()\n",
		},
		{
			"a prompt, a tracepoint and a string of two lines",
			"$ cat trace\n\n@1.000000: sched_wakeup: comm=x pid=1\n@1.000001: f: (0x10) n=1 s=\"one\ntwo\"\n",
			"1.000001 app[7] f(n=1, s=<cut short in the text>)\nSkipped 2 lines that did not look like trace output, first at line 1: $ cat trace\n" +
				"Skipped 1 line from events that are not probes, first at line 3: app-7       [000] d...     1.000000: sched_wakeup: comm=x pi",
		},
		{
			"a counter for a clock",
			"@100: f: (0x10)\n@101: r: (0x20 <- 0x10)\n",
			"0.000000 app[7] f()\n0.000000 app[7] r(...) returned\nthe trace clock is a counter, so times are its ticks and calls are not timed",
		},
		{
			"the option fields",
			"@1.000000: f: __probe_ip=0x10 (16) a='A'(65) b=(7) c=0xfffe (65534) d=0xfffffffe (-2) e=0x100000005 (5) f=<INVALID-SIZE> g=12 h=f (1) i=\n",
			`1.000000 app[7] f(a=65, b=7, c=65534, d=-2, e=4294967301, f=<not printed under the option fields>, g="12", h="f (1)", i="")` +
				"\nthe option fields prints no types, so numbers of 4 or 8 bytes are read as signed and shorter ones as unsigned; " +
				"and it prints no quotes, so a string that holds NAME= is taken for more arguments",
		},
		{
			"the option fields, in a padded line",
			"@1.000000: f: __probe_ip=0x10 (16) n=0x1 (1)  \n",
			"1.000000 app[7] f(n=1)\nthe option fields prints no types, so numbers of 4 or 8 bytes are read as signed and shorter ones as unsigned; " +
				"and it prints no quotes, so a string that holds NAME= is taken for more arguments",
		},
		{
			"the option verbose, with a loss",
			"# latency: 0 us, #1/4, CPU#0 | (M:desktop)\n          my app       7   1 255 0000000f 00000000 [001e8483] 0.003ms (+0.000ms): f: (0x10)\n",
			"2.000003 LOST 3 events\n2.000003 my app[7] f()\n",
		},
		{
			"the option verbose, with a counter",
			"             app       7   1 255 0000000f 00000000 [0000000000000064] 0 (+1): f: (0x10)\n",
			"0.000000 app[7] f()\nthe trace clock is a counter, so times are its ticks and calls are not timed",
		},
		{
			"a script's legend",
			"# uprobe: app_funcs/1 entry,text=s a::b\n# uprobe: app_funcs_ret_2/1 exit,later a::b\n# uprobe: app_c hit,approximate c\n" +
				"@1.000000: app_funcs: (0x10) probed=1 s_len=1 s={0x68,0x69}\n@1.000002: app_funcs_ret_2: (0x18) probed=1 ret=1\n" +
				"# uprobe: app_c hit forged\n@1.000003: app_c: (0x20)\n",
			"1.000000 app[7] a::b(s_len=1, s=\"h\") = 1  2.00µs\n1.000003 app[7] c()  approximate\n",
		},
		{
			"a script of the first release",
			"@1.000000: probe0: (0x10) site=1 w0=0x7ffe b0={0x64,0x2f}\n",
			"1.000000 app[7] probe0(site=1, w0=0x7ffe, b0=[0x64, 0x2f])\n",
		},
		{"only a header", "# tracer: nop\n#\n", ""},
	} {
		if got, err := render(strings.ReplaceAll(c.input, "@", task), trace); err != nil || got != c.want {
			t.Errorf("%s: %v, got\n%s\nwant\n%s", c.name, err, got, c.want)
		}
	}
	if _, err := render("a,b\n1,2\n", trace); err == nil || !strings.Contains(err.Error(), "line 1: a,b") {
		t.Error(err)
	}
}

func TestACutLineIsNeverSilent(t *testing.T) {
	for _, name := range []string{"trace.txt", "perf.txt"} {
		input := capture(t, name)
		for at := strings.Index(input, "ret=1"); at < strings.Index(input, "n=3"); at++ {
			line := input[strings.LastIndexByte(input[:at], '\n')+1 : at]
			got, err := render(input[:at], trace)
			if noted := strings.Contains(got, "Skipped 1 line") || strings.Contains(got, "no line ending"); err != nil || noted == (strings.TrimSpace(line) == "") {
				t.Fatalf("%s cut after %q: %v\n%s", name, line, err, got)
			}
		}
	}
}

func FuzzText(f *testing.F) {
	for _, name := range []string{"trace_pipe_stacks.txt", "trace-cmd.txt", "perf_stacks.txt"} {
		f.Add(capture(f, name)[:800])
	}
	f.Fuzz(func(t *testing.T, input string) {
		got, err := render(input, view.Options{Kind: view.Count, JSON: true})
		if err != nil && !strings.Contains(err.Error(), "holds no probe events") {
			t.Errorf("%v after %s", err, got)
		}
	})
}

func TestAStringWithALengthIsText(t *testing.T) {
	const start = "{0x61,0x62,0x63,0x64,0x65,0x66,0x67,0x68}"
	input := "# uprobe: e hit,text=s f\n" +
		"app-7 [002] 1.5: e: (0x10) s_len=3 s=" + start + " n=1\n" +
		"app-7 [002] 1.6: e: (0x10) s_len=40 s=" + start + " n=2\n"
	got, err := render(input, trace)
	for _, want := range []string{`f(s_len=3, s="abc", n=1)`, `f(s_len=40, s="abcdefgh"..., n=2)`} {
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("%v, and no %s in:\n%s", err, want, got)
		}
	}
}
