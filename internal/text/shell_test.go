package text

import (
	"os/exec"
	"testing"
)

func TestShellQuoteShowsNoControlCharacters(t *testing.T) {
	var everyByte []byte
	for c := 1; c <= 0xff; c++ {
		everyByte = append(everyByte, byte(c))
	}
	words := []string{"a\x1b[2J'b", "\n", "ends\n\n", "\ttab\r", "\u202ex\u009b", "\xff\xc3", "é世", string(everyByte)}
	for _, shell := range [][]string{{"sh"}, {"bash"}, {"busybox", "sh"}} {
		t.Run(shell[0], func(t *testing.T) {
			if _, err := exec.LookPath(shell[0]); err != nil {
				t.Skip("needs " + shell[0])
			}
			for _, word := range words {
				quoted := ShellQuote(word)
				if Escape(quoted) != quoted {
					t.Errorf("%q is quoted as %q, which is not safe to show", word, quoted)
				}
				out, err := exec.Command(shell[0], append(shell[1:], "-c", "printf '<%s>' "+quoted)...).Output()
				if err != nil {
					t.Fatal(err)
				}
				if string(out) != "<"+word+">" {
					t.Errorf("%q came back as %q", word, out)
				}
			}
		})
	}
}
