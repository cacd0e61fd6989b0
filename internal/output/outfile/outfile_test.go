package outfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

const caller = testkit.Nobody

// underSudo enters a new folder in which only root may write system/, the caller owns home/, and tmp/ is shared.
// The script, run there as root, prepares the rest: `mine PATH` gives a file or link to the caller.
func underSudo(t *testing.T, script string) {
	t.Helper()
	t.Chdir(testkit.TempDir(t))
	if os.Geteuid() != 0 || os.Chown(".", caller, caller) != nil || os.Chown(".", 0, 0) != nil {
		t.Skip("needs root")
	}
	t.Setenv("SUDO_UID", strconv.Itoa(caller))
	t.Setenv("SUDO_GID", strconv.Itoa(caller))
	const layout = `umask 022; mine() { chown -h "$SUDO_UID:$SUDO_GID" "$@"; }; old() { printf old >"$1"; }
		mkdir system home; mkdir -m 1777 tmp; mine home; old system/conf; `
	testkit.Run(t, exec.Command("sh", "-ec", layout+script)).OK(t)
}

// describe gives a file's owner, mode and content.
func describe(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return "absent"
	}
	owner := map[uint32]string{0: "root", caller: "caller"}[info.Sys().(*syscall.Stat_t).Uid]
	content, _ := os.ReadFile(path)
	return fmt.Sprintf("%s %o %s", owner, info.Mode().Perm(), content)
}

func write(path string, options Options) error {
	file, err := Open(path, options)
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, "x")
	return errors.Join(err, file.Commit(), file.Close())
}

func listing(t *testing.T) string {
	t.Helper()
	return testkit.Run(t, exec.Command("sh", "-c", `ls -lniA --full-time home tmp system | grep -v '^ *[0-9]* d'`)).Stdout
}

func TestUnderSudo(t *testing.T) {
	const private, untouched = "caller 600 x", "root 644 old"
	for name, c := range map[string]struct {
		script, path string
		// want describes path afterwards, unless the output is refused with an error that holds refusal.
		want, refusal string
	}{
		"new":                       {path: "home/out", want: private},
		"new in a system folder":    {path: "system/out", want: private},
		"own and readable":          {script: "old home/out; mine home/out", path: "home/out", want: private},
		"root's, at home":           {script: "old home/out", path: "home/out", want: private},
		"root's, in tmp":            {script: "old tmp/out; chmod 666 tmp/out", path: "tmp/out", want: private},
		"root's, named outright":    {script: "old system/log", path: "system/log", want: private},
		"own link to own file":      {script: "old home/f; ln -s f home/out; mine home/*", path: "home/out", want: private},
		"own link to shared folder": {script: "ln -s ../tmp home/dir; mine home/dir", path: "home/dir/out", want: private},
		"root's link to a folder":   {script: "ln -s . system/run", path: "system/run/out", want: private},
		"root's link to a file":     {script: "old system/f; ln -s f system/log", path: "system/log", want: "root 600 x"},

		"link to a system file":   {script: "ln -s ../system/conf home/out; mine home/out", path: "home/out", refusal: "link home/out"},
		"link to a new one":       {script: "ln -s ../system/new home/out; mine home/out", path: "home/out", refusal: "link home/out"},
		"link to a system folder": {script: `ln -s "$PWD/system" tmp/dir; mine tmp/dir`, path: "tmp/dir/new", refusal: "link tmp/dir"},
		"root's link, moved":      {script: "ln -s ../system/conf home/out", path: "home/out", refusal: "link home/out"},
		"link behind root's link": {
			script: "ln -s ../home/out system/log; ln -s ../system/conf home/out; mine home/out", path: "system/log", refusal: "link home/out",
		},
		"link to a file that all may write": {
			script: "old system/f; chmod 666 system/f; ln -s ../system/f home/out; mine home/out", path: "home/out", refusal: "link home/out",
		},
		"a stranger's link":   {script: "ln -s ../home/f tmp/out; chown -h 1234 tmp/out", path: "tmp/out", refusal: "link tmp/out"},
		"a stranger's FIFO":   {script: "mkfifo -m 666 tmp/out; chown 1234 tmp/out", path: "tmp/out", refusal: "permission denied"},
		"hard link":           {script: "ln system/conf home/out", path: "home/out", refusal: "hard link"},
		"hard link to a FIFO": {script: "mkfifo -m 600 system/f; ln system/f home/out", path: "home/out", refusal: "hard link"},
		"loop":                {script: "ln -s out home/out; mine home/out", path: "home/out", refusal: "too many levels"},
		"folder":              {path: "home/", refusal: "is a directory"},
		"no folder":           {path: "home/gone/out", refusal: "no such file"},
	} {
		for _, options := range []Options{{}, {Whole: true}} {
			t.Run(fmt.Sprintf("%s, whole %v", name, options.Whole), func(t *testing.T) {
				underSudo(t, c.script)
				before := listing(t)
				if unused, err := Open(c.path, options); err == nil {
					if err := unused.Close(); err != nil {
						t.Error(err)
					}
				}
				if after := listing(t); after != before {
					t.Errorf("a failed start changed\n%s\nto\n%s", before, after)
				}

				err := write(c.path, options)
				if got := describe("system/conf"); got != untouched {
					t.Errorf("the system file is now %s", got)
				}
				if c.refusal != "" {
					if err == nil || !strings.Contains(err.Error(), c.refusal) {
						t.Errorf("got %v, want an error with %q", err, c.refusal)
					}
					return
				}
				if err != nil {
					t.Fatal(err)
				}
				if got := describe(c.path); got != c.want {
					t.Errorf("got %s, want %s", got, c.want)
				}
			})
		}
	}
}

