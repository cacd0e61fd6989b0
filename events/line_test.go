package events

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

// bash is the task of most lines below; the rest of an event is filled in.
func bash(flags string, e Event) Event {
	e.Comm, e.TID, e.CPU, e.Flags = "bash", 281, 1, flags
	if e.Time == 0 {
		e.Time = 68_443_838_000
	}
	if e.Kind == Unparsed {
		e.Kind, e.Name = Hit, "ev"
	}
	return e
}

const context = "            bash-281     [001] DNZff    68.443838: "

var lineShapes = map[string]Event{
	"            bash-30678 [000] d... 2233525.915372: uprobe_main: (0x41eed0)": {
		Kind: Hit, Comm: "bash", TID: 30678, Flags: "d...", Time: 2233525_915372000, Name: "uprobe_main", Address: 0x41eed0,
	},
	context + `ev: (0x559ba3981980) s="t" n=-5 ar={0x68,0x69}`: bash("DNZff", Event{
		Address: 0x559ba3981980, Args: []Arg{{"s", "t", true}, {"n", "-5", false}, {"ar", "{0x68,0x69}", false}},
	}),
	"            bash-281     (    280) [001] d...    68.443838: ev: (0x20 <- 0x10) s=(fault)": bash("d...", Event{
		PID: 280, Return: true, ReturnSite: 0x20, Address: 0x10, Args: []Arg{{"s", "(fault)", false}},
	}),
	"            bash-281     (-------) [001]     68.443838: ev: (0x10)": bash("", Event{Address: 0x10}),
	"            bash-281     [001] d...           17: ev: (0x10)":       bash("d...", Event{Time: 17, Ticks: true, Address: 0x10}),
	"            bash-281     [001]            17: ev: (0x10)":           bash("", Event{Time: 17, Ticks: true, Address: 0x10}),
	"    bash-281       1DNZff 1234us+: ev: (0x10)":                      bash("DNZff", Event{Time: 1234000, Address: 0x10}),
	"row 563 of s" + context + "ev: (0x10)":                              bash("DNZff", Event{Address: 0x10}),
	strings.Repeat(".", 300) + context + "ev: (0x10)":                    bash("DNZff", Event{Address: 0x10}),
	"bash-281 [001] d... 68.443838: ev: (0x10)\r":                        bash("d...", Event{Address: 0x10}),
	" a-1 [0] 1.0: e:-281     [001] d...    68.443838: ev: (0x10)": {
		Kind: Hit, Comm: "a-1 [0] 1.0: e:", TID: 281, CPU: 1, Flags: "d...", Time: 68_443_838_000, Name: "ev", Address: 0x10,
	},
	context + `ev: (0x10) a="x n=1" b="" c="say "hi"" d={"p q=1","r"} e=' ' f="z "`: bash("DNZff", Event{Address: 0x10, Args: []Arg{
		{"a", "x n=1", true}, {"b", "", true}, {"c", `say "hi"`, true}, {"d", `{"p q=1","r"}`, false}, {"e", "' '", false}, {"f", "z ", true},
	}}),
	context + `ev: (0x10) s="first half`:      bash("DNZff", Event{Address: 0x10, Truncated: true, Args: []Arg{{"s", "first half", true}}}),
	context + `ev: (0x10) n=1[LINE TOO BIG]`:  bash("DNZff", Event{Address: 0x10, Truncated: true, Args: []Arg{{"n", "1", false}}}),
	context + `ev: (do_exit+0x0/0x20) code=1`: bash("DNZff", Event{Args: []Arg{{"code", "1", false}}}),
	context + "<user stack trace>":            bash("DNZff", Event{Kind: UserStack}),
	context + "<stack trace>":                 bash("DNZff", Event{Kind: KernelStack}),

	" =>  <0000559ba3981980>":          {Kind: Frame, CPU: -1, Address: 0x559ba3981980},
	" => /bin/app[+0x1126] <00401126>": {Kind: Frame, CPU: -1, Address: 0x401126, Symbol: "/bin/app[+0x1126]"},
	"\t=> 0x7f0f52f1324a":              {Kind: Frame, CPU: -1, Address: 0x7f0f52f1324a},
	"\t=> 0x0":                         {Kind: Comment, CPU: -1},
	"private:     bash-281     1dNHff    68.443838: user_stack:           \t=> 0x401176": bash("dNHff", Event{Kind: UserStack, Name: "user_stack"}),
	" => asm_exc_int3":                   {Kind: Frame, CPU: -1, Symbol: "asm_exc_int3"},
	"=> asm_exc_int3 (ffffffff81000b75)": {Kind: Frame, CPU: -1, Address: 0xffffffff81000b75, Symbol: "asm_exc_int3"},
	"\t            1126 main+0x0 (/a b)": {Kind: Frame, CPU: -1, Address: 0x1126, Symbol: "main+0x0 (/a b)"},

	"CPU:3 [LOST 1530 EVENTS]":        {Kind: Lost, CPU: 3, Lost: 1530},
	"CPU:0 [LOST EVENTS]":             {Kind: Lost, Lost: LostUnknown},
	"CPU:1 [12 EVENTS DROPPED]":       {Kind: Lost, CPU: 1, Lost: 12},
	"private: CPU:1 [EVENTS DROPPED]": {Kind: Lost, CPU: 1, Lost: LostUnknown},

	"# entries-in-buffer/entries-written: 5/105   #P:2": {Kind: Comment, CPU: -1, Lost: 100},
	"##### CPU 1 buffer started ####":                   {Kind: Comment, CPU: -1},
	"  ":                                                {Kind: Comment, CPU: -1},
	"cpus=2":                                            {Kind: Comment, CPU: -1},
	"CPU 1 is empty":                                    {Kind: Comment, CPU: -1},

	"            bash-281   [001]    68.443838: ev:                   (401126) n=5": bash("", Event{Address: 0x401126, Args: []Arg{{"n", "5", false}}}),
	"private:             bash-281   [001] d..1.    68.443838123: ev:   (10 <- 20)": bash("d..1.", Event{
		Time: 68_443_838_123, Return: true, ReturnSite: 0x20, Address: 0x10,
	}),
	`            bash   281 [001]    68.443838: probe_bash:ev: (401126) s="t" `: bash("", Event{
		Group: "probe_bash", Address: 0x401126, Args: []Arg{{"s", "t", true}},
	}),
	"Web Content 2   280/281    68.443838:          1 g:ev: (10)": {
		Kind: Hit, Comm: "Web Content 2", PID: 280, TID: 281, CPU: -1, Time: 68_443_838_000, Group: "g", Name: "ev", Address: 0x10,
	},
	"            bash   281 [001]    68.443838: PERF_RECORD_LOST lost 7": bash("", Event{Kind: Lost, Lost: 7}),

	"root@host:~# cat trace": {CPU: -1},
	`second half" n=1`:       {CPU: -1},
	context:                  {CPU: -1},
	"            bash-281     [001] d... 99999999999.000000: ev: (0x10)": {CPU: -1},
	"            bash-99999999999 [001] d... 1.000000: ev: (0x10)":       {CPU: -1},
}

