package flow

import (
	"debug/elf"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
)

const (
	blockSize = 32 << 10
	// Blocks overlap, so that a short read never spans two.
	blockOverlap = 4 << 10
	maxBlocks    = 256
	// maxRead bounds one function, table or index.
	maxRead = 256 << 20
)

// image reads a file by address, through a small cache.
type image struct {
	file   *elfsym.File
	blocks map[uint64][]byte
}

func (m *image) segment(address uint64) *elf.Prog {
	for _, s := range m.file.ELF().Progs {
		if s.Type == elf.PT_LOAD && address >= s.Vaddr && address-s.Vaddr < s.Filesz {
			return s
		}
	}
	return nil
}

// bytes returns up to size bytes at address: fewer where the segment ends. They must not be changed.
func (m *image) bytes(address, size uint64) []byte {
	s := m.segment(address)
	if s == nil {
		return nil
	}
	within := (address - s.Vaddr) % blockSize
	if size > blockSize+blockOverlap-within {
		return m.read(s, address, size)
	}
	block, ok := m.blocks[address-within]
	if !ok {
		if m.blocks == nil || len(m.blocks) == maxBlocks {
			m.blocks = map[uint64][]byte{}
		}
		block = m.read(s, address-within, blockSize+blockOverlap)
		m.blocks[address-within] = block
	}
	length := uint64(len(block))
	return block[min(within, length):min(within+size, length)]
}

func (m *image) read(s *elf.Prog, address, size uint64) []byte {
	data := make([]byte, min(size, s.Filesz-(address-s.Vaddr), maxRead))
	n, _ := m.file.ReadAt(data, elfsym.Address(address)) // callers treat what is missing as unknown
	return data[:n]
}

// codeSection returns the section of instructions that holds address, or nil.
func (m *image) codeSection(address uint64) *elf.Section {
	for _, s := range m.file.ELF().Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 && address >= s.Addr && address-s.Addr < s.Size {
			return s
		}
	}
	return nil
}

// isCode trusts sections over segments, which may hold constants too.
func (m *image) isCode(address uint64) bool {
	s := m.segment(address)
	return s != nil && s.Flags&elf.PF_X != 0 && (len(m.file.ELF().Sections) == 0 || m.codeSection(address) != nil)
}

// isStub reports whether address is in a procedure linkage table.
func (m *image) isStub(address uint64) bool {
	s := m.codeSection(address)
	return s != nil && (strings.HasPrefix(s.Name, ".plt") || s.Name == ".iplt")
}
