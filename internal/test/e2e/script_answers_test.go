package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// prepare returns the script of a command in which APP stands for the program.
func prepare(t *testing.T, program, command string) testkit.Result {
	t.Helper()
	verb, rest, _ := strings.Cut(strings.ReplaceAll(command, "APP", program), " ")
	return testkit.Uprobe(t, append([]string{verb, "--dry-run"}, strings.Fields(rest)...)...).OK(t)
}

// tallied returns the first columns of each row that a script's awk printed, by function.
func tallied(t *testing.T, output string, columns int) map[string]string {
	t.Helper()
	_, table, found := strings.Cut(output, "FUNCTION\n")
	if !found {
		t.Fatalf("there is no table in %q", output)
	}
	rows := map[string]string{}
	for line := range strings.Lines(table) {
		name := line[strings.LastIndex(line, "  "):]
		rows[strings.TrimSpace(name)] = strings.Join(strings.Fields(line)[:columns], " ")
	}
	return rows
}

// seventyFunctions has more than get an event each. Function N is called N times, and only returns.
var seventyFunctions = testkit.Script("scripted-many", `{
	for n in $(seq 70); do echo "__attribute__((noipa)) void f$n(void) {}"; done
	echo 'int main(void) {'
	for n in $(seq 70); do echo "for (int i = 0; i < $n; i++) f$n();"; done
	echo '}'
} | $CC -O2 -fcf-protection=none -x c - -o "$OUT"`).Only("amd64")

func TestLiveScriptsGiveTheirAnswers(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.1")
	// A row is the count, and in latency also the untimed and the unfinished.
	for name, c := range map[string]struct {
		fixture                *testkit.Fixture
		command, function, row string
	}{
		"count":          {callsProgram, "count APP work early -- APP family 100", "work", "300"},
		"filter":         {callsProgram, "count APP work --arg n=arg1:s64 --filter n>6 -- APP loop 10", "work", "3"},
		"returns":        {callsProgram, "count APP work%return -- APP loop 10", "work%return", "10"},
		"shared count":   {seventyFunctions, "count APP f[0-9]* -- APP", "f17", "17"},
		"shared latency": {seventyFunctions, "latency APP f[0-9]* -- APP", "f17", "17 0 0"},
		"threads":        {callsProgram, "latency APP work -- APP family 100", "work", "300 0 0"},
		"recursion":      {callsProgram, "latency APP recurse -- APP recurse 50", "recurse", "50 0 0"},
		"kernel returns": {callsProgram, "latency APP recurse --return-method kernel -- APP recurse 50", "recurse", "50 0 0"},
		"longjmp":        {callsProgram, "latency APP jumper -- APP longjmp 10", "jumper", "5 0 5"},
		"tail call":      {callsProgram, "latency APP forward -- APP forward 1", "forward", "0 1 0"},
		"coroutines":     {coroutinesProgram, "latency APP yielder -- APP coroutines", "yielder", "10 0 0"},
		"growing stack":  {goroutinesProgram, "latency APP main.recurse -- APP", "main.recurse", "1000 0 0"},
		"moving thread":  {goroutinesProgram, "latency APP main.wander -- APP", "main.wander", "200 0 0"},
	} {
		t.Run(name, func(t *testing.T) {
			program := c.fixture.Copy(t)
			result := testkit.Run(t, onDevice(t, prepare(t, program, c.command).Stdout)).OK(t)
			if rows := tallied(t, result.Stdout, len(strings.Fields(c.row))); rows[c.function] != c.row || result.Stderr != "" {
				t.Errorf("want %s for %s: %v", c.row, c.function, result)
			}
			if left := probesOn(t, program); len(left) > 0 {
				t.Errorf("the script left %v", left)
			}
		})
	}
}

func TestLiveScriptTimesCallsWithTheHostsShellAndAwk(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.NeedTool(t, "awk")
	testkit.OnKernels(t, "6.1")
	result := shell(t, prepare(t, callsProgram.Copy(t), "latency APP outer -- APP nest").Stdout).OK(t)
	row := strings.Fields(tallied(t, result.Stdout, 7)["outer"])
	// It sleeps for 20 ms, and one call is its own least, mean, most and total.
	if least, _ := strconv.Atoi(row[3]); least < 20_000 || row[4] != row[3]+".0" || row[5] != row[3] || row[6] != row[3] {
		t.Error(result)
	}
}

