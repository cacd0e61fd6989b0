package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// A kernel return probe sees every return, however a function leaves. So on a program that is safe under
// both methods, it is an independent account of what probes on the exits must find.

const (
	oracleScript = `upper() { local word=$1; echo "${word^^} $((${#word} + 2))"; }
for word in one two three; do upper $word; done
declare -A ages=([ann]=1 [bob]=2); for name in "${!ages[@]}"; do printf '%s=%d\n' $name ${ages[$name]}; done
case abc in a*) echo glob;; esac; [[ abc =~ b ]] && echo regex`
	oracleQuery = `create table t(a integer primary key, b text); insert into t(b) values('x'), ('yy'), ('zzz');
create index i on t(b); select count(*), max(b) from t where length(b) > 1 order by 1;`

	maxUntimedShare = 0.02
)

// graphCall is a line of the JSON of graph.
type graphCall struct {
	Type, Func string
	ID, Parent int
	Untimed    bool `json:"tail_call"`
	Ret        json.RawMessage
}

func TestExitsAgreeWithKernelReturnProbes(t *testing.T) {
	testkit.NeedHostTracing(t)
	for _, c := range []struct {
		program, probed string
		args            []string
		// varies matches the functions whose results differ from run to run.
		varies string
	}{
		{"bash", "bash", []string{"--norc", "-c", oracleScript}, `rand|^shell_initialize$`},
		{"sqlite3", "libsqlite3.so.0", []string{":memory:", oracleQuery}, `^$`},
		{"sort", "libc.so.6", []string{"-S", "1M", "--parallel=1", "/etc/passwd"}, `phys_pages|sysconf`},
	} {
		t.Run(c.probed, func(t *testing.T) {
			dir := copyWithLibraries(t, testkit.NeedTool(t, c.program))
			command := append([]string{filepath.Join(dir, c.program)}, c.args...)
			byKernel := traceEveryFunction(t, "kernel", filepath.Join(dir, c.probed), command)
			byExits := traceEveryFunction(t, "exits", filepath.Join(dir, c.probed), command)
			compareCalls(t, byKernel, byExits, regexp.MustCompile(c.varies))
		})
	}
}

// copyWithLibraries returns a folder with private copies of a program and of the libraries that it links.
func copyWithLibraries(t *testing.T, program string) string {
	t.Helper()
	dir := testkit.TempDir(t)
	listing := testkit.Run(t, exec.Command(testkit.NeedTool(t, "ldd"), program)).OK(t).Stdout
	files := []string{program}
	for _, match := range regexp.MustCompile(`=> (/\S+)`).FindAllStringSubmatch(listing, -1) {
		files = append(files, match[1])
	}
	testkit.Run(t, exec.Command("cp", append([]string{"-L", "-t", dir}, files...)...)).OK(t)
	return dir
}

// traceEveryFunction returns the calls in the order of their entries. Addresses are the same in every run.
func traceEveryFunction(t *testing.T, method, file string, command []string) []graphCall {
	t.Helper()
	output := filepath.Join(t.TempDir(), "calls.json")
	args := []string{
		"-R", testkit.Binary(t), "graph", file, "*", "--return-method", method,
		"--no-args", "--ret", "x64", "--buffer", "32M", "--json", "-o", output, "--",
	}
	cmd := exec.Command(testkit.NeedTool(t, "setarch"), append(args, command...)...)
	cmd.Env = []string{"LD_LIBRARY_PATH=" + filepath.Dir(file), "LANG=C.UTF-8", "HOME=" + filepath.Dir(file), "PATH=/bin"}
	if result := testkit.Run(t, cmd).OK(t); !strings.Contains(result.Stderr, "none lost") {
		t.Fatal("events were lost:", result)
	}
	content, err := os.ReadFile(output)
	if err != nil {
		t.Fatal(err)
	}
	var calls []graphCall
	for _, row := range testkit.JSONLines[graphCall](t, string(content)) {
		if row.Type == "return" {
			t.Errorf("with %s, %s returned without an entry", method, row.Func)
		}
		if row.ID != 0 {
			calls = append(calls, row)
		}
	}
	slices.SortFunc(calls, func(a, b graphCall) int { return a.ID - b.ID })
	return calls
}

func compareCalls(t *testing.T, byKernel, byExits []graphCall, varies *regexp.Regexp) {
	t.Helper()
	// A function that starts with an instruction that cannot be probed may suit one method only.
	byKernel, byExits = onlyFunctionsOf(byKernel, byExits), onlyFunctionsOf(byExits, byKernel)
	if len(byKernel) < 1000 {
		t.Fatalf("only %d calls were traced", len(byKernel))
	}
	if len(byKernel) != len(byExits) {
		t.Errorf("kernel return probes saw %d calls, and exits %d", len(byKernel), len(byExits))
	}
	untimed, wrong := map[int]bool{}, 0
	for i := 0; i < min(len(byKernel), len(byExits)) && wrong < 10; i++ {
		want, got := byKernel[i], byExits[i]
		// Nothing is known to be inside a call once it is untimed.
		for untimed[want.Parent] && want.Parent != got.Parent {
			want.Parent = byKernel[want.Parent-1].Parent
		}
		if got.Untimed {
			untimed[got.ID] = true
			want.Type, want.Ret = got.Type, got.Ret
		}
		if varies.MatchString(want.Func) {
			want.Ret = got.Ret
		}
		if got.Type != want.Type || got.Func != want.Func || got.Parent != want.Parent || string(got.Ret) != string(want.Ret) {
			t.Errorf("call %d is %s %s in %d = %s, and should be %s %s in %d = %s",
				got.ID, got.Type, got.Func, got.Parent, got.Ret, want.Type, want.Func, want.Parent, want.Ret)
			wrong++
		}
	}
	share := float64(len(untimed)) / float64(len(byExits))
	t.Logf("%d calls, %d untimed (%.2f%%)", len(byExits), len(untimed), 100*share)
	if share > maxUntimedShare {
		t.Errorf("%.1f%% of the calls are untimed", 100*share)
	}
}

// onlyFunctionsOf drops the calls of the few functions that the other run lacks, and numbers the rest from 1.
func onlyFunctionsOf(calls, other []graphCall) (kept []graphCall) {
	traced := map[string]bool{}
	for _, call := range other {
		traced[call.Func] = true
	}
	renumbered := map[int]int{}
	for _, call := range calls {
		call.Parent = renumbered[call.Parent]
		if !traced[call.Func] {
			renumbered[call.ID] = call.Parent
			continue
		}
		renumbered[call.ID] = len(kept) + 1
		call.ID = len(kept) + 1
		kept = append(kept, call)
	}
	return kept
}
