package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	updateTranscripts = flag.Bool("update", false, "rewrite the transcripts in testdata/transcripts")
	// The program is assembly at a fixed place, so that its offsets do not depend on the compiler.
	transcriptProgram = testkit.C("../../probe/place/testdata/roles.S", "-nostdlib", "-static", "-Wl,-e,main,-z,separate-code,-Ttext=0x401000").Only("amd64")
)

// A transcript is all that a dry run prints. It pins down every step of a run, its reason, its order and its undoing.
func TestDryRunTranscripts(t *testing.T) {
	program := transcriptProgram.Copy(t)
	for name, command := range map[string]string{
		"count":   "count APP framed plain -d 2s",
		"latency": "latency APP empty framed -d 2s",
		"trace":   "trace APP forwards plain --arg n=arg1:s64 --filter n>5 --ret s32 -- true",
		"returns": "trace APP empty%return empty",
		"add":     "add APP plain --arg n=arg1:s64 --return --instance mine",
	} {
		t.Run(name, func(t *testing.T) {
			verb, rest, _ := strings.Cut(strings.Replace(command, "APP", program, 1), " ")
			script := testkit.Uprobe(t, append([]string{verb, "--dry-run"}, strings.Fields(rest)...)...).OK(t).Stdout
			got := "$ uprobe " + command + "\n" + withoutWhatVaries(script, program)
			path := filepath.Join("testdata/transcripts", name+".txt")
			if *updateTranscripts {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if got != string(want) {
				t.Errorf("the script differs from %s; if it should, pass -update and review the change:\n%s", path, got)
			}
		})
	}
}

func withoutWhatVaries(script, program string) string {
	script = strings.ReplaceAll(script, program, "APP")
	script = regexp.MustCompile(`uprobe_script_[0-9a-f]{12}`).ReplaceAllString(script, "RUN")
	script = regexp.MustCompile(`\b[0-9a-f]{64}\b`).ReplaceAllString(script, "SHA256")
	script = regexp.MustCompile(`(?s)program='.*?\n'`).ReplaceAllString(script, "program=AWK")
	// A companion event holds the file's path and checksum, in as many pieces as they need.
	script = regexp.MustCompile(`( m\d+=\\+"[\w-]*\\*")+`).ReplaceAllString(script, " LABEL")
	return regexp.MustCompile(`about_[0-9a-f]+`).ReplaceAllString(script, "about_HASH")
}
