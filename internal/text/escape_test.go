package text

import (
	"bytes"
	"testing"
)

func TestIsPlainSeesEveryByteAnywhere(t *testing.T) {
	for _, filler := range []string{" ", "~", "#", "]"} { // each borders on a byte that is not plain
		for length := 1; length <= 17; length++ {
			for i := range 256 * length {
				s := bytes.Repeat([]byte(filler), length)
				s[i/256] = byte(i)
				if got := IsPlain(s); got != isPlain[byte(i)] {
					t.Fatalf("%q: got %v", s, got)
				}
			}
		}
	}
}