func TestLinksThatComeAndGoReachNoSystemFile(t *testing.T) {
	underSudo(t, "mkdir home/dir; old home/dir/conf; ln -s ../system home/link; mine home/link")
	done := make(chan struct{})
	var changer sync.WaitGroup
	changer.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
			}
			// Each may lose its own race with the writer.
			_ = unix.Renameat2(unix.AT_FDCWD, "home/dir", unix.AT_FDCWD, "home/link", unix.RENAME_EXCHANGE)
			_ = os.Link("system/conf", "home/hard")
			_ = os.Remove("home/hard")
		}
	})
	for range 500 {
		_ = write("home/dir/conf", Options{}) // refusals are as good as writes
		_ = write("home/hard", Options{})
	}
	close(done)
	changer.Wait()
	if got := describe("system/conf"); got != "root 644 old" {
		t.Errorf("the system file is now %s", got)
	}
}

func TestStreamsAreOnlyWritten(t *testing.T) {
	underSudo(t, "mkfifo -m 600 tmp/fifo; ln -s /dev/null home/null; mine home/null")
	fifo, err := os.OpenFile("tmp/fifo", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer fifo.Close()
	redirected, err := os.OpenFile("system/conf", os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer redirected.Close()
	for _, path := range []string{"/dev/null", "home/null", "tmp/fifo", fmt.Sprint("/dev/fd/", redirected.Fd())} {
		if err := write(path, Options{Exclusive: true, Whole: true}); err != nil {
			t.Fatal(err)
		}
	}
	if n, err := fifo.Read(make([]byte, 8)); n != 1 {
		t.Errorf("the FIFO got %d bytes, %v", n, err)
	}
	if got := describe("system/conf"); got != "root 644 oldx" {
		t.Errorf("the descriptor's file is now %s", got)
	}
}

func TestOldFileWithoutSudo(t *testing.T) {
	t.Setenv("SUDO_UID", "")
	path := t.TempDir() + "/out"
	if err := os.WriteFile(path, []byte("old"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := write(path, Options{Exclusive: true}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("an exclusive output gave %v", err)
	}
	half, err := Open(path, Options{Whole: true})
	if err != nil {
		t.Fatal(err)
	}
	_, err = io.WriteString(half, "half")
	if err := errors.Join(err, half.Close()); err != nil {
		t.Fatal(err)
	}
	if got := describe(path); !strings.HasSuffix(got, " old") {
		t.Errorf("after half an output it is %s", got)
	}
	if err := write(path, Options{}); err != nil {
		t.Fatal(err)
	}
	if got := describe(path); !strings.HasSuffix(got, " 600 x") {
		t.Errorf("it is %s", got)
	}
}
