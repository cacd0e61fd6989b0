package owner

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/uprobe/uprobe/internal/attach/filehold"
	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/linux/self"
	"github.com/uprobe/uprobe/tracefs"
)

// Watchdog is a process that removes a run's probes if the run is killed.
type Watchdog struct {
	process *exec.Cmd
	// lifeline is never written; the watchdog sees it close.
	lifeline *os.File
}

// StartWatchdog guards the run of that name. It shares the leases of the run's probed files,
// so that a writer waits for the probes to be out even if the run is killed.
func StartWatchdog(tfs *tracefs.FS, name string, leased ...*os.File) (*Watchdog, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	process := self.Command(self.Watchdog, tfs.Dir(), name, strconv.Itoa(len(leased)))
	process.ExtraFiles = leased
	// It must not hold our output open, and there may be no /dev/null.
	process.Stdin, process.Stdout, process.Stderr = theirs, theirs, theirs
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of signals to our group
	if err := process.Start(); err != nil {
		ours.Close()
		return nil, fmt.Errorf("cannot start the watchdog that cleans up after a crash: %w", err)
	}
	return &Watchdog{process, ours}, nil
}

// Dismiss ends the watchdog, once there is nothing left to clean.
func (w *Watchdog) Dismiss() {
	_ = w.process.Process.Kill() // it may have been killed already
	_ = w.process.Wait()
	w.lifeline.Close()
}

// HandOver lets the watchdog try to clean up what the run could not.
func (w *Watchdog) HandOver() { w.lifeline.Close() }

// Finish has the watchdog remove whatever the run has left, and waits for that. The run must have dropped its lock.
func (w *Watchdog) Finish() error {
	w.HandOver()
	if err := w.process.Wait(); err != nil {
		return fmt.Errorf("cleaning up failed (%w); `uprobe clean` tries again", err)
	}
	return nil
}

// WatchdogMain waits for its parent to die and cleans up after it.
// The arguments are tracefs's folder, the run's name and the number of leased files that it has inherited.
func WatchdogMain(args []string) int {
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	if len(args) != 3 || !IsRun(args[1]) {
		return 2
	}
	count, err := strconv.Atoi(args[2])
	if err != nil {
		return 2
	}
	const firstExtraFile = 3
	var leased []*os.File
	for i := range count {
		leased = append(leased, os.NewFile(uintptr(firstExtraFile+i), "leased file"))
	}
	run, _ := os.FindProcess(os.Getppid()) // it never fails on Linux
	go standIn(run, tracefs.At(args[0]), args[1], leased)
	_, _ = io.Copy(io.Discard, os.Stdin)
	// The dying process closes its lock, pipes and perf events one after another.
	const pause, patience = 20 * time.Millisecond, time.Minute
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(pause) {
		remains, err := claim(tracefs.At(args[0]), args[1])
		if err == nil {
			err = remains.Remove(&steps.Journal{})
			remains.Close()
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return 0
		}
	}
	return 1
}

// standIn acts for a run that does not answer a writer, as after Ctrl-Z. The kernel lets the
// writer in after 45 seconds all the same. It never returns, and so keeps the files open.
func standIn(run *os.Process, tfs *tracefs.FS, name string, leased []*os.File) {
	const pause = time.Second
	answeredAt := time.Now()
	for range time.Tick(pause) {
		switch {
		case !slices.ContainsFunc(leased, filehold.Broken):
			answeredAt = time.Now()
		case time.Since(answeredAt) > filehold.MaxNeglect+2*pause:
			_ = tfs.Instance(name).Enable(tracefs.Event{Group: name}, false).Apply() // tried again after the pause
			// Only the run can take out the probes that it attached through perf.
			_ = run.Signal(syscall.SIGCONT)
		}
	}
}
