package guard

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/attach/filehold"
	"github.com/uprobe/uprobe/internal/attach/lasting"
	"github.com/uprobe/uprobe/internal/linux/self"
	"github.com/uprobe/uprobe/tracefs"
)

// ready is all that a guard writes if it starts well. Otherwise it writes why not.
const ready = "ready"

// mounts says which mount namespace a guard starts in.
type mounts string

const (
	callersMounts mounts = "shared"
	// ownMounts is a copy of the caller's, which the guard empties.
	ownMounts mounts = "private"
)

// start leaves a guard for the file, which the caller is holding.
func start(tfs *tracefs.FS, file lasting.File) error {
	// A lease belongs to one opening of a file, so the guard needs another than the caller's.
	theirs, err := reopen(file.File)
	if err != nil {
		return err
	}
	defer theirs.Close()
	keepInheritedFilesFromChildren()
	if startIn(ownMounts, tfs, file, theirs) == nil {
		return nil
	}
	// That takes CAP_SYS_ADMIN, and a root folder that can be unmounted.
	return startIn(callersMounts, tfs, file, theirs)
}

func reopen(file *os.File) (*os.File, error) {
	was, err := file.Stat()
	if err != nil {
		return nil, err
	}
	again, err := os.OpenFile(file.Name(), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if now, err := again.Stat(); err != nil || !os.SameFile(was, now) {
		again.Close()
		return nil, errors.New("it has just been replaced")
	}
	return again, nil
}

// keepInheritedFilesFromChildren covers what our own caller left open, such as a shell's 3>&1 or a lock.
func keepInheritedFilesFromChildren() {
	open, _ := os.ReadDir("/proc/self/fd") // without /proc they cannot be listed
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}

func startIn(where mounts, tfs *tracefs.FS, file lasting.File, opened *os.File) error {
	answers, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer answers.Close()
	process := self.Command(self.Guard, file.Path, string(file.Keys()[0]), file.Digest(), tfs.Dir(), string(where))
	process.Stdin, process.Stdout, process.Stderr = opened, theirs, theirs
	// The second setting keeps the runtime from holding its cgroup's files open.
	process.Env = []string{"GOMAXPROCS=1", "GODEBUG=containermaxprocs=0"}
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from the terminal and its signals
	if where == ownMounts {
		process.SysProcAttr.Cloneflags = unix.CLONE_NEWNS
	}
	err = process.Start()
	theirs.Close()
	if err != nil {
		return err
	}
	answer, err := io.ReadAll(answers)
	if err == nil && string(answer) == ready {
		return process.Process.Release()
	}
	_ = process.Process.Kill() // it has most likely exited
	return fmt.Errorf("%s (%w)", strings.TrimSpace(string(answer)), process.Wait())
}

// Main is a guard's main function. Its standard input is the file, and its arguments are those of [startIn].
func Main(args []string) int {
	g, err := setUp(args)
	if err != nil {
		fmt.Println(err)
		return 1
	}
	fmt.Print(ready)
	// Replacing the pipe ends the answer. There may be no /dev/null, and the board cannot be written to either.
	for _, fd := range []int{syscall.Stdout, syscall.Stderr} {
		if unix.Dup3(int(g.board.folder.Fd()), fd, 0) != nil {
			return 1
		}
	}
	g.run()
	return 0
}

func setUp(args []string) (*guard, error) {
	const argCount = 5
	if len(args) != argCount {
		return nil, errors.New("a guard is started by `uprobe add`")
	}
	path, inode, digest, tracefsDir, where := args[0], args[1], args[2], args[3], mounts(args[4])
	name := []byte(self.Guard + "\x00")
	_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0) // only for ps
	if err := os.Chdir(tracefsDir); err != nil {
		return nil, err
	}
	leasable, err := filehold.Reopen(os.Stdin, path)
	if err != nil {
		return nil, err
	}
	if where == ownMounts {
		if err := shedMounts(); err != nil {
			return nil, err
		}
	}
	keys := []lasting.FileKey{lasting.FileKey(inode), lasting.FileKey(path)}
	g := &guard{tfs: tracefs.At("."), file: os.Stdin, leasable: leasable, keys: keys}
	if g.board, err = OpenBoard(g.tfs); err != nil {
		return nil, err
	}
	hold, err := filehold.BySignal.TakeReopened(leasable, path)
	if err != nil {
		return nil, err
	}
	if err := g.vouch(hold, digest); err != nil {
		return nil, err
	}
	return g, g.board.show(signPresent, g.keys, true)
}

// shedMounts leaves the process with no filesystem but that of its working folder, so that it keeps none busy.
func shedMounts() error {
	// Otherwise the unmounting would reach the caller's namespace.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := unix.Unmount("/", unix.MNT_DETACH); err != nil {
		return err
	}
	return unix.Chroot(".")
}