func TestLineShapes(t *testing.T) {
	for line, want := range lineShapes {
		got := ParseLine(line)
		want.Line, want.Body = line, got.Body
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%q:\n got %+v\nwant %+v", line, got, want)
		}
	}
}

func TestScannerDoesNotWaitForTheNextLine(t *testing.T) {
	failure := errors.New("read too far")
	s := NewScanner(io.MultiReader(strings.NewReader(context+"ev: (0x10)\n"), iotest.ErrReader(failure)))
	if !s.Scan() {
		t.Fatalf("no line was read: %v", s.Err())
	}
	if s.Event().Kind != Hit {
		t.Errorf("the kind is %v, want %v", s.Event().Kind, Hit)
	}
	if s.Err() != nil {
		t.Errorf("it read past the line: %v", s.Err())
	}
	if s.Buffered() {
		t.Errorf("it claims to have another line")
	}
	if s.Scan() || !errors.Is(s.Err(), failure) {
		t.Errorf("got %v, want the reader's error", s.Err())
	}
}

func TestScannerMarksIncompleteLines(t *testing.T) {
	s := NewScanner(strings.NewReader(strings.Repeat("x", 3*MaxLineLength) + "\n" + context + "ev: (0x10) n=12"))
	if !s.Scan() {
		t.Fatalf("the long line was not read: %v", s.Err())
	}
	if s.Event().Kind != Unparsed {
		t.Errorf("the long line's kind is %v, want %v", s.Event().Kind, Unparsed)
	}
	if !s.Event().Truncated {
		t.Errorf("the long line is not marked as cut")
	}
	if len(s.Event().Line) != MaxLineLength {
		t.Errorf("its length is %v, want %v", len(s.Event().Line), MaxLineLength)
	}
	if !s.Scan() {
		t.Fatalf("the last line was not read: %v", s.Err())
	}
	if s.Event().Body != "(0x10) n=12" {
		t.Errorf("the last line's body is %q, want %q", s.Event().Body, "(0x10) n=12")
	}
	if !s.Event().Unterminated {
		t.Errorf("the last line is not marked as unterminated")
	}
	if s.Event().Number != 2 {
		t.Errorf("its number is %v, want %v", s.Event().Number, 2)
	}
	if s.Scan() || s.Err() != nil {
		t.Errorf("no clean end: %v", s.Err())
	}
}

func TestScannerSplitsWhatSharesALine(t *testing.T) {
	cut := context + `ev: (0x10) s="` + strings.Repeat("x", 4010) + `" pair={`
	s := NewScanner(strings.NewReader(cut + cut + context + "ev: (0x20)\n" + cut + "CPU:1 [LOST 2 EVENTS]\n" +
		"bash-281 [001] 1.000000: user_stack:    \t=> 0x30\n"))
	var got []string
	for s.Scan() {
		e := s.Event()
		got = append(got, fmt.Sprintf("%d %v %x %v", e.Number, e.Kind, e.Address, e.Truncated))
	}
	want := []string{"1 hit 10 true", "1 hit 10 true", "1 hit 20 false", "2 hit 10 true", "2 lost 0 false", "3 user stack 0 false", "3 frame 30 false"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzScanner(f *testing.F) {
	for line := range lineShapes {
		f.Add(line + "\n")
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) >= MaxLineLength {
			return
		}
		var lines strings.Builder
		for s := NewScanner(strings.NewReader(text)); s.Scan(); {
			lines.WriteString(s.Event().Line)
			if !s.Event().Unterminated && s.rest == "" {
				lines.WriteByte('\n')
			}
		}
		if lines.String() != text {
			t.Errorf("the lines add up to %q", lines.String())
		}
	})
}

func BenchmarkScanner(b *testing.B) {
	const lines = 10000
	text := strings.Repeat(context+`work: (0x559ba3981980) n=123456 s="hello"`+"\n", lines)
	for b.Loop() {
		for s := NewScanner(strings.NewReader(text)); s.Scan(); {
			if len(s.Event().Args) != 2 {
				b.Fatal(s.Event())
			}
		}
	}
	b.ReportMetric(float64(b.N)*lines/b.Elapsed().Seconds(), "lines/s")
}
