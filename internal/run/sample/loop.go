package sample

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"runtime"
	"slices"
)

// Work is the function that a loop calls, LoopCalls times.
const (
	Work      = "work"
	LoopCalls = 300
)

// loopCode is a whole program: the loop, and right after it one of the two functions.
type loopCode struct {
	machine                  elf.Machine
	start, emulated, stepped []byte
}

var loops = map[string]loopCode{
	"amd64": {
		machine: elf.EM_X86_64,
		start: []byte{
			0xbb, LoopCalls & 0xff, LoopCalls >> 8, 0, 0, // mov $LoopCalls,%ebx
			0xe8, 13, 0, 0, 0, // call work
			0xff, 0xcb, // dec %ebx
			0x75, 0xf7, // jnz back to the call
			0x31, 0xff, // xor %edi,%edi
			0xb8, 231, 0, 0, 0, // mov $exit_group,%eax
			0x0f, 0x05, // syscall
		},
		emulated: []byte{0x53, 0x48, 0x8d, 0x04, 0x3f, 0x5b, 0xc3}, // push %rbx; lea (%rdi,%rdi),%rax; pop %rbx; ret
		stepped:  []byte{0x48, 0x8d, 0x04, 0x3f, 0xc3},             // lea (%rdi,%rdi),%rax; ret
	},
	"arm64": {
		machine: elf.EM_AARCH64,
		start: words(
			0xd2800013|LoopCalls<<5, // mov x19, #LoopCalls
			0x94000006,              // bl work
			0xf1000673,              // subs x19, x19, #1
			0x54ffffc1,              // b.ne back to the call
			0xd2800000,              // mov x0, #0
			0xd2800bc8,              // mov x8, #exit_group
			0xd4000001,              // svc #0
		),
		emulated: words(0x14000001, 0x8b000000, 0xd65f03c0), // b to the next; add x0, x0, x0; ret
		stepped:  words(0x8b000000, 0xd65f03c0),
	},
}

func words(instructions ...uint32) (code []byte) {
	for _, instruction := range instructions {
		code = binary.LittleEndian.AppendUint32(code, instruction)
	}
	return code
}

// NewLoop makes a program that only calls [Work], whose first instruction the kernel emulates or must single-step.
// It has a few hundred bytes, so it takes far less memory and time than a copy of ourselves. The caller closes it.
func NewLoop(emulated bool) (*Program, error) {
	return inMemory(bytes.NewReader(loops[runtime.GOARCH].executable(emulated)))
}

// loopFile is an ELF file with one segment, and the symbols that say where its two functions end.
type loopFile struct {
	Header   elf.Header64
	Segment  elf.Prog64
	Sections [4]elf.Section64
	Symbols  [3]elf.Sym64
	Names    [64]byte
	Code     [64]byte
}

func (c loopCode) executable(emulated bool) []byte {
	const (
		loadAt         = 0x400000
		text, strtab   = 1, 3 // the numbers of two sections
		names          = "\x00.text\x00.symtab\x00.strtab\x00_start\x00" + Work
		globalFunction = byte(elf.STB_GLOBAL)<<4 | byte(elf.STT_FUNC)
	)
	work := c.stepped
	if emulated {
		work = c.emulated
	}
	var f loopFile
	copy(f.Names[:], names)
	name := func(text string) uint32 { return uint32(bytes.Index(f.Names[:], []byte(text))) }
	codeSize := uint64(copy(f.Code[:], slices.Concat(c.start, work)))

	sectionsAt := uint64(binary.Size(f.Header) + binary.Size(f.Segment))
	symbolsAt := sectionsAt + uint64(binary.Size(f.Sections))
	namesAt := symbolsAt + uint64(binary.Size(f.Symbols))
	codeAt := namesAt + uint64(len(f.Names))
	start, end := loadAt+codeAt, codeAt+codeSize

	f.Header = elf.Header64{
		Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(c.machine), Version: uint32(elf.EV_CURRENT), Entry: start,
		Ehsize: uint16(binary.Size(f.Header)),
		Phoff:  uint64(binary.Size(f.Header)), Phentsize: uint16(binary.Size(f.Segment)), Phnum: 1,
		Shoff: sectionsAt, Shentsize: uint16(binary.Size(f.Sections[0])), Shnum: uint16(len(f.Sections)), Shstrndx: strtab,
	}
	f.Segment = elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: loadAt, Filesz: end, Memsz: end}
	f.Sections = [4]elf.Section64{
		{},
		{
			Name: name(".text"), Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_ALLOC | elf.SHF_EXECINSTR),
			Addr: start, Off: codeAt, Size: codeSize,
		},
		{
			Name: name(".symtab"), Type: uint32(elf.SHT_SYMTAB), Off: symbolsAt, Size: namesAt - symbolsAt,
			Link: strtab, Info: 1, Entsize: elf.Sym64Size,
		},
		{Name: name(".strtab"), Type: uint32(elf.SHT_STRTAB), Off: namesAt, Size: codeAt - namesAt},
	}
	f.Symbols = [3]elf.Sym64{
		{},
		{Name: name("_start"), Info: globalFunction, Shndx: text, Value: start, Size: uint64(len(c.start))},
		{Name: name(Work), Info: globalFunction, Shndx: text, Value: start + uint64(len(c.start)), Size: uint64(len(work))},
	}
	file, _ := binary.Append(nil, binary.LittleEndian, &f) // every field has a fixed size
	return file
}
