package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// largeDWARF links 1,024 copies of a unit that has 115 KB of DWARF, and then the unit that holds needle.
const largeDWARF = `cd "$DIR"
for i in $(seq 270); do
	echo "struct s$i { int a; long b; const char *c; struct s$i *d; short e[$i]; double f, g, h, i, j, k; };"
	echo "static inline int get$i(struct s$i *p) { return p->a + p->e[0]; }"
	echo "__attribute__((used)) static long f$i(struct s$i *p, int n) { long t = p->b * n; return t + get$i(p); }"
done > unit.c
$CC -g -O2 -c unit.c
for i in $(seq 10); do ${CROSS}ld -r -o twice.o unit.o unit.o; mv twice.o unit.o; done
echo 'struct request { int id; }; __attribute__((noipa)) int needle(struct request *req, int n) { return req->id + n; } int main(void) { return 0; }' > main.c
$CC -g -O2 -o "$OUT" unit.o main.c
rm unit.o`

func BenchmarkLookupInLargeDWARF(b *testing.B) {
	program := testkit.Script("large", largeDWARF).Path(b)
	for _, command := range [][]string{
		{testkit.Binary(b), "vars", program, "needle"},
		{testkit.NeedTool(b, "perf"), "--buildid-dir", testkit.TempDir(b), "probe", "-x", program, "-D", "needle req->id n"},
	} {
		b.Run(command[0][strings.LastIndex(command[0], "/")+1:], func(b *testing.B) {
			for b.Loop() {
				if r := testkit.Run(b, exec.Command(command[0], command[1:]...)).OK(b); !strings.Contains(r.Stdout, "id=+0(") {
					b.Fatal(r)
				}
			}
		})
	}
}
