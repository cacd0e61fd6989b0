// Command guestinit is a guest's first process. It makes a usable system out of
// the host's files, runs the job in the initramfs and stops the machine.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/test/vmtest/job"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("guestinit: ")
	if os.Getpid() != 1 {
		if err := runSteps(); err != nil {
			log.Fatal(err)
		}
		return
	}
	if err := boot(); err != nil {
		log.Print(err)
	}
	unix.Sync()
	log.Fatal(unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)) // QEMU exits instead
}

// boot leaves the steps to a child, so that it can reap orphans without taking their exit statuses.
func boot() error {
	file, err := os.Open("/" + job.File)
	if err != nil {
		return err
	}
	var j job.Job
	if err := json.NewDecoder(file).Decode(&j); err != nil {
		return err
	}
	if err := setUp(j); err != nil {
		return err
	}
	if _, err := file.Seek(0, 0); err != nil {
		return err
	}
	child, err := os.StartProcess("/proc/self/exe", os.Args,
		&os.ProcAttr{Env: j.Env, Files: []*os.File{file, os.Stdout, os.Stderr}})
	if err != nil {
		return err
	}
	for {
		pid, err := unix.Wait4(-1, nil, 0, nil)
		if pid == child.Pid || (err != nil && !errors.Is(err, unix.EINTR)) {
			return err
		}
	}
}

func runSteps() error {
	var j job.Job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return err
	}
	for _, step := range j.Steps {
		status, err := run(step)
		if err != nil {
			return err
		}
		result := job.Result{Status: status}
		if step.Test {
			result.Leftovers = sweepTracefs()
		}
		data, err := json.Marshal(result)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(job.OutDir, step.ResultFile()), data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// piped hides a file from os/exec, so that commands write to a pipe, which any user may do and reopen.
type piped struct{ file *os.File }

func (p piped) Write(b []byte) (int, error) { return p.file.Write(b) }

// run returns the step's status as a shell would.
func run(step job.Step) (int, error) {
	stdout, err := os.Create(filepath.Join(job.OutDir, step.StdoutFile()))
	if err != nil {
		return 0, err
	}
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(job.OutDir, step.StderrFile()))
	if err != nil {
		return 0, err
	}
	defer stderr.Close()

	cmd := exec.Command(step.Args[0], step.Args[1:]...)
	cmd.Dir = step.Dir
	cmd.Env = slices.Concat(cmd.Environ(), step.Env)
	cmd.Stdout, cmd.Stderr = piped{stdout}, piped{stderr}
	if step.Test {
		cmd.Stderr = cmd.Stdout
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = 3 * time.Second
	if err := cmd.Run(); cmd.ProcessState == nil {
		fmt.Fprintln(cmd.Stderr, strings.TrimPrefix(err.Error(), "exec: "))
		return 127, nil
	}
	if wait, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return 128 + int(wait.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}
