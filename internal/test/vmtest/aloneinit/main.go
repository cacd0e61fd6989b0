// Command aloneinit is the first process of a guest that has only it and
// /uprobe, on a read-only initramfs: no libc, shell, /etc, /tmp or mounted
// tracefs. It traces itself and prints the verdict on the console.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/test/vmtest/job"
)

const calls = 7

//go:noinline
func work(n int) int { return n + 1 }

func main() {
	log.SetFlags(0)
	if os.Getpid() != 1 {
		for n := 0; n < calls; {
			n = work(n)
		}
		return
	}
	if err := check(); err != nil {
		log.Print(err)
	} else {
		log.Print(job.AlonePassed)
	}
	_ = unix.IoctlSetInt(2, unix.TCSBRK, 1) // tcdrain; if the verdict is lost, the guest fails
	log.Fatal(unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART))
}

func check() error {
	err := errors.Join(
		unix.Mount("proc", "/proc", "proc", 0, ""),
		unix.Mount("sysfs", "/sys", "sysfs", 0, ""),
		unix.Mount("", "/", "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, ""),
	)
	if err != nil {
		return err
	}
	if err := os.Mkdir("/tmp", 0o777); !errors.Is(err, unix.EROFS) {
		return fmt.Errorf("the root is not read-only: %w", err)
	}
	for _, step := range []struct {
		command, want string
		times         int
	}{
		{"/uprobe add /init main.work --name work", "", 0},
		{"/init", "", 0},
		{"/uprobe list --json", fmt.Sprintf(`"hits":%d`, calls), 1},
		{"/uprobe tail --snapshot --json", `"func":"main.work"`, calls},
		{"/uprobe rm work", "", 0},
		{"/uprobe count /init main.work --json -- /init", fmt.Sprintf(`"count":%d`, calls), 1},
		{"/uprobe trace /init main.work --return --json -- /init", `"duration_ns"`, calls},
	} {
		args := strings.Fields(step.command)
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Stdin, cmd.Stderr, cmd.Env = os.Stdin, os.Stderr, []string{} // there is no /dev/null either
		out, err := cmd.Output()
		if err != nil {
			return fmt.Errorf("%s: %w", step.command, err)
		}
		if step.want != "" && strings.Count(string(out), step.want) != step.times {
			return fmt.Errorf("%s: want %s %d times, got:\n%s", step.command, step.want, step.times, out)
		}
	}
	left, err := os.ReadFile("/sys/kernel/tracing/uprobe_events")
	if len(left) > 0 {
		return fmt.Errorf("probes were left behind:\n%s", left)
	}
	return err
}
