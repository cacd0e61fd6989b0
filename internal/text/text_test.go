package text

import (
	"encoding/json"
	"os/exec"
	"testing"
	"time"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ in, escaped, quoted, decodedJSON string }{
		{"plain é 世", "plain é 世", `"plain é 世"`, "plain é 世"},
		{"a\x1b[2J\n", `a\x1b[2J\n`, `"a\x1b[2J\n"`, "a\x1b[2J\n"},
		{`q"\`, `q"\`, `"q\"\\"`, `q"\`},
		{"\xff\xc3", `\xff\xc3`, `"\xff\xc3"`, `\xff\xc3`},
		{"\u009b\u202e\x7f", `\xc2\x9b\xe2\x80\xae\x7f`, `"\xc2\x9b\xe2\x80\xae\x7f"`, "\u009b\u202e\x7f"},
	} {
		if got := Escape(c.in); got != c.escaped {
			t.Errorf("Escape(%q) = %s, want %s", c.in, got, c.escaped)
		}
		if got := string(AppendQuoted(nil, []byte(c.in))); got != c.quoted {
			t.Errorf("AppendQuoted(%q) = %s, want %s", c.in, got, c.quoted)
		}
		encoded := AppendJSON(nil, c.in)
		var decoded string
		if err := json.Unmarshal(encoded, &decoded); err != nil || decoded != c.decodedJSON {
			t.Errorf("AppendJSON(%q) = %s, which decodes to %q, %v", c.in, encoded, decoded, err)
		}
		if Escape(string(encoded)) != string(encoded) {
			t.Errorf("AppendJSON(%q) = %q is not safe for a terminal", c.in, encoded)
		}
	}
}

func TestShellQuoteSurvivesAShell(t *testing.T) {
	for _, word := range []string{"", "a b", "it's", "$(id) `id` \\ \n*", "a=b", "~", "/plain/path"} {
		out, err := exec.Command("sh", "-c", "printf %s "+ShellQuote(word)).Output()
		if err != nil || string(out) != word {
			t.Errorf("%q came back as %q, %v", word, out, err)
		}
	}
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0ns", 999: "999ns", 1000: "1.00µs", 18_240: "18.2µs", 999_499: "999µs",
		999_500: "1.00ms", 1_420_000: "1.42ms", 99_960_000: "100ms", 2 * time.Hour: "7200s",
	} {
		if got := Duration(d); got != want {
			t.Errorf("Duration(%d) = %s, want %s", d, got, want)
		}
	}
}

func TestWrap(t *testing.T) {
	if got := Wrap("ab cd\ne  overlong f", 5); got != "ab cd\ne\noverlong\nf" {
		t.Errorf("got %q", got)
	}
}
