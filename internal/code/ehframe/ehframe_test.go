package ehframe

import (
	"debug/elf"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/testkit"
)

func memoryOf(t *testing.T, f *elf.File) Memory {
	t.Helper()
	segments := map[uint64][]byte{}
	for _, p := range f.Progs {
		if p.Type == elf.PT_LOAD {
			segments[p.Vaddr] = make([]byte, p.Filesz)
			if _, err := p.ReadAt(segments[p.Vaddr], 0); err != nil {
				t.Fatal(err)
			}
		}
	}
	return func(address, size uint64) []byte {
		for start, data := range segments {
			if at := address - start; at < uint64(len(data)) {
				return data[at:min(at+size, uint64(len(data)))]
			}
		}
		return nil
	}
}

var (
	recordLine = regexp.MustCompile(` (?:CIE|FDE .*pc=(\w+)\.\.(\w+))`)
	rowLine    = regexp.MustCompile(`^([0-9a-f]{8,16}) (exp|(\w+)([+-]\d+)) `)
)

func TestAgreesWithReadelf(t *testing.T) {
	for path, registers := range map[string]map[string]uint64{
		"/usr/lib/x86_64-linux-gnu/libc.so.6":  {"rsp": 7, "rbp": 6},
		"/usr/lib32/libc.so.6":                 {"esp": 4, "ebp": 5},
		"/usr/aarch64-linux-gnu/lib/libc.so.6": {"sp": 31, "x29": 29},
	} {
		testkit.NeedFile(t, path)
		listing, err := exec.Command(testkit.NeedTool(t, "readelf"), "--debug-dump=frames-interp,no-follow-links", path).Output()
		if err != nil {
			t.Fatal(err)
		}
		f, err := elf.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		memory := memoryOf(t, f)
		indexed := New(f, memory)
		f.Progs = slices.DeleteFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_GNU_EH_FRAME })
		for name, table := range map[string]*Table{"with an index": indexed, "without": New(f, memory)} {
			if err := compare(table, string(listing), registers); err != nil {
				t.Errorf("%s, %s: %v", path, name, err)
			}
		}
	}
}

func compare(table *Table, listing string, registers map[string]uint64) error {
	var function Function
	rows := 0
	for line := range strings.Lines(listing) {
		if m := rowLine.FindStringSubmatch(line); m != nil {
			address, _ := strconv.ParseUint(m[1], 16, 64)
			if address >= function.End {
				continue
			}
			offset, _ := strconv.ParseInt(m[4], 10, 64)
			register, named := registers[m[3]]
			frame, ok := function.FrameAt(address)
			if rows++; !ok || frame.Computed != (m[2] == "exp") || !frame.Computed && (frame.Offset != offset || named && frame.Register != register) {
				return fmt.Errorf("got %+v for %s", frame, line)
			}
		} else if m := recordLine.FindStringSubmatch(line); m != nil {
			start, _ := strconv.ParseUint(m[1], 16, 64)
			end, _ := strconv.ParseUint(m[2], 16, 64)
			if function = (Function{}); start == end {
				continue
			}
			if function, _ = table.Find(end - 1); function.Start != start || function.End != end {
				return fmt.Errorf("got %#x..%#x for %s", function.Start, function.End, line)
			}
		}
	}
	if rows < 10000 {
		return fmt.Errorf("only %d rows were compared", rows)
	}
	return nil
}
