package asm

import (
	"bytes"
	"debug/elf"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// clangAssemble returns what LLVM's assembler makes of source.
func clangAssemble(t *testing.T, source string) []byte {
	object := filepath.Join(t.TempDir(), "code.o")
	cmd := exec.Command(testkit.NeedTool(t, "clang"), "-target", "bpf", "-mcpu=v3", "-c", "-x", "assembler", "-o", object, "-")
	cmd.Stdin = strings.NewReader(source)
	testkit.Run(t, cmd).OK(t)
	file, err := elf.Open(object)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	code, err := file.Section(".text").Data()
	if err != nil {
		t.Fatal(err)
	}
	return code
}

func TestListingAssemblesTheSameInClang(t *testing.T) {
	p := Program{Label("top"), Mov(R1, -5), Mov(R2, FP), Mov64(R3, 0x8877665544332211), Call(7)}
	for _, op := range []Op{Add, Sub, Mul, Div, Or, And, Lsh, Rsh, Xor} { // this clang has no %=
		p = append(p, ALU(R4, op, 9), ALU(R5, op, R6))
	}
	for _, cond := range []Cond{Eq, Ne, Gt, Ge, Lt, Le} {
		p = append(p, If(R7, cond, 3, "top"), If(R8, cond, R9, "end"))
	}
	for _, size := range []Size{U8, U16, U32, U64} {
		p = append(p, Load(size, R0, R1, 32767), Store(size, FP, -8, R2))
	}
	p = append(p, AtomicAdd(U64, R0, 8, R1), Mov64(R1, 1), Goto("top"), Label("end"), Exit())
	got, err := p.Assemble()
	if err != nil {
		t.Fatal(err)
	}
	source := regexp.MustCompile(`(?m)^ +\d+:|#`).ReplaceAllString(p.String(), "")
	source = regexp.MustCompile(`0x\w+`).ReplaceAllString(source, "$0 ll")
	if want := clangAssemble(t, source); !bytes.Equal(got, want) {
		t.Errorf("got\n%x, want\n%x, for\n%s", got, want, source)
	}
}

func TestDisassembleReadsWhatClangWrote(t *testing.T) {
	lines := []string{
		"w1 = w2", "w3 += -7", "r1 s>>= 3", "r2 = -r2", "r1 = be16 r1", "r4 = le64 r4",
		"if w1 s< -1 goto +0", "if r1 s>= r2 goto -3", "r0 = *(u16 *)skb[12]", "lock *(u64 *)(r1 +0) += r2", "exit",
	}
	p, err := Disassemble(clangAssemble(t, strings.Join(lines, "\n")))
	if err != nil || len(p) != len(lines) {
		t.Fatal(p, err)
	}
	for i, ins := range p {
		if got := strings.Replace(ins.String(), "pc", "", 1); got != lines[i] {
			t.Errorf("got %q, want %q", got, lines[i])
		}
	}
}

func TestAssembleRefusesMistakes(t *testing.T) {
	for want, p := range map[string]Program{
		"instruction 2 (goto away): no such label": {Mov64(R0, 0), Goto("away")},
		`"a" is defined twice`:                     {Label("a"), Exit(), Label("a")},
		"+0): its label or map is missing":         {Goto("")},
		"]): its label or map is missing":          {MovMap(R1, nil)},
		"no such register":                         {Mov(Reg(11), 0)},
		"16 bits":                                  {Load(U8, R0, R1, 1<<15)},
		"32 signed bits":                           {{opcode: classALU | opMov, constant: 1 << 31}},
	} {
		if _, err := p.Assemble(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzDisassemble(f *testing.F) {
	for opcode := range 256 {
		f.Add([]byte{byte(opcode), 0x12, 0xfe, 0xff, 0xf1, 0, 0, 0x80, 0, 0, 0, 0, 1, 2, 3, 4})
	}
	f.Fuzz(func(t *testing.T, code []byte) {
		p, err := Disassemble(code)
		if err != nil {
			return
		}
		listing := p.String()
		again, err := p.Assemble()
		if err != nil { // a register that does not exist
			return
		}
		if p, _ = Disassemble(again); p.String() != listing || len(again) != len(code) || strings.Contains(listing, "%!") {
			t.Errorf("%x lists as\n%s\nand then as\n%s", code, listing, p)
		}
	})
}
