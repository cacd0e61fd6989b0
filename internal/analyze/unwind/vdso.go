package unwind

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/procs"
)

const vdsoName = "[vdso]"

// OpenVDSO returns a copy of our own vDSO as a file. The kernel gives the same one to every process with our word
// size, and to no other. An address's offset in it is its distance from the start of the [vdso] mapping.
func OpenVDSO() (*elfsym.File, error) {
	mappings, err := procs.Maps(os.Getpid())
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(mappings, func(m procs.Mapping) bool { return m.Path == vdsoName })
	if i < 0 {
		return nil, errors.New("the kernel maps no vDSO")
	}
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	fd, err := unix.MemfdCreate(vdsoName, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot copy the vDSO: %w", err)
	}
	image := os.NewFile(uintptr(fd), vdsoName)
	defer image.Close()
	start, size := int64(mappings[i].Start), int64(mappings[i].End-mappings[i].Start)
	if _, err := io.Copy(image, io.NewSectionReader(memory, start, size)); err != nil {
		return nil, fmt.Errorf("cannot copy the vDSO: %w", err)
	}
	return elfsym.Open(fmt.Sprintf("/proc/self/fd/%d", fd), elfsym.WithName(vdsoName))
}
