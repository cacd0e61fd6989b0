package e2e

import (
	"bytes"
	"compress/gzip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/source/recording"
	"github.com/uprobe/uprobe/internal/test/modeltest"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

const savedTraceCounts = "COUNT  FUNCTION\n    9  fib\n    3  handle\n"

func savedTrace(t *testing.T) []byte {
	content, err := os.ReadFile("../../source/savedtext/testdata/trace.txt")
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func gzipped(t *testing.T, content []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write(content); err != nil || w.Close() != nil {
		t.Fatal("cannot compress")
	}
	return packed.Bytes()
}

// reportOn runs report without root on a file and on a pipe, which must agree.
func reportOn(t *testing.T, content []byte, flags ...string) testkit.Result {
	t.Helper()
	path := filepath.Join(testkit.TempDir(t), "saved")
	if err := os.WriteFile(path, content, 0o644); err != nil {
		t.Fatal(err)
	}
	got := testkit.UprobeAsUser(t, append([]string{"report", path}, flags...)...)
	cmd := exec.Command(testkit.Binary(t), append([]string{"report", "-"}, flags...)...)
	cmd.Stdin = bytes.NewReader(content)
	if piped := testkit.StartCommand(t, cmd).Wait(); piped.Stdout != got.Stdout || piped.Status != got.Status {
		t.Errorf("a file gave %v\nbut a pipe %v", got, piped)
	}
	return got
}

func TestReportReadsTextAsPeopleSaveIt(t *testing.T) {
	clean := savedTrace(t)
	want := reportOn(t, clean, "--json").OK(t).Stdout
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(clean)
	if err != nil || strings.Count(want, `"type":"call"`) != 12 {
		t.Fatal(err, want)
	}
	for name, content := range map[string][]byte{
		"CRLF":             bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n")),
		"BOM":              append([]byte("\ufeff"), clean...),
		"UTF-16":           wide,
		"gzip":             gzipped(t, clean),
		"no header":        clean[bytes.Index(clean, []byte("sample-")):],
		"blank lines":      bytes.ReplaceAll(clean, []byte("\n"), []byte("\n\n")),
		"prompt":           append([]byte("root@host:~# cat trace\n"), clean...),
		"no final newline": bytes.TrimSpace(clean),
		"cut gzip":         gzipped(t, clean)[:len(gzipped(t, clean))-4],
		"beyond memory":    append(bytes.Repeat([]byte("#"+strings.Repeat(" ", 1000)+"\n"), 9000), clean...),
	} {
		if got := reportOn(t, content, "--json"); got.Status != 0 || got.Stdout != want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestReportOnADamagedRecording(t *testing.T) {
	var file bytes.Buffer
	w, err := pipeline.New(modeltest.Points("f"), modeltest.NoNames{}, recording.NewWriter(&file, recording.Options{}), 0)
	if err != nil {
		t.Fatal(err)
	}
	var afterTwo int
	for i := range uint64(3) {
		afterTwo = file.Len()
		if w.Record(modeltest.Fetched{Time: i}.Record()) != nil || w.Idle(i) != nil {
			t.Fatal("cannot record")
		}
	}
	if err := w.Close(model.End{}); err != nil {
		t.Fatal(err)
	}
	whole, flipped := file.Bytes(), bytes.Clone(file.Bytes())
	flipped[afterTwo+20]++
	for _, c := range []struct {
		content       []byte
		lines, status int
		says          string
	}{
		{whole, 3, 0, "3 events"},
		{gzipped(t, whole), 3, 0, "3 events"},
		{whole[:afterTwo+20], 2, 0, "truncated"},
		{flipped, 2, 1, "checksum"},
		{whole[:100], 0, 1, "without its header"},
		{whole[:2], 0, 1, "truncated"},
		{nil, 0, 1, "empty"},
		{gzipped(t, savedTrace(t))[:30], 0, 1, "gzip data is cut short"},
		{[]byte("PERFILE2\x68\x00"), 0, 1, "perf script"},
	} {
		got := reportOn(t, c.content)
		if strings.Count(got.Stdout, "\n") != c.lines || got.Status != c.status || !strings.Contains(got.Stderr, c.says) {
			t.Errorf("want %d lines, status %d and %q: %v", c.lines, c.status, c.says, got)
		}
	}
}

func TestReportRefusesWhatItWouldIgnoreOrDestroy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "saved")
	if err := os.WriteFile(path, savedTrace(t), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, flags := range [][]string{{"--view", "flame"}, {"--by", "tid"}, {"--view", "count", "-i", "0"}, {"-o", path}} {
		if got := testkit.Uprobe(t, append([]string{"report", path}, flags...)...); got.Status != 2 {
			t.Errorf("%v: %v", flags, got)
		}
	}
	for _, flags := range []string{"", "--format csv"} {
		if got := testkit.Run(t, exec.Command("sh", "-c", `"$0" report "$1" `+flags+` >> "$1"`, testkit.Binary(t), path)); got.Status != 2 {
			t.Errorf("%q onto its own input: %v", flags, got)
		}
	}
	if got := testkit.Uprobe(t, "report", path, "--view", "count"); got.Stdout != savedTraceCounts {
		t.Error(got)
	}
}

func TestReportShowsAnOpenPipeWhenInterrupted(t *testing.T) {
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	defer write.Close()
	cmd := exec.Command(testkit.Binary(t), "report", "-", "--view", "count")
	cmd.Stdin = read
	report := testkit.StartCommand(t, cmd)
	// This is more than a pipe holds, so the report is reading by the time it is written.
	if _, err := write.Write(append(savedTrace(t), bytes.Repeat([]byte("#\n"), 1<<20)...)); err != nil {
		t.Fatal(err)
	}
	report.Signal(syscall.SIGINT)
	if got := report.Wait(); got.Status != 0 || got.Stdout != savedTraceCounts {
		t.Error(got)
	}
}

func TestReportReplacesAnOldOutputOnlyWithANewOne(t *testing.T) {
	path, old := filepath.Join(t.TempDir(), "report"), strings.Repeat("an earlier report\n", 100)
	for _, c := range []struct {
		input string
		flags []string
		want  string
	}{
		{string(savedTrace(t)), []string{"--stack"}, old},
		{string(savedTrace(t)), []string{"--view", "count", "--by", "nothing"}, old},
		{string(savedTrace(t)), []string{"--view", "count"}, savedTraceCounts},
		{"# tracer: nop\n", nil, ""},
	} {
		if err := os.WriteFile(path, []byte(old), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command(testkit.Binary(t), append([]string{"report", "-", "-o", path}, c.flags...)...)
		cmd.Stdin = strings.NewReader(c.input)
		result := testkit.Run(t, cmd)
		if got, err := os.ReadFile(path); err != nil || string(got) != c.want || (result.Status != 0) != (c.want == old) {
			t.Errorf("%v left %q, %v: %v", c.flags, got, err, result)
		}
	}
}

func TestReportStuckOnItsOutputCanBeStopped(t *testing.T) {
	read, write, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer read.Close()
	defer write.Close()
	cmd := exec.Command(testkit.Binary(t), "report", "-", "--json")
	cmd.Stdin, cmd.Stdout = bytes.NewReader(bytes.Repeat(savedTrace(t), 1000)), write
	report := testkit.StartCommand(t, cmd)
	if _, err := read.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); !report.Exited(); time.Sleep(100 * time.Millisecond) {
		if _ = cmd.Process.Signal(syscall.SIGTERM); time.Now().After(deadline) {
			t.Fatal("it ignores every signal")
		}
	}
}
