package cfi

import (
	"debug/elf"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// registerNames lists the registers as readelf names them, in the order of their DWARF numbers.
var registerNames = map[elf.Machine][]string{
	elf.EM_X86_64: strings.Fields("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15"),
	elf.EM_386:    strings.Fields("eax ecx edx ebx esp ebp esi edi"),
	elf.EM_AARCH64: strings.Fields("x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 " +
		"x20 x21 x22 x23 x24 x25 x26 x27 x28 x29 x30 sp"),
}

func open(t testing.TB, path string) *elf.File {
	t.Helper()
	f, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func sectionData(t testing.TB, f *elf.File, name string) []byte {
	t.Helper()
	data, err := f.Section(name).Data()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// readelf returns readelf's rows for one section of a file.
func readelf(t *testing.T, path, section string) string {
	t.Helper()
	tool := testkit.NeedTool(t, "readelf")
	listing, err := exec.Command(tool, "--debug-dump=frames-interp,no-follow-links", path).Output()
	if err != nil {
		t.Fatal(err)
	}
	_, rows, _ := strings.Cut(string(listing), "Contents of the "+section+" section")
	rows, _, _ = strings.Cut(rows, "Contents of the ")
	return rows
}

func TestEHFrameAgreesWithReadelf(t *testing.T) {
	for _, path := range []string{
		"/usr/lib/x86_64-linux-gnu/libc.so.6", "/usr/lib32/libc.so.6", "/usr/aarch64-linux-gnu/lib/libc.so.6",
	} {
		t.Run(path, func(t *testing.T) {
			testkit.NeedFile(t, path)
			listing := readelf(t, path, ".eh_frame")
			const atLeast = 10000

			f := open(t, path)
			f.Sections = nil
			compare(t, f, EHFrame(f, Segments(f)), listing, atLeast)

			f = open(t, path)
			f.Progs = slices.DeleteFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_GNU_EH_FRAME })
			compare(t, f, EHFrame(f, Segments(f)), listing, atLeast)
		})
	}
}

const debugFrameOnly = " -O2 -g -fno-asynchronous-unwind-tables -fno-unwind-tables -ffunction-sections" +
	` -Wl,--gc-sections testdata/frames.c -o "$OUT"`

var (
	gccDebugFrame   = testkit.Script("frames", "gcc"+debugFrameOnly, "testdata/frames.c").Needs("gcc")
	clangDebugFrame = testkit.Script("frames", "clang -gdwarf64"+debugFrameOnly, "testdata/frames.c").Needs("clang")
	signingProgram  = testkit.Script("frames", "aarch64-linux-gnu-gcc -mbranch-protection=pac-ret"+debugFrameOnly,
		"testdata/frames.c").Needs("aarch64-linux-gnu-gcc")
)

func TestDebugFrameAgreesWithReadelf(t *testing.T) {
	fixtures := map[string]*testkit.Fixture{"gcc": gccDebugFrame, "clang": clangDebugFrame, "arm64": signingProgram}
	for name, fixture := range fixtures {
		t.Run(name, func(t *testing.T) {
			path := fixture.Path(t)
			f := open(t, path)
			table := DebugFrame(FormatOf(f), sectionData(t, f, ".debug_frame"))
			compare(t, f, table, readelf(t, path, ".debug_frame"), 5)
			if _, err := table.Find(1); err == nil {
				t.Error("the entry of a discarded function covers the first addresses")
			}
		})
	}
}

func TestSignedReturnAddress(t *testing.T) {
	f := open(t, signingProgram.Path(t))
	table := DebugFrame(FormatOf(f), sectionData(t, f, ".debug_frame"))
	fde, err := table.Find(f.Section("signs").Addr)
	if err != nil {
		t.Fatal(err)
	}
	// The first instruction signs the address, and the one before the return checks it.
	for address, want := range map[uint64]bool{fde.Start: false, fde.Start + 4: true, fde.End - 4: false} {
		row, err := fde.RowAt(address)
		if err != nil {
			t.Fatal(err)
		}
		if row.Signed != want {
			t.Errorf("at +%d, Signed is %v", address-fde.Start, row.Signed)
		}
	}
}

var (
	entryLine = regexp.MustCompile(` (?:CIE|FDE .*pc=(\w+)\.\.(\w+))`)
	// readelf follows the number of a register with its name, as in "r5 (rdi)".
	registerAlias = regexp.MustCompile(` \(\w+\)`)
)

func hex(text string) uint64 {
	value, _ := strconv.ParseUint(text, 16, 64)
	return value
}

// compare checks the extent of every FDE in a listing, and every rule of every row.
func compare(t *testing.T, f *elf.File, table *Table, listing string, atLeast int) {
	t.Helper()
	var fde FDE
	var columns []string
	rows := 0
	for line := range strings.Lines(registerAlias.ReplaceAllString(listing, "")) {
		fields := strings.Fields(line)
		switch {
		case len(fields) < 2:
		case strings.Contains(line, " CIE") || strings.Contains(line, " FDE"):
			m := entryLine.FindStringSubmatch(line)
			start, end := hex(m[1]), hex(m[2])
			fde = FDE{}
			if start == 0 || start == end {
				continue
			}
			fde, _ = table.Find(end - 1)
			if fde.Start != start || fde.End != end {
				t.Fatalf("got %#x..%#x for %s", fde.Start, fde.End, line)
			}
		case fields[0] == "LOC":
			columns = fields[1:]
		case fde.Start <= hex(fields[0]) && hex(fields[0]) < fde.End:
			if err := compareRow(fde, registerNames[f.Machine], columns, fields); err != nil {
				t.Fatalf("%v in %v %s", err, columns, line)
			}
			rows++
		}
	}
	if rows < atLeast {
		t.Fatalf("only %d rows were compared", rows)
	}
}

func compareRow(fde FDE, names, columns, fields []string) error {
	address := hex(fields[0])
	row, err := fde.RowAt(address)
	if err != nil {
		return err
	}
	if frame, _ := fde.FrameAt(address); frame != row.Frame {
		return fmt.Errorf("FrameAt gives %+v, but RowAt %+v", frame, row.Frame)
	}
	for i, column := range columns {
		var got string
		switch number := slices.Index(names, column); {
		case column == "CFA" && row.Computed:
			got = "exp"
		case column == "CFA":
			got = fmt.Sprintf("%s%+d", names[row.Register], row.Offset)
		case column == "ra":
			got = describe(row.Rules[row.ReturnColumn])
		case number >= 0:
			got = describe(row.Rules[number])
		default:
			continue // a vector register
		}
		if got != fields[i+1] {
			return fmt.Errorf("got %s for %s", got, column)
		}
	}
	return nil
}

// describe writes a rule as readelf does.
func describe(rule Rule) string {
	switch rule.Kind {
	case SameValue:
		return "s"
	case Offset:
		return fmt.Sprintf("c%+d", rule.Operand)
	case ValOffset:
		return fmt.Sprintf("v%+d", rule.Operand)
	case Register:
		return fmt.Sprintf("r%d", rule.Operand)
	case Expression:
		return "exp"
	case ValExpression:
		return "vexp"
	default:
		return "u"
	}
}
