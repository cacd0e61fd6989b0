package elfsym_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func plainWith(flags ...string) *testkit.Fixture {
	return testkit.C("testdata/plain.c", append([]string{"testdata/namesake.c", "-O2"}, flags...)...)
}

// plainThen builds the plain program with DWARF as $DIR/full, copies it to $OUT and runs a recipe.
func plainThen(recipe string) *testkit.Fixture {
	return testkit.Script("plain", `$CC -O2 -g -Wl,--build-id "$@" -o "$DIR/full"; cp "$DIR/full" "$OUT"; cd "$DIR"; `+recipe,
		"testdata/plain.c", "testdata/namesake.c").Needs("gcc", "objcopy")
}

func bareFor(target string, flags ...string) *testkit.Fixture {
	return testkit.Clang("testdata/bare.c", append([]string{"--target=" + target, "-O1", "-nostdlib", "-static", "-fuse-ld=lld"}, flags...)...).Needs("ld.lld")
}

var plain = plainWith()

// checkAgainstObjdump compares the offset of every function, and checks that objdump knows of none that is missing.
func checkAgainstObjdump(t *testing.T, path string) {
	f := open(t, path)
	functions, err := f.Functions()
	if err != nil || len(functions) == 0 {
		t.Fatalf("%d functions, %v", len(functions), err)
	}
	labels, known := objdumpLabels(t, path), map[elfsym.Address]bool{}
	for _, fn := range functions {
		value := fn.Address - elfsym.Address(fn.LocalEntry)
		known[value] = true
		label, ok := labels[value]
		if !ok && f.Debug() != nil && f.DebugPath() != f.Path() && fn.Version == "" {
			continue // only the debug file names it
		}
		if !ok {
			t.Fatalf("objdump has nothing at %v, where %s is", value, fn.Linkage)
		}
		offset, err := f.Offset(fn.Address)
		if want := label.offset + elfsym.Offset(fn.LocalEntry); err != nil || offset != want {
			t.Fatalf("%s is at offset %v (%v), want %v", fn.Linkage, offset, err, want)
		}
		if back, err := f.Address(offset); err != nil || back != fn.Address {
			t.Fatalf("offset %v is address %v (%v), want %v", offset, back, err, fn.Address)
		}
		if at, ok := f.FunctionAt(fn.Address); !ok || at.Address != fn.Address {
			t.Fatalf("FunctionAt(%v) = %+v, want %s", fn.Address, at, fn.Linkage)
		}
	}
	for _, row := range readelfFunctions(t, path) {
		if !known[elfsym.Address(row.value)] && !known[elfsym.Address(row.value&^1)] {
			t.Errorf("%s at %#x is missing", row.name, row.value)
		}
	}
}

func TestOffsetsInEveryLayout(t *testing.T) {
	for name, fixture := range map[string]*testkit.Fixture{
		"pie":          plain,
		"no-pie":       plainWith("-fno-pie", "-no-pie"),
		"static":       plainWith("-static"),
		"static-pie":   plainWith("-static-pie"),
		"shared":       plainWith("-shared", "-fPIC"),
		"lld":          plainWith("-fuse-ld=lld").Needs("ld.lld"),
		"mold":         plainWith("-fuse-ld=mold").Needs("mold"),
		"gold":         plainWith("-fuse-ld=gold").Needs("ld.gold"),
		"prelinked":    plainWith("-shared", "-fPIC", "-Wl,-Ttext-segment=0x10000000"),
		"two segments": plainWith("-g", "-DFAR", "-Wl,--section-start=.far=0x800000"),
		"patchelf":     plainThen(`patchelf --set-rpath "$(printf %05000d 0)" plain`).Needs("patchelf"),
		"bolt": testkit.Script("plain", `$CC -O2 -Wl,-q "$@" -o "$DIR/in"; llvm-bolt-16 "$DIR/in" -o "$OUT"`,
			"testdata/plain.c", "testdata/namesake.c").Needs("llvm-bolt-16"),
		"i386":              bareFor("i386-linux-gnu"),
		"arm64":             bareFor("aarch64-linux-gnu"),
		"thumb":             bareFor("arm-linux-gnueabihf", "-mthumb", "-march=armv7-a"),
		"ppc64le":           bareFor("powerpc64le-linux-gnu"),
		"riscv64":           bareFor("riscv64-linux-gnu", "-mno-relax"),
		"big-endian 32-bit": bareFor("mips-linux-gnu", "-Wl,-e,_start", "-fno-pic", "-mno-abicalls"),
	} {
		t.Run(name, func(t *testing.T) { checkAgainstObjdump(t, fixture.Path(t)) })
	}
}

func TestOffsetsInSystemFiles(t *testing.T) {
	for _, name := range []string{"bash", "libc", "libstdc++", "/usr/bin/python3", "/usr/lib32/libc.so.6", "/usr/s390x-linux-gnu/lib/libm.so.6"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkAgainstObjdump(t, systemFile(t, name))
		})
	}
}

