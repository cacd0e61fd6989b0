package elfsym_test

import (
	"debug/elf"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestBadFilesAreRefused(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	cut := func(size int) string {
		return edited(t, plain.Path(t), func(data []byte) []byte { return data[:(size+len(data))%len(data)] })
	}
	for path, want := range map[string]string{
		t.TempDir():                             "is a folder",
		t.TempDir() + "/gone":                   "no such file",
		fifo:                                    "is a FIFO",
		os.DevNull:                              "is a device",
		written(t, nil):                         "is empty",
		written(t, []byte("#!/bin/sh\r\necho")): `interpreter ("/bin/sh")`,
		written(t, []byte("PK\x03\x04lib/x86_64")):               "APK",
		written(t, []byte("!<arch>\n")):                          "static library",
		written(t, []byte("hello")):                              "not an ELF file",
		written(t, []byte("\x7fELF\x09 nonsense in the header")): "corrupt",
		cut(10):   "truncated",
		cut(5000): "truncated",
		cut(-1):   "truncated",
		testkit.C("testdata/bare.c", "-c").Path(t): "object file",
		unlinked.Path(t) + ".debug":                "only debug information",
	} {
		_, err := elfsym.Open(path)
		wantError(t, err, path, want)
	}
}

func TestHugeClaimedTableIsRefused(t *testing.T) {
	f := open(t, plain.Path(t))
	index := slices.IndexFunc(f.ELF().Sections, func(s *elf.Section) bool { return s.Type == elf.SHT_SYMTAB })
	_, err := elfsym.Open(edited(t, f.Path(), func(data []byte) []byte {
		order := f.ELF().ByteOrder
		order.PutUint64(data[order.Uint64(data[0x28:])+uint64(index)*64+32:], 1<<50) // sh_size
		return data
	}))
	wantError(t, err, "corrupt")
}

func TestReservedSectionHeaderIsIgnored(t *testing.T) {
	order := open(t, plain.Path(t)).ELF().ByteOrder
	f := open(t, edited(t, plain.Path(t), func(data []byte) []byte {
		header := data[order.Uint64(data[0x28:]):]
		order.PutUint32(header[4:], uint32(elf.SHT_SYMTAB))
		order.PutUint64(header[24:], 1<<30) // sh_offset
		return data
	}))
	wantAddresses(t, f, "hidden", readelfAddresses(t, plain.Path(t), "hidden"))
}

func TestOpenFileOutlivesItsPath(t *testing.T) {
	path := plain.Copy(t)
	f := open(t, path)
	move(t, clones.Copy(t), path)
	wantAddresses(t, f, "work", readelfAddresses(t, plain.Path(t), "work"))
}

// exercise asks a damaged file everything. What it does answer must hold together.
func exercise(t *testing.T, path, pattern string) {
	f, err := elfsym.Open(path)
	if err != nil {
		return
	}
	defer f.Close()
	found, _ := f.Lookup(pattern)
	functions, _ := f.Functions()
	for _, fn := range append(found, functions[:min(len(functions), 20)]...) {
		if _, err := f.Offset(fn.Address); err != nil {
			t.Errorf("%+v has no offset: %v", fn, err)
		}
		f.FunctionAt(fn.Address)
		f.IFuncSlot(fn.Address)
	}
	_, _ = f.USDT()
	_, _ = f.Libraries()
	f.Imports()
	f.BuildID()
	f.Debug()
}

func fuzzSeeds(t testing.TB) (seeds [][]byte) {
	for _, fixture := range []*testkit.Fixture{cxx, mini, linked, testkit.C("testdata/usdt.c", "-O2"), bareFor("powerpc64le-linux-gnu"), bareFor("i386-linux-gnu")} {
		data, err := os.ReadFile(fixture.Path(t))
		if err != nil {
			t.Fatal(err)
		}
		seeds = append(seeds, data)
	}
	return seeds
}

func FuzzOpen(f *testing.F) {
	for _, seed := range fuzzSeeds(f) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) { exercise(t, written(t, data), "main") })
}

func FuzzLookup(f *testing.F) {
	for _, seed := range []string{"shop::*", "a[b-a]", "<a as b>::c", "operator<< <int>", "(*", "f@*", "@", "é?", "x.cold", "\x00", ")("} {
		f.Add(seed)
	}
	file := open(f, cxx.Path(f))
	f.Fuzz(func(t *testing.T, pattern string) {
		if found, err := file.Lookup(pattern); (err == nil) == (len(found) == 0) {
			t.Errorf("%d functions and error %v", len(found), err)
		}
	})
}

func TestDamagedFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path := filepath.Join(t.TempDir(), "damaged")
	damage := func(seed []byte, rounds int, where func() int) {
		for range rounds {
			data := slices.Clone(seed)
			for range 1 + random.IntN(20) {
				data[where()] = []byte{0, 0xff, 0x7f, byte(random.Uint32())}[random.IntN(4)]
			}
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Fatal(err)
			}
			exercise(t, path, "ma*")
		}
	}
	for _, seed := range fuzzSeeds(t) {
		damage(seed, 150, func() int { return random.IntN(len(seed)) })
	}
	_, stripped := goPair(t, "go", "gomain", "", "")
	seed, err := os.ReadFile(stripped)
	if err != nil {
		t.Fatal(err)
	}
	table := open(t, stripped).ELF().Section(".gopclntab")
	header, spread := int(table.Offset), int(table.Size)
	damage(seed, 60, func() int {
		if random.IntN(20) == 0 {
			return header + random.IntN(72)
		}
		return header + random.IntN(spread)
	})
}
