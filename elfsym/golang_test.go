package elfsym_test

import (
	"debug/elf"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

const oldGo = "/usr/lib/go-1.19/bin/go"

// goPair builds $OUT.full and, by stripping it, a twin with the same addresses.
func goPair(t *testing.T, tool, dir, env, flags string) (full, stripped string) {
	recipe := `unset GOROOT GOFLAGS GOTOOLCHAIN; GO111MODULE=off ` + env + " " + tool + ` build ` + flags + ` -o "$OUT.full" "$1"; objcopy -S "$OUT.full" "$OUT"`
	stripped = testkit.Script(dir, recipe, "testdata/"+dir+"/main.go").Needs(tool, "objcopy").Path(t)
	return stripped + ".full", stripped
}

// checkGoTable compares the names from the pclntab with go tool nm's for the unstripped twin.
func checkGoTable(t *testing.T, full, stripped string) {
	t.Helper()
	names := map[elfsym.Address][]string{}
	for line := range strings.Lines(run(t, "go", "tool", "nm", full)) {
		if fields := strings.SplitN(strings.TrimSpace(line), " ", 3); len(fields) == 3 && strings.EqualFold(fields[1], "t") {
			at := elfsym.Address(hex(t, fields[0]))
			names[at] = append(names[at], fields[2])
		}
	}
	f := open(t, stripped)
	if f.ELF().SectionByType(elf.SHT_SYMTAB) != nil {
		t.Fatal("not stripped")
	}
	functions, err := f.Functions()
	if err != nil || len(functions) < 900 {
		t.Fatalf("%d functions, %v", len(functions), err)
	}
	for _, fn := range functions {
		start, _, _ := strings.Cut(fn.Linkage, "[") // older tables abbreviate type arguments
		start, _, _ = strings.Cut(start, "·")
		if !slices.ContainsFunc(names[fn.Address], func(name string) bool { return strings.HasPrefix(name, start) }) {
			t.Fatalf("%s is at %v, where nm has %v", fn.Linkage, fn.Address, names[fn.Address])
		}
	}
}

func TestGo(t *testing.T) {
	for name, c := range map[string]struct{ tool, env, flags string }{
		"current":     {"go", "", ""},
		"current pie": {"go", "", "-buildmode=pie"},
		"1.19":        {oldGo, "", ""},
		"1.19 pie":    {oldGo, "", "-buildmode=pie"},
	} {
		t.Run(name, func(t *testing.T) {
			full, stripped := goPair(t, c.tool, "gomain", c.env, c.flags)
			checkGoTable(t, full, stripped)
			for _, path := range []string{full, stripped} {
				checkNames(t, path, full, map[string]string{
					"main.(*cart).add":   `main\.\(\*cart\)\.add`,
					"main.cart.total":    `main\.cart\.total`,
					"main.(*cart).total": `main\.\(\*cart\)\.total`,
					"main.(*cart).*":     `main\.\(\*cart\)\..*`,
					"main.twice":         `main\.twice\[go\.shape\..*`,
					"main.cold":          `main\.cold`,
					"main.co*":           `main\.cold`,
					"runtime.args":       `runtime\.args`,          // Go, with a wrapper for assembly to call
					"runtime.asminit":    `runtime\.asminit\.abi0`, // assembly
					"runtime.asmcgocall": `runtime\.asmcgocall\.abi0`,
				})
				f := open(t, path)
				if fn := lookup(t, f, "main.(*cart).total")[0]; !fn.Wrapper || !f.IsGo(fn.Address) {
					t.Errorf("%+v is not a Go wrapper", fn)
				}
				if fn := lookup(t, f, "main.cold")[0]; fn.Kind != elfsym.Func || fn.Wrapper || fn.Name != "main.cold" {
					t.Errorf("main.cold is %+v", fn)
				}
				_, err := f.Lookup("main.(*art).add")
				wantError(t, err, "did you mean main.(*cart).add")
				_, err = f.Lookup("add")
				wantError(t, err, "main.(*cart).add")
			}
		})
	}
}

func TestCgo(t *testing.T) {
	for name, c := range map[string]struct{ tool, flags string }{
		"external":     {"go", ""},
		"internal":     {"go", "-ldflags=-linkmode=internal"},
		"pie":          {"go", "-buildmode=pie"},
		"pie lld":      {"go", "-buildmode=pie -ldflags=-extldflags=-fuse-ld=lld"},
		"1.19":         {oldGo, ""},
		"1.19 pie":     {oldGo, "-buildmode=pie"},
		"1.19 pie lld": {oldGo, "-buildmode=pie -ldflags=-extldflags=-fuse-ld=lld"},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.NeedTool(t, "ld.lld")
			full, stripped := goPair(t, c.tool, "cgomain", "CGO_ENABLED=1", c.flags)
			checkGoTable(t, full, stripped)
			f := open(t, stripped)
			inGo, inC := readelfAddresses(t, full, `main\.inGo`), readelfAddresses(t, full, "in_c")
			wantAddresses(t, f, "main.inGo", inGo)
			if !f.IsGo(inGo[0]) || f.IsGo(inC[0]) {
				t.Errorf("IsGo is %v for Go and %v for C", f.IsGo(inGo[0]), f.IsGo(inC[0]))
			}
		})
	}
}

func TestGoForOtherMachines(t *testing.T) {
	for arch, format := range map[string]string{"386": "elf32-i386", "s390x": "elf64-s390"} {
		t.Run(arch, func(t *testing.T) {
			testkit.NeedTool(t, "objcopy")
			testkit.NeedFeature(t, "an objcopy for other architectures (binutils-multiarch)", "sh", "-c", "objcopy --help | grep -w "+format)
			full, stripped := goPair(t, "go", "gomain", "GOARCH="+arch, "")
			checkGoTable(t, full, stripped)
		})
	}
}

func TestGoWithoutSectionHeaders(t *testing.T) {
	full, stripped := goPair(t, "go", "gomain", "", "")
	f := open(t, edited(t, stripped, withoutSectionHeaders))
	wantAddresses(t, f, "main.cold", readelfAddresses(t, full, `main\.cold`))
}
