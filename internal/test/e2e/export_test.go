package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/export"
	"github.com/uprobe/uprobe/internal/source/recording"
	"github.com/uprobe/uprobe/internal/test/modeltest"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func fileWith(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	if err := os.WriteFile(path, content, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantPrivate(t *testing.T, path string) {
	t.Helper()
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("want %s with mode 0600: %v, %v", path, info, err)
	}
}

func wantAlone(t *testing.T, path, content string) {
	t.Helper()
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 || contentOf(t, path) != content {
		t.Errorf("want %s unchanged and alone, and the folder has %v", path, entries)
	}
}

// exported returns an export as text, through its real reader if it is binary.
func exported(t *testing.T, format export.Format, path string) string {
	t.Helper()
	switch format {
	case export.Pprof:
		return testkit.Run(t, exec.Command(testkit.NeedTool(t, "go"), "tool", "pprof", "-raw", path)).OK(t).Stdout
	case export.TraceDat:
		return testkit.Run(t, exec.Command(testkit.NeedTool(t, "trace-cmd"), "report", "-i", path)).OK(t).Stdout
	default:
		return contentOf(t, path)
	}
}

// recordCalls writes a recording of n records. If varied, each enters a call from a new caller, in a new thread that then dies.
func recordCalls(w io.Writer, n int, varied bool) error {
	buffered := bufio.NewWriter(w)
	writer, err := pipeline.New(modeltest.Pairs("f"), everyAddress{}, recording.NewWriter(buffered, recording.Options{}), 0)
	var record model.Record
	long := strings.Repeat("x", 200)
	for i := 0; i < n && err == nil; i++ {
		p := modeltest.Fetched{Time: uint64(1000 * i), Tid: 100, Probe: i % 2, N: int64(i)}
		if varied {
			p.Tid, p.Probe, p.Caller, p.S = 100+i, 0, uint64(4096+16*i), long
		}
		p.Fill(&record)
		err = writer.Record(&record)
	}
	if err != nil {
		return err
	}
	return errors.Join(writer.Close(model.End{}), buffered.Flush())
}

type everyAddress struct{ modeltest.NoNames }

func (everyAddress) Symbol(_ int, _, address uint64) string { return fmt.Sprintf("caller_%x", address) }

func recordedCalls(t *testing.T, n int) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := recordCalls(&file, n, false); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestExportSavedText(t *testing.T) {
	saved, err := filepath.Glob("../../source/savedtext/testdata/*.txt")
	if err != nil || len(saved) == 0 {
		t.Fatal("no saved text", err)
	}
	out := filepath.Join(t.TempDir(), "out")
	for _, path := range saved {
		for _, format := range export.Formats {
			testkit.Uprobe(t, "report", path, "--format", string(format), "-o", out).OK(t)
			wantText(t, exported(t, format, out), "handle")
			wantPrivate(t, out)
		}
	}
	wantText(t, reportOn(t, savedTrace(t), "--format", "folded").OK(t).Stdout, "handle;fib;fib ")
}

func TestExportCarriesDamage(t *testing.T) {
	whole := recordedCalls(t, 2000)
	flipped := bytes.Clone(whole)
	flipped[len(whole)-1000]++
	out := filepath.Join(t.TempDir(), "out")
	for _, format := range export.Formats {
		for status, c := range []struct{ path, says string }{{fileWith(t, whole[:len(whole)-1000]), "truncated"}, {fileWith(t, flipped), "corrupt"}} {
			wantFailure(t, testkit.Uprobe(t, "report", c.path, "--format", string(format), "-o", out), status, c.says)
			if format != export.Folded {
				wantText(t, exported(t, format, out), "the recording is "+c.says)
			}
		}
	}
}

func TestFailedExportLeavesTheOldFile(t *testing.T) {
	input, out := fileWith(t, recordedCalls(t, 2000)), fileWith(t, []byte("old"))
	for _, format := range export.Formats {
		got := shell(t, `ulimit -f 0; exec "$UPROBE" report "$1" --format "$2" -o "$3"`, input, string(format), out)
		wantFailure(t, got, 1, "file too large")
		wantAlone(t, out, "old")
	}
	wantFailure(t, testkit.Uprobe(t, "report", fileWith(t, []byte("prose\n")), "--format", "csv", "-o", out), 1)
	wantAlone(t, out, "old")
	wantFailure(t, testkit.Uprobe(t, "report", input, "--format", "csv", "-o", out+"/x"), 1, "cannot write "+out+"/x: not a directory")
	wantFailure(t, testkit.Uprobe(t, "report", input, "--format", "csv", "-o", "/dev/full"), 1, "no space left")
}

func TestExportSparesItsInput(t *testing.T) {
	content := savedTrace(t)
	input := fileWith(t, content)
	for _, script := range []string{
		`"$UPROBE" report "$1" --format csv -o "$1"`,
		`ln -s "$1" "$2/soft"; "$UPROBE" report "$1" --format csv -o "$2/soft"`,
		`"$UPROBE" report - --format csv -o "$1" <"$1"`,
		`"$UPROBE" report "$1" --format csv >>"$1"`,
	} {
		wantFailure(t, shell(t, script, input, t.TempDir()), 2, "being read")
		wantAlone(t, input, string(content))
	}
}

func TestExportWritesThroughALink(t *testing.T) {
	target, link := fileWith(t, nil), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(target, link); err != nil {
		t.Fatal(err)
	}
	testkit.Uprobe(t, "report", fileWith(t, savedTrace(t)), "--format", "folded", "-o", link).OK(t)
	wantText(t, contentOf(t, target), "handle;fib ")
}

func TestExportRefusesWhatItWouldIgnore(t *testing.T) {
	input := fileWith(t, savedTrace(t))
	for _, flags := range [][]string{{"svg"}, {""}, {"csv", "--json"}, {"csv", "--view", "count"}, {"html", "--depth", "1"}} {
		wantFailure(t, testkit.Uprobe(t, append([]string{"report", input, "--format"}, flags...)...), 2, "format")
	}
	wantFailure(t, testkit.Uprobe(t, "report", input, "--format", "folded", "--stack"), 1, "no stacks")
}

func TestBinaryExportsRefuseATerminal(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		testkit.Skip(t, err.Error())
	}
	defer terminal.Close()
	for _, flags := range [][]string{{"pprof"}, {"tracedat", "-o", "-"}, {"pprof", "-o", "/dev/ptmx"}} {
		cmd := exec.Command(testkit.Binary(t), append([]string{"report", fileWith(t, savedTrace(t)), "--format"}, flags...)...)
		cmd.Stdout = terminal
		wantFailure(t, testkit.Run(t, cmd), 2, "binary format")
	}
}

func TestLiveExportsOfARealRun(t *testing.T) {
	testkit.OnKernels(t, "nobtf")
	testkit.NeedTracing(t)
	program, saved := callsProgram.Copy(t), filepath.Join(t.TempDir(), "run")
	testkit.Uprobe(t, "record", program, "outer", "inner", "--return", "--stack", "--arg", "n=arg1:s64", "-o", saved, "--", program, "nest").OK(t)
	report := func(format string) string { return testkit.Uprobe(t, "report", saved, "--format", format).OK(t).Stdout }
	wantText(t, report("folded"), "main;outer ", "main;outer;inner ")
	wantText(t, report("csv"), `"inner <- outer`, ",20000\n")
	wantText(t, report("chrome"), `"name":"inner"`, `"n":20000`)
}
