package target

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

// startWaiting runs a command that ends in the plain program, which waits for input that never comes.
func startWaiting(t *testing.T, cmd *exec.Cmd) Options {
	t.Helper()
	cmd.Args = append(cmd.Args, "wait")
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	p := testkit.StartCommand(t, cmd)
	p.WaitStdout("waiting")
	return Options{Scope: model.Scope{Pids: []int{p.Pid}}}
}

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	testkit.NeedFeature(t, "the right to mount, which a container may lack", "unshare", "-m", "true")
}

func TestProcessNamesItsFiles(t *testing.T) {
	path := rename(t, plain.Copy(t), filepath.Join(testkit.TempDir(t), "my prog"))
	link := filepath.Dir(path) + "/nickname"
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", filepath.Dir(path))
	opts := startWaiting(t, exec.Command(path))
	for _, name := range []string{path, link, "my prog", "nickname"} {
		if got := resolve(t, opts, name+":work").Sites[0].File.Path(); got != path {
			t.Errorf("%s is %s", name, got)
		}
	}
	wantSites(t, resolve(t, opts, "libc:getenv", "libc.so.6:getenv"), "entry getenv")
	wantFailure(t, opts, "has not mapped libnone; its code is in "+path, "libnone", "SSL_read")
	wantFailure(t, opts, "has not mapped", plain.Path(t), "work")
	wantFailure(t, Options{Scope: model.Scope{Pids: []int{1 << 30}}}, "no process", path, "work")
}

func TestProcessKeepsAReplacedOrDeletedFile(t *testing.T) {
	path := plain.Copy(t)
	opts := startWaiting(t, exec.Command(path))
	rename(t, clones.Copy(t), path)
	wantSites(t, resolve(t, opts, path, "work"), "entry work")
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	wantSites(t, resolve(t, opts, path+":work", "plain:main"), "entry work", "entry main")
}

func TestProcessInAnotherRoot(t *testing.T) {
	needRoot(t)
	image := testkit.Script("app", `mkdir -p "$DIR/bin" "$DIR/usr/lib/debug/bin"; $CC -O2 -g -static "$@" -o "$OUT"; cd "$DIR"
		objcopy --only-keep-debug app usr/lib/debug/bin/sh.debug
		objcopy -S --add-gnu-debuglink=usr/lib/debug/bin/sh.debug app bin/sh`, sources+"plain.c", sources+"namesake.c").Needs("gcc", "objcopy")
	root := filepath.Dir(image.Copy(t))
	chrooted := exec.Command("/bin/sh")
	chrooted.SysProcAttr = &syscall.SysProcAttr{Chroot: root}
	pivoted := exec.Command(testkit.NeedTool(t, "unshare"), "-m", "sh", "-ec", `mount --bind "$0" "$0"; cd "$0"; pivot_root . .; exec ./bin/sh "$1"`, root)
	for name, cmd := range map[string]*exec.Cmd{"chroot": chrooted, "container": pivoted} {
		t.Run(name, func(t *testing.T) {
			opts := startWaiting(t, cmd)
			wantSites(t, resolve(t, opts, "/bin/sh:work", "sh:work", root+"/bin/sh:work"), "entry work")
		})
	}
}

func TestProcessChoosesTheImplementation(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	for name, c := range map[string]struct {
		fixture *testkit.Fixture
		binary  string
	}{"static": {plainWith("-static"), "plain"}, "dynamic": {plain, "libc"}} {
		t.Run(name, func(t *testing.T) {
			path := c.fixture.Path(t)
			if all := resolve(t, Options{Scope: model.Scope{Command: []string{path}}}, c.binary, "strlen").Sites; len(all) < 2 {
				t.Errorf("strlen is %+v, want several implementations", all)
			}
			cmd := exec.Command(path)
			cmd.Env = []string{"GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2,-AVX512VL"}
			set := resolve(t, startWaiting(t, cmd), c.binary, "strlen")
			wantSites(t, set, "entry strlen")
			// Without libc's debug package, the implementation has no name of its own.
			if s := set.Sites[0]; !s.IFunc || s.Func.Name != "strlen" && !strings.HasSuffix(s.Func.Name, "_sse2") {
				t.Errorf("got %+v, want the SSE2 implementation", s)
			}
		})
	}
}
