package elfsym_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

// manyFunctions has count functions of 16 bytes, alternately fn_N and the C++ big::fn_N(int).
func manyFunctions(count int) *testkit.Fixture {
	return testkit.Script("many", fmt.Sprintf(`awk 'BEGIN { for (i = 0; i < %d; i++) {
		name = "fn_" i; if (i %% 2) name = "_ZN3big" length(name) name "Ei"
		printf ".type %%s, %%%%function\n%%s: .zero 16\n.size %%s, 16\n", name, name, name
	} }' | $CC -xassembler - -nostdlib -static -Wl,-e,0 -o "$OUT"`, count)).Needs("gcc")
}

func TestLookupDoesNotLoadTheTable(t *testing.T) {
	path := manyFunctions(100_000).Path(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f := open(t, path)
	fn := lookup(t, f, "big::fn_77777")[0]
	holder, _ := f.FunctionAt(fn.Address + 3)
	runtime.ReadMemStats(&after)
	if holder != fn || fn.Name != "big::fn_77777(int)" {
		t.Errorf("found %+v, held by %+v", fn, holder)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
}

// Names that straddle the pieces in which a table is read must be found like any other.
func TestStreamedSearchMissesNothing(t *testing.T) {
	f := open(t, manyFunctions(100_000).Path(t))
	start := elfsym.Address(f.ELF().Section(".text").Addr)
	found := lookup(t, f, "*fn_*")
	if len(found) != 100_000 {
		t.Fatalf("found %d", len(found))
	}
	for i, fn := range found {
		if name := fmt.Sprintf([]string{"fn_%d", "big::fn_%d(int)"}[i%2], i); fn.Name != name || fn.Address != start+elfsym.Address(16*i) {
			t.Fatalf("function %d is %+v", i, fn)
		}
	}
}

// A file that is asked often builds an index, and must then answer as it did before.
func TestIndexedSearchMissesNothing(t *testing.T) {
	f := open(t, manyFunctions(100_000).Path(t))
	start := elfsym.Address(f.ELF().Section(".text").Addr)
	for i := 0; i < 100_000; i += 41 {
		name := fmt.Sprintf([]string{"fn_%d", "big::fn_%d"}[i%2], i)
		if found := lookup(t, f, name); len(found) != 1 || found[0].Address != start+elfsym.Address(16*i) {
			t.Fatalf("%s is %+v", name, found)
		}
	}
	for pattern, want := range map[string]int{"*fn_*": 100_000, "*_9999*": 11, "f*": 50_000} {
		if found := lookup(t, f, pattern); len(found) != want {
			t.Errorf("%s matches %d functions, want %d", pattern, len(found), want)
		}
	}
}

func BenchmarkSymbols(b *testing.B) {
	for _, count := range []int{100_000, 1_000_000} {
		fixture := manyFunctions(count)
		for _, c := range []struct{ name, pattern string }{
			{"exact", "fn_77776"}, {"demangled", "big::fn_77777"}, {"glob", "fn_7777*"}, {"typo", "fm_77776"}, {"all", "*"},
		} {
			b.Run(fmt.Sprintf("%s/%d", c.name, count), func(b *testing.B) {
				path := fixture.Path(b)
				b.ReportAllocs()
				for b.Loop() {
					f, err := elfsym.Open(path)
					if err != nil {
						b.Fatal(err)
					}
					if _, err := f.Lookup(c.pattern); (err != nil) != (c.name == "typo") {
						b.Fatal(err)
					}
					f.Close()
				}
			})
		}
	}
}
