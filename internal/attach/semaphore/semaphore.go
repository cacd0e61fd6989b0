// Package semaphore raises the USDT semaphores that the kernel cannot, in the traced processes alone.
//
// A program skips a USDT site while its semaphore is zero, so the semaphore must be raised after the file is loaded
// and before its code runs. Only ptrace can hold a process at that moment. A process of ours, the keeper, therefore
// follows the traced ones with ptrace. It lowers the semaphores and lets go when the run ends, however that happens.
package semaphore

import (
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/linux/self"
)

// File is a program or library, and the semaphores to raise in it.
type File struct {
	*elfsym.File
	// Library says that a process may load it at any time, and not only by exec.
	Library    bool
	Semaphores []elfsym.Address
}

// order is what the keeper is asked to do. It inherits a descriptor for each image.
type order struct {
	Scope  procs.Scope
	Images []*image
}

// Keeper is the process that keeps the semaphores raised.
type Keeper struct {
	process *exec.Cmd
	// control carries the order one way and the answer the other. The keeper ends when it closes.
	control *os.File
}

// Raise returns once the semaphores are raised in the processes of a scope. They will be in those that
// load one of the files later, too. The caller must call [Keeper.Lower].
func Raise(scope procs.Scope, files []File) (*Keeper, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("that takes root, as a set-id program would lose its privileges under another user's ptrace")
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	k := &Keeper{process: self.Command(self.SemaphoreKeeper), control: os.NewFile(uintptr(ends[0]), "keeper")}
	theirs := os.NewFile(uintptr(ends[1]), "keeper")
	k.process.Stdin, k.process.Stdout, k.process.Stderr = theirs, theirs, theirs
	k.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // were Ctrl-Z to stop it, the traced would stop too
	request := order{Scope: scope}
	for _, file := range files {
		request.Images = append(request.Images, describe(file))
		k.process.ExtraFiles = append(k.process.ExtraFiles, file.OSFile())
	}
	err = k.process.Start()
	theirs.Close()
	if err != nil {
		k.control.Close()
		return nil, err
	}
	if err := k.ask(request); err != nil {
		k.Lower()
		return nil, err
	}
	return k, nil
}

func describe(file File) *image {
	described := &image{Library: file.Library, BigEndian: file.ELF().Data == elf.ELFDATA2MSB, Semaphores: file.Semaphores}
	for _, header := range file.ELF().Progs {
		if header.Type == elf.PT_LOAD && header.Filesz > 0 {
			offset := uint64(file.Start()) + header.Off
			described.Segments = append(described.Segments, segment{Address: header.Vaddr, Offset: offset})
		}
	}
	return described
}

func (k *Keeper) ask(request order) error {
	var failure string
	err := json.NewEncoder(k.control).Encode(request)
	if err == nil {
		err = json.NewDecoder(k.control).Decode(&failure)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the process that was to do it has died: %w", err)
	case failure != "":
		return errors.New(failure)
	}
	return nil
}

// Pid returns the id of the keeper.
func (k *Keeper) Pid() int { return k.process.Process.Pid }

// Lower returns once the semaphores are lowered and no process is ptraced. Lowering again does nothing.
func (k *Keeper) Lower() {
	if k.control.Close() == nil {
		_ = k.process.Wait() // if it was killed, nothing more can be done
	}
}