func TestForeignLibcMatchesReadelf(t *testing.T) {
	for _, triple := range []string{"arm-linux-gnueabihf", "aarch64-linux-gnu", "powerpc64le-linux-gnu", "riscv64-linux-gnu", "s390x-linux-gnu"} {
		t.Run(triple, func(t *testing.T) {
			path := systemFile(t, "/usr/"+triple+"/lib/libc.so.6")
			f := open(t, path)
			for _, row := range readelfFunctions(t, path) {
				want := elfsym.Symbol{Address: elfsym.Address(row.value), Size: row.size, Weak: row.weak, Hidden: !strings.Contains(row.name, "@@")}
				if row.kind == "IFUNC" {
					want.Kind = elfsym.IFunc
				}
				if row.localEntry {
					want.Address, want.Size, want.LocalEntry = want.Address+8, want.Size-8, 8
				}
				if strings.HasPrefix(triple, "arm") {
					want.Address, want.Thumb = want.Address&^1, row.value&1 == 1
				}
				want.Name, want.Version, _ = strings.Cut(strings.Replace(row.name, "@@", "@", 1), "@")
				want.Linkage = want.Name
				if got := lookup(t, f, row.name); !slices.Equal(got, []elfsym.Symbol{want}) {
					t.Fatalf("%s is %+v, want %+v", row.name, got, want)
				}
			}
		})
	}
}

func TestFileWithoutSectionHeaders(t *testing.T) {
	for _, style := range []string{"gnu", "sysv"} {
		full := plainWith("-shared", "-fPIC", "-s", "-Wl,--hash-style="+style).Path(t)
		want, _ := open(t, full).Functions()
		f := open(t, edited(t, full, withoutSectionHeaders))
		if got, err := f.Functions(); err != nil || len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s hash: got %v, %v; want %v", style, got, err, want)
		}
		if got := f.Needed(); !slices.Equal(got, []string{"libc.so.6"}) {
			t.Errorf("%s hash: needs %v", style, got)
		}
	}
}

func TestOnlyCodeHasOffsets(t *testing.T) {
	f := open(t, plain.Path(t))
	counter, ok := f.Variable("counter")
	if !ok {
		t.Fatal("no variable")
	}
	_, err := f.Offset(counter.Address)
	wantError(t, err, "not in an executable segment")
	_, err = f.Address(1 << 40)
	wantError(t, err, "not in an executable segment")

	value := make([]byte, 4)
	if _, err := f.ReadAt(value, counter.Address); err != nil || f.ELF().ByteOrder.Uint32(value) != 1 {
		t.Errorf("counter holds %v, %v", value, err)
	}
	code, _ := f.Segment(lookup(t, f, "main")[0].Address)
	if n, err := f.ReadAt(value, code.Address+elfsym.Address(code.Size)-1); n != 1 || !errors.Is(err, io.EOF) {
		t.Errorf("a read across the segment's end gave %d, %v", n, err)
	}
}

func TestUSDTMatchesReadelf(t *testing.T) {
	const source = "testdata/usdt.c"
	moved := testkit.Script("usdt", `$CC -O2 "$1" -o "$DIR/in"; objcopy --change-addresses 0x100000 "$DIR/in" "$OUT"`, source)
	for name, c := range map[string]struct {
		path  func(testing.TB) string
		moved uint64
	}{
		"pie":       {path: testkit.C(source, "-O2").Path},
		"lld":       {path: testkit.C(source, "-O2", "-fuse-ld=lld").Needs("ld.lld").Path},
		"prelinked": {moved.Path, 0x100000},
		"python3":   {path: func(t testing.TB) string { return systemFile(t, "/usr/bin/python3") }},
	} {
		t.Run(name, func(t *testing.T) {
			path := c.path(t)
			f := open(t, path)
			fileOffset := func(address uint64) elfsym.Offset {
				for _, s := range f.ELF().Sections {
					if s.Addr != 0 && s.Addr <= address && address < s.Addr+s.Size {
						return elfsym.Offset(address - s.Addr + s.Offset)
					}
				}
				return 0
			}
			var want []elfsym.USDT
			for _, note := range strings.Split(run(t, "readelf", "-n", path), "Provider: ")[1:] {
				var probe elfsym.USDT
				var site, base, semaphore uint64
				if _, err := fmt.Sscanf(note, "%s\n Name: %s\n Location: %v, Base: %v, Semaphore: %v", &probe.Provider, &probe.Name, &site, &base, &semaphore); err != nil {
					t.Fatal(err)
				}
				_, args, _ := strings.Cut(note, "Arguments: ")
				probe.Args, _, _ = strings.Cut(args, "\n")
				probe.Address, probe.Offset, probe.Semaphore = elfsym.Address(site+c.moved), fileOffset(site+c.moved), fileOffset(semaphore+c.moved)
				if name == "lld" { // it puts so small a program's RELRO and data on one page of the file
					probe.ManualSemaphore = elfsym.Address(semaphore)
				}
				want = append(want, probe)
			}
			got, err := f.USDT()
			if err != nil {
				t.Fatal(err)
			}
			if len(got) < 3 {
				t.Fatalf("got only %+v", got)
			}
			if got[0].Semaphore == 0 {
				t.Errorf("%+v has no semaphore", got[0])
			}
			if !slices.Equal(got, want) {
				t.Errorf("got %+v\nwant %+v", got, want)
			}
		})
	}
}
