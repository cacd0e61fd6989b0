package elfsym

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/ulikunitz/xz"
)

const (
	// A compressed section may expand to maxExpanded bytes and, beyond
	// smallExpanded, to maxExpansion times its size. Real DWARF stays under 20 times.
	maxExpanded   = 4 << 30
	smallExpanded = 64 << 20
	maxExpansion  = 200
	// maxMiniDebug bounds MiniDebugInfo, and the dictionary that its header asks for.
	maxMiniDebug = 256 << 20
)

func (f *File) readMiniDebug(s *elf.Section) (*elf.File, error) {
	if xzDictionarySize(s.Open()) > maxMiniDebug {
		return nil, fmt.Errorf("its dictionary is beyond the limit of %d MiB", maxMiniDebug>>20)
	}
	r, err := xz.ReaderConfig{SingleStream: true}.NewReader(bufio.NewReader(s.Open()))
	if err != nil {
		return nil, err
	}
	limit := min(maxMiniDebug, max(smallExpanded, int64(s.FileSize)*maxExpansion))
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it expands beyond the limit of %d MiB", limit>>20)
	}
	return f.parseCompanion(bytes.NewReader(data), int64(len(data)))
}

// xzDictionarySize returns the dictionary that the first block asks for, which
// the decoder would allocate unchecked (the .xz format, 3.1 and 5.3.1).
func xzDictionarySize(r io.Reader) uint64 {
	const blockFlags, lzma2 = 13, 0x21
	header := make([]byte, 64)
	_, _ = io.ReadFull(r, header) // the decoder reports a short stream
	filter := header[blockFlags+1:]
	for _, sizePresent := range []byte{0x40, 0x80} {
		if header[blockFlags]&sizePresent != 0 {
			_, n := binary.Uvarint(filter)
			filter = filter[max(n, 0):]
		}
	}
	if filter[0] != lzma2 {
		return 0
	}
	bits := filter[2] & 0x3f
	return uint64(2|bits&1) << (bits/2 + 11)
}

// checkCompressed refuses a file with a section that claims to expand beyond the limits.
func checkCompressed(file *elf.File) error {
	for _, s := range file.Sections {
		size := s.Size
		if s.Flags&elf.SHF_COMPRESSED == 0 {
			var header [12]byte // "ZLIB" and the size
			if !strings.HasPrefix(s.Name, ".zdebug") {
				continue
			}
			if _, err := s.ReadAt(header[:], 0); err != nil || string(header[:4]) != "ZLIB" {
				continue
			}
			size = binary.BigEndian.Uint64(header[4:])
		}
		if err := checkExpansion(s.Name, s.FileSize, size); err != nil {
			return err
		}
	}
	return nil
}

func checkExpansion(name string, stored, expanded uint64) error {
	if limit := min(maxExpanded, max(smallExpanded, stored*maxExpansion)); expanded > limit {
		return fmt.Errorf("%s would expand from %d bytes to %d, beyond the limit of %d MiB",
			name, stored, expanded, limit>>20)
	}
	return nil
}
