package semaphore

import (
	"fmt"
	"os"
	"slices"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/procs"
)

// raisedBit is set in the upper byte of a semaphore, which has 16 bits. Other tracers count in the lower one.
// Unlike a count, a bit can be set twice, so it does not matter which processes share or inherit memory.
// Two runs never share it, as a process can have only one ptracer.
const raisedBit = 1

// image is what the keeper knows of a file.
type image struct {
	Library, BigEndian bool
	Segments           []segment
	Semaphores         []elfsym.Address

	file procs.File
}

// segment is where a loadable segment starts.
type segment struct{ Address, Offset uint64 }

// loadBiases returns, for each time that a process has loaded the file, what the loader added to its addresses.
// A mapping counts only if all segments are in place around it, so a file that is mapped as data has none.
func (i *image) loadBiases(mappings []procs.Mapping) []uint64 {
	own := slices.DeleteFunc(slices.Clone(mappings), func(m procs.Mapping) bool { return !i.file.Backs(m) })
	var biases []uint64
	for _, m := range own {
		bias := m.Start - m.Offset + i.Segments[0].Offset - i.Segments[0].Address
		missing := func(s segment) bool { return !maps(own, bias+s.Address, s.Offset) }
		if !slices.ContainsFunc(i.Segments, missing) && !slices.Contains(biases, bias) {
			biases = append(biases, bias)
		}
	}
	// Where addresses equal offsets, one mapping of the whole file passes that test.
	return slices.DeleteFunc(biases, func(bias uint64) bool {
		first, last := bias+i.Segments[0].Address, bias+uint64(i.Semaphores[0])
		return slices.ContainsFunc(own, func(m procs.Mapping) bool { return m.Start <= first && last < m.End })
	})
}

// maps reports whether one of the mappings has the file offset at the address.
func maps(mappings []procs.Mapping, address, offset uint64) bool {
	return slices.ContainsFunc(mappings, func(m procs.Mapping) bool {
		return m.Start <= address && address < m.End && address-m.Start+m.Offset == offset
	})
}

// setAll raises or lowers the semaphores in a thread's process, and reports whether that has yet to load a library.
func setAll(images []*image, tid int, raised bool) (lacksLibrary bool, err error) {
	// This is opened first, so that after an exec the addresses cannot lead into the new program.
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", tid), os.O_RDWR, 0)
	if err != nil {
		return false, err
	}
	defer memory.Close()
	mappings, err := procs.Maps(tid)
	if err != nil {
		return false, err
	}
	for _, image := range images {
		biases := image.loadBiases(mappings)
		lacksLibrary = lacksLibrary || image.Library && len(biases) == 0
		for _, bias := range biases {
			if err := image.set(memory, bias, raised); err != nil {
				return false, err
			}
		}
	}
	return lacksLibrary, nil
}

func (i *image) set(memory *os.File, bias uint64, raised bool) error {
	for _, semaphore := range i.Semaphores {
		upperByte := int64(bias + uint64(semaphore))
		if !i.BigEndian {
			upperByte++
		}
		var value [1]byte
		if _, err := memory.ReadAt(value[:], upperByte); err != nil {
			return err
		}
		if (value[0]&raisedBit != 0) == raised {
			continue
		}
		value[0] ^= raisedBit
		if _, err := memory.WriteAt(value[:], upperByte); err != nil {
			return err
		}
	}
	return nil
}
