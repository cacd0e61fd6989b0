package tracefs

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/mounts"
)

var definitions = map[string]Probe{
	"p:uprobe_main /bin/bash:0x1eed0": {Event: Event{Name: "uprobe_main"}, Path: "/bin/bash", Offset: 0x1eed0},
	"p ./a:b:010 # note":              {Path: "./a:b", Offset: 8},
	"r:g/ /x:16\r\n":                  {Event: Event{Group: "g"}, Return: true, Path: "/x", Offset: 16},
	"p:my-g.e\t/x:0x0000000000000010%return(0x3010) $retval s=+0(%di):string b=+0(%si):b4@2/32 m=\\\"a=b\"": {
		Event: Event{"my-g", "e"}, Return: true, Path: "/x", Offset: 16, RefCounter: 0x3010,
		Args: []Arg{{Fetch: "$retval"}, {"s", "+0(%di)", "string"}, {"b", "+0(%si)", "b4@2/32"}, {"m", `\"a=b"`, ""}},
	},
}

func TestParseProbe(t *testing.T) {
	for line, want := range definitions {
		if got, err := ParseProbe(line); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", line, got, err)
		}
	}
}

func TestParseProbeNamesTheFault(t *testing.T) {
	for line, want := range map[string]string{
		"":                    "needs a kind and a place",
		"q:e /x:1":            "starts with p or r",
		"p:e /x":              "not PATH:OFFSET",
		"p:e bash:1":          "needs a slash",
		"p:e /voilà:1":        "blank or #",
		"p:e /x:main":         "knows no symbols",
		"p:e /x:0b1":          "not a file offset",
		"p:e /x:1(2":          "reference counter",
		"p:1e /x:1":           "legal event name",
		"p:../e /x:1":         "legal group name",
		"p:e /x:1\n-:other/e": "one line",
		"p:e /x:1 a=%di a=1":  "two arguments",
		"p:e /x:1 a=":         "not a fetch argument",

		"p:e /x:1 common_pid=%di":                   "reserves",
		"p:" + strings.Repeat("e", 64) + " /x:1":    "legal event name",
		"p:e /x:1" + strings.Repeat(" %di", 129):    "129 arguments",
		"p:e /x:1 " + strings.Repeat("+0(", 22):     "63 bytes",
		"p:e /" + strings.Repeat("x", 4090) + ":16": "4094",
	} {
		if _, err := ParseProbe(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %q", line, err, want)
		}
	}
}

func TestParseRemoval(t *testing.T) {
	for line, want := range map[string]Event{"-:g/e": {"g", "e"}, "-:g/\n": {Group: "g"}, "-:e": {Name: "e"}} {
		if got, err := ParseRemoval(line); got != want || err != nil {
			t.Errorf("%q gave %v, %v", line, got, err)
		}
	}
	for _, line := range []string{"-:", "-:/", "p:e", "-:g/e /x:1"} {
		if _, err := ParseRemoval(line); err == nil {
			t.Errorf("%q was accepted", line)
		}
	}
}

func checkRoundTrip(t *testing.T, line string) {
	p, err := ParseProbe(line)
	if err != nil {
		return
	}
	if again, err := ParseProbe(p.String()); err != nil || !reflect.DeepEqual(again, p) {
		t.Errorf("%q prints as %q, which parses as %+v, %v", line, p, again, err)
	}
}

func FuzzParseProbe(f *testing.F) {
	for line := range definitions {
		f.Add(line)
	}
	f.Fuzz(checkRoundTrip)
}

func TestMutatedDefinitionsRoundTrip(t *testing.T) {
	const alphabet = " :=/.()%#0xr\\\n\xa0"
	for line := range definitions {
		random := rand.New(rand.NewPCG(1, uint64(len(line))))
		for range 5000 {
			mutated := []byte(line)
			for range 1 + random.IntN(3) {
				mutated[random.IntN(len(mutated))] = alphabet[random.IntN(len(alphabet))]
			}
			checkRoundTrip(t, string(mutated))
		}
	}
}

func TestMountCandidates(t *testing.T) {
	got := mountCandidates(
		[]mounts.Mount{{Root: "/", Dir: "/mnt/my trace"}, {Root: "/instances/a", Dir: "/mnt/part"}, {Root: "/", Dir: DefaultDir}},
		[]mounts.Mount{{Root: "/", Dir: "/sys/kernel/debug"}})
	if want := []string{DefaultDir, "/mnt/my trace", "/sys/kernel/debug/tracing"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestProfileJoinsDespiteOthersChanges(t *testing.T) {
	probe := func(group, name string) Probe { return Probe{Event: Event{group, name}, Path: "/x"} }
	got := joinProfile(
		[]Probe{probe("a", "same"), probe("a", "gone"), probe("a", "grown"), probe("b", "same")},
		"  /x same 1\n  /x grown 2\n  /x same 3\n  /x grown 4\n  /x new 5\n")
	if want := []Count{{probe("a", "same"), 1}, {probe("b", "same"), 3}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestDangerousChangesAreRefused(t *testing.T) {
	fs := At(t.TempDir())
	for name, c := range map[string]Change{
		"removal from every group": fs.Remove(Event{Name: "e"}),
		"enabling everything":      fs.Instance("").Enable(Event{}, true),
		"escaping instance":        fs.Instance("..").SetTracing(false),
		"removing the top level":   fs.Instance("").Remove(),
		"a second line":            fs.Define(Probe{Path: "/x\n-:g/"}),
	} {
		if c.Err() == nil || c.Apply() != c.Err() { //nolint:errorlint // the very same error
			t.Errorf("%s: %v", name, c.Apply())
		}
	}
}
