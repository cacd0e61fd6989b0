package target

import (
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var goPackages = testkit.Go("testdata/gopackages")

func TestGoNameMayLeaveOutItsImportPath(t *testing.T) {
	program := goPackages.Path(t)
	for typed, want := range map[string]string{
		"hex.Dump":               "encoding/hex.Dump",
		"hex.(*dumper).Write":    "encoding/hex.(*dumper).Write",
		"hex.(*dumper).Clos*":    "encoding/hex.(*dumper).Close",
		"scanner.(*Scanner).Pos": "text/scanner.(*Scanner).Pos",
	} {
		if got := resolve(t, Options{}, program, typed).Sites[0].Name; got != want {
			t.Errorf("%s is %s, want %s", typed, got, want)
		}
	}
	wantFailure(t, Options{}, "go/scanner.(*Scanner).Scan, text/scanner.(*Scanner).Scan", program, "scanner.(*Scanner).Scan")
	wantFailure(t, Options{}, "ex.Dump", program, "ex.Dump")
}
