package view

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

func TestRedrawFitsTheTerminalAndEndsWithTheWholeRun(t *testing.T) {
	t.Setenv("TERM", "xterm")
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	if err := unix.IoctlSetWinsize(int(terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 7, Col: 30}); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	table := Points("a_function_with_a_long_name", "b", "c", "d")
	v, err := pipeline.New(table, names, New(bufio.NewWriter(&out), Options{Kind: Count, Interval: time.Second, Terminal: terminal}), 0)
	if err != nil {
		t.Fatal(err)
	}
	for site := range 4 {
		err = errors.Join(err, v.Record(at(0, 1, site, 0, 0)))
	}
	err = errors.Join(err, v.Idle(begin+second), v.Idle(begin+2*second), v.Record(at(2e6, 1, 3, 0, 0)), v.Close(model.End{}))
	if err != nil {
		t.Fatal(err)
	}
	up := func(lines int) string { return fmt.Sprintf("\r\x1b[%dA\x1b[K\x1b[B\x1b[J\x1b[A", lines) }
	same(t, strings.NewReplacer("\x1b[?7l", "", "\x1b[?7h", "").Replace(out.String()), `
0.000s to 1.000s
COUNT  PER SECOND  FUNCTION
    1         1.0  a_function…
    1         1.0  b
and 2 more rows with 2 events
`+up(5)+`1.000s to 2.000s
no events
`+up(2)+`COUNT  PER SECOND  FUNCTION
    2         1.0  d
    1         0.5  a_function_with_a_long_name
    1         0.5  b
    1         0.5  c
`)
}
