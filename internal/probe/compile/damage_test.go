package compile

import (
	"debug/elf"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var damageable = []*testkit.Fixture{
	testkit.C("../../test/e2e/testdata/values/values.c", "-g", "-O2"),
	testkit.Clang("../../test/e2e/testdata/values/values.c", "-gdwarf-4", "-O1", "-w"),
}

func TestDamagedDWARFGivesErrors(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, fixture := range damageable {
		path, errors := fixture.Copy(t), 0
		original, _ := os.ReadFile(path)
		w := entryOf(t, path, "main")
		functions, _ := w.File.Functions()
		sections := slices.DeleteFunc(slices.Clone(w.File.ELF().Sections), func(s *elf.Section) bool {
			return !strings.HasPrefix(s.Name, ".debug_") && s.Name != ".eh_frame"
		})
		sections = append(sections, slices.Repeat([]*elf.Section{w.File.ELF().Section(".debug_info")}, 6)...)
		for range 100 {
			damaged, s := slices.Clone(original), sections[random.IntN(len(sections))]
			for range 1 + random.IntN(6) {
				damaged[s.Offset+random.Uint64N(s.Size)] = []byte{0, 0xff, 0x80, byte(random.Uint32())}[random.IntN(4)]
			}
			if err := os.WriteFile(path, damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			w.Debug, _ = debuginfo.New(w.File)
			inlines, inlineErr := w.Debug.InlinesNamed("inlined")
			lines, lineErr := w.Debug.Line("values.c", 97)
			if inlineErr != nil || lineErr != nil {
				errors++
			}
			var sites []Where
			for _, fn := range functions {
				sites = append(sites, Where{Func: fn, Name: fn.Name, Address: fn.Address, AtEntry: true})
			}
			for _, inline := range inlines {
				sites = append(sites, Where{Address: inline.Address, Inline: &inline})
			}
			for _, line := range lines {
				sites = append(sites, Where{Address: line})
			}
			for _, site := range sites {
				site.File, site.Debug = w.File, w.Debug
				mustCompile(t, Args, site, Request{Auto: true})
				mustCompile(t, Results, site, Request{Results: true})
				_, _ = Variables(site)
				_, _ = Args(site, Request{Args: []string{"table[1]", "req->hdr->skew"}, Filter: "req.method == GET"})
			}
		}
		if errors == 0 {
			t.Error("no damage was noticed")
		}
	}
}
