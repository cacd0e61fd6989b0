package table

import (
	"strings"
	"testing"
)

func TestWriteAlignsAndEscapes(t *testing.T) {
	var got strings.Builder
	err := Write(&got, []Column{Right("COUNT"), Left("FUNCTION"), Left("p50")},
		[][]string{{"7", "世界", "x"}, {"1234567", "a\nb", ""}})
	want := "  COUNT  FUNCTION  p50\n" +
		"      7  世界      x\n" +
		"1234567  a\\nb\n"
	if err != nil || got.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &got, want)
	}
}
