package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
)

func TestMain(m *testing.M) { Main(m) }

var hellos = map[string]*Fixture{
	"gcc":    C("testdata/hello.c", "-O2"),
	"gcc32":  Script("hello", `i686-linux-gnu-gcc "$@" -o "$OUT"`, "testdata/hello.c").Needs("i686-linux-gnu-gcc").Only("amd64"),
	"g++":    CXX("testdata/hello.cc"),
	"clang":  Clang("testdata/hello.c"),
	"go":     Go("testdata/hello.go"),
	"script": Script("hello", `$CC "$@" -o "$DIR/real"; ln -s real "$OUT"`, "testdata/hello.c"),
}

func TestLiveFixturesRunWithoutRoot(t *testing.T) {
	NeedTracing(t)
	for name, fixture := range hellos {
		t.Run(name, func(t *testing.T) {
			if got := Run(t, AsUser(exec.Command(fixture.Copy(t)))).OK(t); got.Stdout != "hello\n" {
				t.Error(got)
			}
		})
	}
}

func TestFixtureIsRebuiltOnlyWhenItsInputChanges(t *testing.T) {
	t.Setenv(testenv.Cache, t.TempDir())
	input, runs := filepath.Join(t.TempDir(), "input"), filepath.Join(t.TempDir(), "runs")
	for _, content := range []string{"a", "a", "b", "a"} {
		if err := os.WriteFile(input, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		got, err := os.ReadFile(Script("copy", `tee -a `+runs+` <"$1" >"$OUT"`, input).Path(t))
		if err != nil || string(got) != content {
			t.Fatalf("built %q, %v; want %q", got, err, content)
		}
	}
	if got, err := os.ReadFile(runs); string(got) != "ab" {
		t.Errorf("builds: %q, %v; want one each of a and b", got, err)
	}
}

func TestProcessReportsOutputAndSignal(t *testing.T) {
	p := StartCommand(t, exec.Command("sh", "-c", "echo out; echo ready >&2; exec sleep 600"))
	p.WaitStderr("ready")
	p.Signal(syscall.SIGKILL)
	if got, want := p.Wait(), (Result{"out\n", "ready\n", 137}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAsUserDropsRoot(t *testing.T) {
	if got := Run(t, AsUser(exec.Command("id", "-u"))).OK(t); got.Stdout == "0\n" {
		t.Error("still root")
	}
}
