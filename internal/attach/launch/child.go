package launch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/uprobe/uprobe/internal/linux/self"
)

// LauncherMain is the waiting process.
// Its arguments are the control descriptor, the entry that launcherEnvironment displaced,
// the program's path and the command. It runs on the main thread, whose id is the one that is traced.
func LauncherMain(args []string) int {
	const failed = 125
	if len(args) < 4 || restoreEnvironment(args[1]) != nil {
		return failed
	}
	fd, err := strconv.Atoi(args[0])
	if err != nil {
		return failed
	}
	syscall.CloseOnExec(fd)
	control := os.NewFile(uintptr(fd), "launcher")
	requests, replies := json.NewDecoder(control), json.NewEncoder(control)
	for {
		var r request
		if requests.Decode(&r) != nil {
			return failed
		}
		if r.Marker != "" {
			err = os.WriteFile(r.Marker, []byte(self.Launcher), 0)
		} else {
			err = become(args[2], args[3:], r.User, &r.Signals)
		}
		failure := ""
		if err != nil {
			failure = err.Error()
		}
		if replies.Encode(failure) != nil {
			return failed
		}
	}
}

// become returns only if it fails.
func become(path string, argv []string, user *User, signals *signalState) error {
	if user != nil {
		if err := user.assume(); err != nil {
			return fmt.Errorf("cannot become the user %s: %w", user.Name, err)
		}
	}
	if err := signals.restore(); err != nil {
		return err
	}
	err := syscall.Exec(path, argv, os.Environ())
	if errors.Is(err, syscall.ENOEXEC) && isScript(path) { // as a shell does for a script without #!
		err = syscall.Exec("/bin/sh", append([]string{"sh", path}, argv[1:]...), os.Environ())
	}
	if user != nil && errors.Is(err, syscall.EACCES) {
		return fmt.Errorf("cannot run %s as the user %s: %w; choose another with --user", path, user.Name, err)
	}
	return fmt.Errorf("cannot run %s: %w", path, err)
}

func isScript(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var head [80]byte
	n, _ := f.Read(head[:])
	return !bytes.Contains(head[:n], []byte{0})
}
