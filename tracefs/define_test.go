package tracefs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/tracefs"
)

func TestRemovingOneProbeUsesTheKernelsWidth(t *testing.T) {
	for wordSize, want := range map[int]string{4: "/bin/x:0x00001139'", 8: "/bin/x:0x0000000000001139'"} {
		dir := t.TempDir()
		header := fmt.Sprintf("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"+
			"\tfield: local_t commit;\toffset:8;\tsize:%d;\tsigned:1;\n"+
			"\tfield: char data;\toffset:%d;\tsize:%d;\tsigned:0;\n", wordSize, 8+wordSize, 4096-8-wordSize)
		if err := os.Mkdir(filepath.Join(dir, "events"), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, "events", "header_page"), []byte(header), 0o644); err != nil {
			t.Fatal(err)
		}
		probe := tracefs.Probe{Event: tracefs.Event{Group: "g", Name: "e"}, Path: "/bin/x", Offset: 0x1139}
		if got := tracefs.At(dir).RemoveProbes(probe).String(); !strings.Contains(got, want) {
			t.Errorf("with %d-byte pointers, the removal is %s", wordSize, got)
		}
	}
}
