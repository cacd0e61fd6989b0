package cfi

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

// tablesOf reads the same bytes in every way: as a header with entries after it, and as each kind of section.
func tablesOf(data []byte, address uint64) []*Table {
	memory := func(at, size uint64) []byte {
		rest := data[min(at-address, uint64(len(data))):]
		return rest[:min(size, uint64(len(rest)))]
	}
	header := elf.FileHeader{Class: elf.ELFCLASS64, ByteOrder: binary.LittleEndian}
	segment := &elf.Prog{ProgHeader: elf.ProgHeader{Type: elf.PT_GNU_EH_FRAME, Vaddr: address, Filesz: uint64(len(data))}}
	section := &elf.Section{SectionHeader: elf.SectionHeader{Name: ".eh_frame", Addr: address, Size: uint64(len(data))}}
	return []*Table{
		EHFrame(&elf.File{FileHeader: header, Progs: []*elf.Prog{segment}}, memory),
		EHFrame(&elf.File{FileHeader: header, Sections: []*elf.Section{section}}, memory),
		DebugFrame(little64, data),
	}
}

// exercise asks the tables all that can be asked, and returns how many rows they gave and refused.
func exercise(t *testing.T, data []byte, address uint64) (rows, malformed int) {
	for _, table := range tablesOf(data, address) {
		for i := range min(table.count, 100) {
			start := table.index(i).start
			table.NextStart(start)
			fde, err := table.Find(start)
			var row Row
			if err == nil {
				if start < fde.Start || start >= fde.End {
					t.Fatalf("asked for %#x, and got %#x..%#x", start, fde.Start, fde.End)
				}
				row, err = fde.RowAt(fde.Start + (fde.End-fde.Start)/2)
			}
			switch {
			case err == nil:
				rows++
			case errors.Is(err, ErrMalformed):
				malformed++
			case !errors.Is(err, ErrNotCovered):
				t.Fatalf("unexpected error: %v", err)
			}
			_, _ = little64.Evaluate(row.Expression, fakeThread{})
			for _, rule := range row.Rules {
				_, _ = little64.Evaluate(rule.Expression, fakeThread{}, 0)
			}
		}
	}
	return rows, malformed
}

// samples returns a real .eh_frame_hdr with the .eh_frame after it, that .eh_frame alone, and a .debug_frame.
func samples(t testing.TB) (tables [][]byte, address uint64) {
	f := open(t, gccDebugFrame.Path(t))
	header, frames := f.Section(".eh_frame_hdr"), f.Section(".eh_frame")
	both := Segments(f)(header.Addr, frames.Addr+frames.Size-header.Addr)
	return [][]byte{both, sectionData(t, f, ".eh_frame"), sectionData(t, f, ".debug_frame")}, header.Addr
}

func TestDamagedTables(t *testing.T) {
	tables, address := samples(t)
	random := rand.New(rand.NewPCG(1, 2))
	for i, table := range tables {
		var rows, malformed int
		for range 3000 {
			data := slices.Clone(table[:len(table)-random.IntN(8)])
			for range 1 + random.IntN(4) {
				data[random.IntN(len(data))] = byte(random.Uint32())
			}
			good, bad := exercise(t, data, address)
			rows += good
			malformed += bad
		}
		if rows == 0 {
			t.Errorf("sample %d never gave a row", i)
		}
		if malformed == 0 {
			t.Errorf("the damage to sample %d was never noticed", i)
		}
	}
}

func FuzzTables(f *testing.F) {
	tables, address := samples(f)
	for _, table := range tables {
		f.Add(table)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		exercise(t, data, address)
		_, _ = little64.Evaluate(data, fakeThread{}, 0)
	})
}
