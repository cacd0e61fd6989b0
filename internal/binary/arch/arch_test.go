package arch

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/regnum"
)

func mustFor(t *testing.T, machine elf.Machine, class elf.Class, order binary.ByteOrder) *Arch {
	t.Helper()
	a, err := For(&elf.File{FileHeader: elf.FileHeader{Machine: machine, Class: class, ByteOrder: order}})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestConventionsUseNumberedRegisters(t *testing.T) {
	for _, c := range []struct {
		machine elf.Machine
		class   elf.Class
		name    string
		sp      uint64
	}{
		{elf.EM_X86_64, elf.ELFCLASS64, "amd64", regnum.AMD64_Rsp},
		{elf.EM_386, elf.ELFCLASS32, "386", regnum.I386_Esp},
		{elf.EM_AARCH64, elf.ELFCLASS64, "arm64", regnum.ARM64_SP},
		{elf.EM_ARM, elf.ELFCLASS32, "arm", 13},
		{elf.EM_RISCV, elf.ELFCLASS64, "riscv64", regnum.RISCV64_SP},
		{elf.EM_PPC64, elf.ELFCLASS64, "ppc64le", regnum.PPC64LE_SP},
		{elf.EM_S390, elf.ELFCLASS64, "s390x", 15},
	} {
		a := mustFor(t, c.machine, c.class, binary.LittleEndian)
		if sp, _ := a.Register(c.sp); a.Name != c.name || sp != a.SP {
			t.Errorf("%s: named %s, and DWARF's SP is %q, not %q", c.name, a.Name, sp, a.SP)
		}
		for _, name := range slices.Concat(a.C.Args, a.C.Results, a.Go.Args, []string{a.FramePointer, a.ReturnAddress.Base}) {
			number, ok := a.Number(name)
			if back, _ := a.Register(number); !ok || back != name {
				t.Errorf("%s: %s has number %d, which is %q", c.name, name, number, back)
			}
		}
	}
}

func TestX86NumbersAgreeWithDelve(t *testing.T) {
	for a, oracle := range map[*Arch]func(uint64) string{amd64(): regnum.AMD64ToName, i386(): regnum.I386ToName} {
		for number := range uint64(len(a.registers)) {
			if name, _ := a.Register(number); !strings.HasSuffix(strings.ToLower(oracle(number)), name[1:]) {
				t.Errorf("%s: register %d is %s, want %s", a.Name, number, name, oracle(number))
			}
		}
	}
	if name, ok := amd64().Register(regnum.AMD64_XMM0); ok {
		t.Errorf("xmm0 is readable as %s", name)
	}
}

func TestUnfamiliarMachineHasNoRegisters(t *testing.T) {
	a := mustFor(t, elf.EM_MIPS, elf.ELFCLASS32, binary.BigEndian)
	if _, ok := a.Register(0); ok {
		t.Errorf("it has a register")
	}
	if a.Name != "mips/32" {
		t.Errorf("the name is %q, want %q", a.Name, "mips/32")
	}
	if a.WordSize != 4 {
		t.Errorf("the word size is %v, want %v", a.WordSize, 4)
	}
	if a.Order != binary.BigEndian {
		t.Errorf("the byte order is %v, want %v", a.Order, binary.BigEndian)
	}
}