func TestLiveScriptAnswersWhenInterruptedAndOwnsUpToLosses(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.1")
	program := callsProgram.Copy(t)
	// The reader starts only once the program has overfilled the buffer.
	script := strings.Replace(prepare(t, program, "count APP work --buffer 16K").Stdout,
		"# Add the events up.", program+" loop 20000", 1)
	script = strings.Replace(script, "reader=$!\n", "reader=$!\necho reading >&2\n", 1)
	counting := testkit.StartCommand(t, onDevice(t, script))
	counting.WaitStderr("reading")
	counting.Signal(os.Interrupt)
	result := counting.Wait()
	if result.Status != 130 || !strings.HasPrefix(tallied(t, result.Stdout, 1)["work"], ">=") || len(probesOn(t, program)) > 0 {
		t.Error(result)
	}
	wantText(t, result.Stderr, "Events were lost")
}

func TestScriptsPrintEventsWhereAwkWouldBeWrong(t *testing.T) {
	for _, command := range []string{
		"count APP work --by comm", "count APP work --json", "latency APP work --min 1ms",
		"count APP work --ret s64 --filter ret>1", "count APP work --filter pid==1",
	} {
		prepared := prepare(t, callsProgram.Path(t), command)
		if strings.Contains(prepared.Stdout, "awk -v") || !strings.Contains(prepared.Stderr, "uprobe report --view") {
			t.Errorf("%s: %v", command, prepared)
		}
	}
}

func TestLiveReportReadsAScriptsOutput(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.1")
	for name, c := range map[string]struct {
		fixture                    *testkit.Fixture
		command, printed, reported string
	}{
		"values": {
			callsProgram, "trace APP work --arg n=arg1:s64 --arg s=arg2:string --ret s64 -- APP loop 2",
			` n=1 s="abc"`, ` work(n=1, s="abc") = 99 `,
		},
		"shared events": {seventyFunctions, "trace APP f[0-9]* --return --ret s8 -- APP", " probed=17", " f17() = "},
		"Go strings":    {valuesGoProgram, "trace APP main.fn_escapes -- APP", " s_len=4 s={0x68,", ` main.fn_escapes(n=4, s_len=4, s="heap"`},
	} {
		t.Run(name, func(t *testing.T) {
			printed := testkit.Run(t, onDevice(t, prepare(t, c.fixture.Copy(t), c.command).Stdout)).OK(t).Stdout
			wantText(t, printed, c.printed)
			saved := filepath.Join(t.TempDir(), "saved.txt")
			if err := os.WriteFile(saved, []byte(printed), 0o600); err != nil {
				t.Fatal(err)
			}
			reported := testkit.Uprobe(t, "report", saved).OK(t).Stdout
			wantText(t, reported, c.reported)
			if strings.Contains(reported, "unfinished") || strings.Contains(reported, "not seen") {
				t.Errorf("calls are not paired:\n%s", reported)
			}
		})
	}
}

func TestScriptsOpenNoFileForStdout(t *testing.T) {
	for path, opens := range map[string]bool{"-": false, "/dev/stdout": false, "hits.txt": true} {
		script := prepare(t, callsProgram.Path(t), "trace APP work -o "+path).Stdout
		if strings.Contains(script, "exec 9>") != opens {
			t.Errorf("-o %s gave:\n%s", path, script)
		}
	}
}

func TestLiveScriptsWriteTheFileThatWasNamed(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.1")
	program := callsProgram.Copy(t)
	for verb, want := range map[string]string{"trace": "    3  work\n", "count": "3  work\n"} {
		saved := filepath.Join(t.TempDir(), "saved.txt")
		script := prepare(t, program, verb+" APP work -o "+saved+" -- APP loop 3").Stdout
		const caller = 1234
		script = strings.Replace(script, "uid=${SUDO_UID:-0}", "uid=0", 1) // the caller could not run the program
		if result := testkit.Run(t, onDevice(t, script, "SUDO_UID="+strconv.Itoa(caller))).OK(t); strings.Contains(result.Stdout, "work") {
			t.Errorf("%s printed its answer: %v", verb, result)
		}
		var status syscall.Stat_t
		if err := syscall.Stat(saved, &status); err != nil || status.Uid != caller || status.Mode&0o777 != 0o600 {
			t.Errorf("%s made a file of the user %d with the mode %o: %v", verb, status.Uid, status.Mode, err)
		}

		wantFailure(t, testkit.Run(t, onDevice(t, script)), 1, "a script replaces no file")
		answer := shell(t, `cat "$1"`, saved)
		if verb == "trace" {
			answer = testkit.Uprobe(t, "report", saved, "--view", "count")
		}
		wantText(t, answer.OK(t).Stdout, want)
	}
}

func TestGuestScriptsForOldKernels(t *testing.T) {
	pretendOldKernel(t)
	script := prepare(t, seventyFunctions.Copy(t), "count APP f1? -- APP").Stdout
	if strings.Contains(script, `=\`) {
		t.Errorf("an old kernel would refuse:\n%s", script)
	}
	if result := testkit.Run(t, onDevice(t, script)).OK(t); tallied(t, result.Stdout, 1)["f17"] != "17" {
		t.Error(result)
	}
}
