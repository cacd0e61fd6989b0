package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/output/export"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

const reportLimitKB = 100 << 10

func largeRecording(t testing.TB, records int, varied bool) string {
	file, err := os.Create(filepath.Join(t.TempDir(), "large"))
	if err == nil {
		err = errors.Join(recordCalls(file, records, varied), file.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

// reportPeakKB fails unless the report says what is wanted, and stays within the limit.
func reportPeakKB(t testing.TB, path, flags, want string) (peak int) {
	t.Helper()
	// A child's peak counts the memory of whatever started it, so a small program does that.
	args := append([]string{"-f", "peak %M", testkit.Binary(t), "report", path, "-o", os.DevNull}, strings.Fields(flags)...)
	got := testkit.Run(t, exec.Command(testkit.NeedTool(t, "time"), args...)).OK(t)
	_, err := fmt.Sscanf(got.Stderr[strings.LastIndex(got.Stderr, "peak "):], "peak %d", &peak)
	if err != nil || peak > reportLimitKB || !strings.Contains(got.Stderr, want) {
		t.Errorf("%s: want %q within %d KB, got %v", flags, want, reportLimitKB, got)
	}
	return peak
}

// A new thread and caller for each call fills every table at once.
func TestReportsStayUnder100MB(t *testing.T) {
	const records = 200_000
	path, unfinished := largeRecording(t, records, true), fmt.Sprintf("%d unfinished", records)
	cases := map[string]string{
		"--view graph --caller": unfinished, "--view latency --by caller": unfinished, "--view count --by caller": fmt.Sprintf("%d events", records),
	}
	for _, format := range export.Formats {
		cases["--format "+string(format)] = unfinished
	}
	for flags, want := range cases {
		t.Logf("%s: %d KB", flags, reportPeakKB(t, path, flags, want))
	}
}

func BenchmarkReportOfTenMillionEvents(b *testing.B) {
	path := largeRecording(b, 10_000_000, false)
	for _, view := range []string{"trace", "count", "latency", "graph"} {
		b.Run(view, func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(reportPeakKB(b, path, "--view "+view, "5000000 ")), "peak-KB")
			}
		})
	}
}

func TestReportShowsProgressOnATerminal(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		testkit.Skip(t, err.Error())
	}
	defer terminal.Close()
	number, numberErr := unix.IoctlGetUint32(int(terminal.Fd()), unix.TIOCGPTN)
	unlockErr := unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCSPTLCK, 0)
	stderr, openErr := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	cmd := exec.Command(testkit.Binary(t), "report", "-", "--view", "count")
	input, err := cmd.StdinPipe()
	if err := errors.Join(numberErr, unlockErr, openErr, err); err != nil {
		t.Fatal(err)
	}
	cmd.Stderr, cmd.Env = stderr, append(os.Environ(), "TERM=xterm")
	report := testkit.StartCommand(t, cmd)
	stderr.Close()

	// The input drags on until the terminal has shown something.
	saved, shown := savedTrace(t), make(chan struct{})
	go func() {
		defer input.Close()
		for deadline := time.After(time.Minute); ; {
			select {
			case <-time.After(20 * time.Millisecond):
				fmt.Fprintln(input, "# more to come")
			case <-shown:
				fmt.Fprintf(input, "%s", saved)
				return
			case <-deadline:
				return
			}
		}
	}()
	screen := bufio.NewReader(terminal)
	first, _ := screen.ReadString('K')
	close(shown)
	rest, _ := screen.ReadString('\n')
	if got := report.Wait(); first != "\rreading: 0 MB\x1b[K" || !strings.Contains(rest, "\r\x1b[K12 events") || got.Stdout != savedTraceCounts {
		t.Errorf("the terminal got %q and then %q: %v", first, rest, got)
	}
}
