package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// alpineLike is a root as Alpine lays it out: musl is a loader in /lib, and no file is named libc.so.
var alpineLike = testkit.Script("app", `cd "$DIR"; mkdir bin lib proc
	echo 'int puts(const char *), fflush(void *), pause(void); int main(void) { puts("waiting"); fflush(0); pause(); }' |
		musl-gcc -xc - -o app
	cp /lib/ld-musl-x86_64.so.1 lib; ln -s ld-musl-x86_64.so.1 lib/libc.musl-x86_64.so.1
	patchelf --replace-needed libc.so libc.musl-x86_64.so.1 app; cp app bin/sh`).Needs("musl-gcc", "patchelf").Only("amd64")

func TestLibcIsMuslWhereProgramsLoadMusl(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	testkit.NeedFeature(t, "the right to change root", "chroot", "/", "true")
	const musl = "/lib/ld-musl-x86_64.so.1"
	root := filepath.Dir(alpineLike.Copy(t))
	if err := os.Rename(testkit.CopyFile(t, testkit.Binary(t)), root+"/uprobe"); err != nil {
		t.Fatal(err)
	}
	inRoot := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Chroot: root}
		return cmd
	}
	running := testkit.StartCommand(t, inRoot("/app"))
	running.WaitStdout("waiting")
	for _, name := range []string{"libc", "libc.so", "libpthread"} {
		for scope, cmd := range map[string]*exec.Cmd{
			"alone":   inRoot("/uprobe", "offset", name, "puts"),
			"command": inRoot("/uprobe", "count", name, "puts", "--dry-run", "--", "/app"),
			"process": exec.Command(testkit.Binary(t), "offset", name, "puts", "-p", strconv.Itoa(running.Pid)),
		} {
			t.Run(name+" "+scope, func(t *testing.T) { wantText(t, testkit.Run(t, cmd).OK(t).Stdout, musl) })
		}
	}
	t.Run("no shell", func(t *testing.T) {
		if err := os.Remove(root + "/bin/sh"); err != nil {
			t.Fatal(err)
		}
		wantText(t, testkit.Run(t, inRoot("/uprobe", "offset", "libc", "puts")).OK(t).Stdout, musl)
	})
}
