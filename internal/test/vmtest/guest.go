package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
	"github.com/uprobe/uprobe/internal/test/vmtest/job"
)

// A guest is one boot of a kernel.
type guest struct {
	kernel  kernel
	out     string // a host folder for the console and results
	timeout time.Duration
	icount  bool
}

// run boots the guest on the host's files and returns when it has run the steps.
func (g guest) run(ctx context.Context, b *build, steps []job.Step) error {
	root, err := g.kernel.root()
	if err != nil {
		return err
	}
	j := job.Job{Root: root, Steps: steps, Env: []string{
		"PATH=" + b.binDir() + ":/usr/sbin:/usr/bin:/sbin:/bin:" + os.Getenv("PATH"),
		"HOME=/root", "TMPDIR=/run/tmp", "OUT=" + job.OutDir,
		testenv.Kernel + "=" + g.kernel.name, testenv.Binary + "=" + b.uprobe(),
	}}
	if root != "/" {
		j.Shared = b.shared
	}
	description, err := json.Marshal(j)
	if err != nil {
		return err
	}
	var fs initramfs
	fs.addFile(job.File, description)
	fs.addDir(job.Modules)
	modules, err := filepath.Glob(filepath.Join(g.kernel.dir(), "modules", "*"))
	for _, module := range modules {
		err = errors.Join(err, fs.copyFile(filepath.Join(job.Modules, filepath.Base(module)), module))
	}
	if err := errors.Join(err, fs.copyFile("init", b.program("guestinit"))); err != nil {
		return err
	}
	return g.boot(ctx, &fs, slices.Concat(share(job.HostTag, "/", ",readonly=on"), share(job.OutTag, g.out, ""))...)
}

func share(tag, dir, options string) []string {
	dir = strings.ReplaceAll(dir, ",", ",,")
	return []string{"-virtfs", "local,security_model=none,multidevs=remap,mount_tag=" + tag + ",path=" + dir + options}
}

var machines = map[string]struct {
	qemu    []string
	console string
}{
	"amd64": {[]string{"qemu-system-x86_64", "-cpu", "Nehalem"}, "ttyS0"},
	"arm64": {[]string{"qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a57"}, "ttyAMA0"},
}

var kernelOptions = []string{
	"loglevel=5", "panic=-1",
	// A busy host starves the guest, which must not take that for a broken timer or a lockup.
	"no_timer_check", "tsc=nowatchdog", "watchdog_thresh=60",
	// Hardening and self-tests only cost time under emulation.
	"mitigations=off", "init_on_alloc=0", "audit=0", "cryptomgr.notests",
	// Every change to a probe waits for RCU, and emulating the ticks of those waits is a third of all the work.
	// The host's live tests keep the usual grace periods.
	"rcupdate.rcu_expedited=1",
}

// boot runs the machine until it stops. It is an error if the kernel complains meanwhile.
func (g guest) boot(ctx context.Context, fs *initramfs, devices ...string) error {
	initrd := filepath.Join(g.out, "initrd")
	if err := fs.save(initrd); err != nil {
		return err
	}
	defer os.Remove(initrd)
	ctx, cancel := context.WithTimeoutCause(ctx, g.timeout, fmt.Errorf("still running after %s", g.timeout))
	defer cancel()
	machine := machines[g.kernel.arch]
	cpus := []string{"-smp", "2"}
	if g.icount {
		// A second CPU would add its own instructions to the one clock. Idle time is skipped.
		cpus = []string{"-smp", "1", "-icount", "shift=0,sleep=off"}
	}
	qemu := exec.CommandContext(ctx, machine.qemu[0], slices.Concat(machine.qemu[1:], cpus, devices, []string{
		// With a thread for each CPU, QEMU 7.2 stalls when the kernel patches its own text, as enabling a probe does.
		"-accel", "tcg,thread=single", "-m", "2G",
		"-nodefaults", "-no-reboot", "-nic", "none", "-display", "none", "-serial", "file:" + g.consoleFile(),
		"-kernel", filepath.Join(g.kernel.dir(), "vmlinuz"), "-initrd", initrd,
		"-append", "console=" + machine.console + " " + strings.Join(kernelOptions, " "),
	})...)
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	err := testenv.Run(qemu)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return errors.Join(err, kernelTrouble(g.console()))
}

func (g guest) consoleFile() string { return filepath.Join(g.out, "console") }

// console is empty if QEMU never started, which boot reports.
func (g guest) console() string {
	log, _ := os.ReadFile(g.consoleFile())
	return strings.ReplaceAll(string(log), "\r", "")
}

var troubleLine = regexp.MustCompile(`(?m)^.*(WARNING:|\bBUG\b|Oops|Kernel panic|general protection fault|Unable to handle kernel).*$`)

// kernelTrouble quotes a kernel's log from its first warning, bug or oops.
func kernelTrouble(console string) error {
	at := troubleLine.FindStringIndex(console)
	if at == nil {
		return nil
	}
	return fmt.Errorf("the kernel complained:\n%.6000s", console[at[0]:])
}

// result returns how a step ended.
func (g guest) result(step job.Step) (job.Result, error) {
	var result job.Result
	data, err := os.ReadFile(filepath.Join(g.out, step.ResultFile()))
	if err != nil {
		console := g.console()
		return result, fmt.Errorf("the guest stopped before the end; its console:\n%s", console[max(0, len(console)-3000):])
	}
	err = json.Unmarshal(data, &result)
	return result, err
}
