package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestSymbolsAgreesWithObjdump(t *testing.T) {
	path := testkit.CXX("../../../elfsym/testdata/names.cc", "-O2", "-no-pie").Path(t)
	type row struct{ Path, Func, Address, Offset string }
	rows := testkit.JSONLines[row](t, testkit.Uprobe(t, "symbols", path, "shop::price", "shop::pri*", "--json").OK(t).Stdout)
	dump := testkit.Run(t, exec.Command(testkit.NeedTool(t, "objdump"), "-dFC", path)).OK(t).Stdout
	listing := testkit.Uprobe(t, "symbols", path).OK(t).Stdout
	for _, r := range rows {
		if r.Path != path || !strings.Contains(dump, r.Address[2:]+" <"+r.Func+"> (File Offset: "+r.Offset+"):") {
			t.Errorf("objdump does not show %+v", r)
		}
		if !strings.Contains(listing, " "+r.Func+"\n") {
			t.Errorf("%s is not in the whole list:\n%s", r.Func, listing)
		}
	}
	if len(rows) != 3 {
		t.Errorf("got %+v, want three overloads", rows)
	}
}

func TestSymbolsListsUSDT(t *testing.T) {
	path := testkit.C("../../../elfsym/testdata/usdt.c", "-O2").Path(t)
	type row struct{ Func, Semaphore string }
	rows := testkit.JSONLines[row](t, testkit.Uprobe(t, "symbols", path, "--usdt", "sale", "--json").OK(t).Stdout)
	if len(rows) != 2 {
		t.Fatalf("got %+v, want 2 rows", rows)
	}
	if rows[0] != rows[1] {
		t.Errorf("the rows differ: %+v", rows)
	}
	if rows[0].Func != "usdt:shop:sale" {
		t.Errorf("the name is %q, want %q", rows[0].Func, "usdt:shop:sale")
	}
	if rows[0].Semaphore == "" {
		t.Errorf("it has no semaphore")
	}
}

func TestSymbolsTakesUSDTPatterns(t *testing.T) {
	path := testkit.C("../../../elfsym/testdata/usdt.c", "-O2").Path(t)
	for pattern, flagged := range map[string]string{"usdt:*": "*", "usdt:shop:sa*": "sale"} {
		want := testkit.Uprobe(t, "symbols", path, "--usdt", flagged).OK(t).Stdout
		if got := testkit.Uprobe(t, "symbols", path, pattern).OK(t).Stdout; got != want {
			t.Errorf("%s lists\n%s\nwant\n%s", pattern, got, want)
		}
	}
	wantFailure(t, testkit.Uprobe(t, "symbols", path, "usdt:*", "main"), 2, "one after the other")
}

func TestSymbolsKeepsOddNamesAsText(t *testing.T) {
	odd := testkit.Script("odd", `$CC -shared -fPIC -nostdlib "$1" -o "$OUT"
		objcopy --redefine-sym "work=$(printf 'w\033[2J\377')" "$OUT"`, "../../../elfsym/testdata/bare.c").Only("amd64").Path(t)
	for _, format := range []string{"--json=false", "--json"} {
		if out := testkit.Uprobe(t, "symbols", odd, format).OK(t).Stdout; strings.Contains(out, "\033") || !strings.Contains(out, `\xff`) {
			t.Errorf("%s printed %q", format, out)
		}
	}
}

func TestSymbolsWithoutPermission(t *testing.T) {
	path := filepath.Join(testkit.TempDir(t), "secret")
	if err := os.WriteFile(path, []byte("\x7fELF"), 0); err != nil {
		t.Fatal(err)
	}
	if r := testkit.UprobeAsUser(t, "symbols", path); r.Status != 1 || r.Stderr != "uprobe: cannot read "+path+": permission denied\n" {
		t.Error(r)
	}
}
