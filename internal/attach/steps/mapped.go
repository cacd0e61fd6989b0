package steps

import (
	"debug/elf"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/elfsym"
)

// WhileMapped returns a guard for a step that enables probes on the files. The kernel judges an
// instruction only when some process maps it; until then a probe that it will refuse enables
// without complaint and never fires.
func WhileMapped(files ...*elfsym.File) func(do func() error) error {
	return func(do func() error) error {
		for _, file := range files {
			// The verdict is made for the word size of the mapping process, and is kept.
			if (file.ELF().Class == elf.ELFCLASS64) != (strconv.IntSize == 64) {
				continue
			}
			info, err := file.OSFile().Stat()
			if err != nil {
				return err
			}
			// Without the mapping, only this second opinion is lost.
			mapping, err := unix.Mmap(int(file.OSFile().Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
			if err == nil {
				defer unix.Munmap(mapping) //nolint:errcheck // cannot fail for a mapping just made
			}
		}
		return do()
	}
}
