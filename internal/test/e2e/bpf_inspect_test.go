package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var bpfForeign = testkit.Script("foreign.o", `clang -target bpf -O2 -g -c "$1" -o "$OUT"`, "testdata/bpf/foreign.c").Needs("clang").Only("amd64")

// bpftool runs commands in one batch, as it is slow to start.
func bpftool(t *testing.T, flags string, commands ...string) string {
	t.Helper()
	cmd := exec.Command(testkit.NeedTool(t, "bpftool"), flags, "batch", "file", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	return regexp.MustCompile(`processed \d+ commands\n`).ReplaceAllString(testkit.Run(t, cmd).OK(t).Stdout, "")
}

// bpfPopulate makes objects of many kinds, and returns the folder of their pins.
func bpfPopulate(t *testing.T) string {
	dir := testkit.TempDir(t)
	bpfOK(t, syscall.Mount("bpf", dir, "bpf", 0, ""))
	t.Cleanup(func() { bpfOK(t, syscall.Unmount(dir, 0)) })
	bytes := func(n int) (s string) {
		for i := range n {
			s += fmt.Sprint(" ", (i*37+n)%256)
		}
		return s
	}
	commands := []string{fmt.Sprintf("prog load %s %s/foreign", bpfForeign.Path(t), dir)}
	// All are called "shape", so that one dump shows them all.
	for i, m := range []struct {
		kind       string
		key, value int
	}{{"hash", 4, 8}, {"hash", 16, 12}, {"lru_hash", 3, 40}, {"percpu_hash", 8, 3}, {"percpu_hash", 20, 20}} {
		commands = append(commands,
			fmt.Sprintf("map create %s/m%d type %s key %d value %d entries 300 name shape", dir, i, m.kind, m.key, m.value),
			fmt.Sprintf("map update pinned %s/m%d key%s value%s", dir, i, bytes(m.key), bytes(m.value)))
	}
	for _, kind := range []string{"array", "percpu_array", "prog_array", "devmap", "perf_event_array"} {
		commands = append(commands, fmt.Sprintf("map create %s/%s type %[2]s key 4 value 4 entries 2 name shape", dir, kind))
	}
	bpftool(t, "-n", append(commands,
		fmt.Sprintf("map update pinned %s/prog_array key 1 0 0 0 value pinned %[1]s/foreign", dir),
		fmt.Sprintf("map create %s/trie type lpm_trie key 8 value 2 entries 8 name shape flags 1", dir),
		fmt.Sprintf("map update pinned %s/trie key 8 0 0 0 10 0 0 0 value 1 2", dir),
		fmt.Sprintf("map freeze pinned %s/array", dir))...)

	counter, err := ebpfx.CountTracepoints("xdp_exception")
	bpfOK(t, err)
	t.Cleanup(func() { counter.Close() })
	program, err := ebpfx.Load(ebpfx.ProgramSpec{Type: unix.BPF_PROG_TYPE_FLOW_DISSECTOR, Code: asm.Program{asm.Mov(asm.R0, 0), asm.Exit()}})
	bpfOK(t, err)
	defer program.Close()
	namespace, err := os.Open("/proc/self/ns/net")
	bpfOK(t, err)
	defer namespace.Close()
	link := bpfLink(t, program, int(namespace.Fd()), unix.BPF_FLOW_DISSECTOR, 0)
	defer link.Close()
	links, err := ebpfx.Links()
	bpfOK(t, err)
	bpftool(t, "-n", fmt.Sprintf("link pin id %d %s/link", links[len(links)-1].ID, dir))
	return dir
}

func TestGuestBPFMatchesBpftool(t *testing.T) {
	testkit.NeedGuest(t)
	if testkit.Arch() != "amd64" {
		testkit.SkipExpected(t, "the guest has no bpftool")
	}
	if testkit.Kernel() == "6.18" {
		testkit.SkipExpected(t, "here Debian 12's bpftool gives a map without BTF the btf_id of an earlier one")
	}
	dir := bpfPopulate(t)
	commands := []string{
		"prog list", "map list", "link list",
		"map dump name shape", "map dump name tracepoint_hits --hex", "map lookup pinned " + dir + "/m0 key hex 04 29 4e 73",
	}
	var theirs []string
	for _, command := range commands {
		theirs = append(theirs, strings.TrimSuffix(command, " --hex"))
	}
	ours := func(command string, flags ...string) string {
		if strings.HasSuffix(command, "list") {
			flags = append(flags, "-f")
		}
		return testkit.Uprobe(t, slices.Concat([]string{"bpf"}, strings.Fields(command), flags)...).OK(t).Stdout
	}

	// bpftool's own short-lived objects show in its lists, so each of ours is looked for on its own.
	incidental := regexp.MustCompile(`\n\tpids .*|\d\d:\d\d:\d\d`)
	want := incidental.ReplaceAllString(bpftool(t, "-fn", theirs...), "")
	for _, command := range commands {
		got := incidental.ReplaceAllString(ours(command), "")
		parts := []string{got}
		if strings.HasSuffix(command, "list") {
			parts = regexp.MustCompile(`(?m)^\d+: .*\n(\t.*\n)*`).FindAllString(got, -1)
		}
		for _, part := range parts {
			if at := strings.Index(want, part); at < 0 || strings.HasPrefix(want[at+len(part):], "\t") {
				t.Fatalf("%s printed\n%s\nbut bpftool printed\n%s", command, part, want)
			}
		}
		if got == "" || strings.Join(parts, "") != got {
			t.Errorf("%s printed %q", command, got)
		}
	}

	var batch []struct{ Output json.RawMessage }
	bpfOK(t, json.Unmarshal([]byte(bpftool(t, "-fnj", theirs...)), &batch))
	for i, command := range commands {
		if strings.HasSuffix(command, "list") {
			compareBPFLists(t, []byte(ours(command, "-j")), batch[i].Output)
		} else if got := strings.TrimSpace(ours(command, "-j")); got != string(batch[i].Output) {
			t.Errorf("%s: got %s, want %s", command, got, batch[i].Output)
		}
	}

	for command, want := range map[string]string{
		"prog show name a_name_longer_than_fifteen -j":          `{"id":`,
		"prog dump pinned " + dir + "/foreign":                  "lock *(u64 *)(",
		"link show pinned " + dir + "/link":                     "attach_type flow_dissector",
		"map dump pinned " + dir + "/trie --key u32,ipv4 -j":    `"formatted":{"key":[8,"10.0.0.0"],"value":["0x01","0x02"]}`,
		"map lookup name tracepoint_hits key 0 --sum --key u32": "key: 0  value: 0\n",
	} {
		if got := ours(command); !strings.Contains(got, want) {
			t.Errorf("%s: no %q in %q", command, want, got)
		}
	}
	if _, err := ebpfx.OpenPinnedMap(dir + "/link"); err == nil || !strings.Contains(err.Error(), "is a link, not a map") {
		t.Errorf("a link opened as a map: %v", err)
	}
}

func compareBPFLists(t *testing.T, ours, theirs []byte) {
	t.Helper()
	type object = map[string]any
	var got, want []object
	bpfOK(t, json.Unmarshal(ours, &got))
	bpfOK(t, json.Unmarshal(theirs, &want))
	want = slices.DeleteFunc(want, func(o object) bool {
		name, _ := o["name"].(string)
		return strings.HasPrefix(name, "pid_iter") || strings.HasPrefix(name, "libbpf_") || name == "iter" || o["type"] == "iter"
	})
	for _, o := range want {
		at := slices.IndexFunc(got, func(other object) bool { return other["id"] == o["id"] })
		if at < 0 {
			if o["name"] != nil { // libbpf's probes have no names
				t.Errorf("missing: %v", o)
			}
			continue
		}
		delete(o, "pids")
		// Both work the time out from two clocks, and may round differently.
		if loaded, ok := got[at]["loaded_at"].(float64); ok && math.Abs(loaded-o["loaded_at"].(float64)) <= 1 {
			o["loaded_at"] = loaded
		}
		if !reflect.DeepEqual(got[at], o) {
			t.Errorf("got %v, want %v", got[at], o)
		}
	}
	if len(got) < 2 {
		t.Errorf("too few objects: %s", ours)
	}
}

func TestGuestBPFDecodesOwnMapsAndLeavesNothing(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedGuest(t)
	sched := testkit.Start(t, "sched", "--slow", "1ns", "-o", os.DevNull)
	xdp := testkit.Start(t, "xdp", "--dev", "lo", "-i", "0")
	sched.WaitStderr("Measuring")
	xdp.WaitStderr("Counting")
	if got := testkit.Uprobe(t, "bpf", "map", "dump", "name", "cgroup_id_to_last_event_ts").OK(t); !strings.Contains(got.Stdout, "key: 1 (/)\nvalue (CPU 00): ") {
		t.Error(got)
	}
	if got := testkit.Uprobe(t, "bpf", "map", "dump", "name", "events"); got.Status != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, "stream without keys") {
		t.Error(got)
	}
	earlier := t.TempDir() + "/dump"
	bpfOK(t, os.WriteFile(earlier, []byte("kept"), 0o600))
	refused := testkit.Uprobe(t, "bpf", "map", "dump", "name", "events", "-o", earlier)
	if content, err := os.ReadFile(earlier); err != nil || string(content) != "kept" {
		t.Errorf("a refused dump left %q, %v: %v", content, err, refused)
	}
	sched.Signal(os.Kill)
	xdp.Signal(os.Kill)
	var programs []ebpfx.ProgramInfo
	var maps []ebpfx.MapInfo
	if !bpfEventually(func() bool {
		var programsErr, mapsErr error
		programs, programsErr = ebpfx.Programs()
		maps, mapsErr = ebpfx.Maps()
		// Some kernels load a program of their own for HID devices.
		programs = slices.DeleteFunc(programs, func(p ebpfx.ProgramInfo) bool { return strings.HasPrefix(p.Name, "hid_") })
		maps = slices.DeleteFunc(maps, func(m ebpfx.MapInfo) bool { return strings.HasPrefix(m.Name, "hid_") })
		return programsErr == nil && mapsErr == nil && len(programs)+len(maps) == 0
	}) {
		t.Errorf("left after kill -9: %+v %+v", programs, maps)
	}
}

func TestGuestBPFTakesBareSelectors(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.1")
	testkit.Start(t, "sched", "-o", os.DevNull).WaitStderr("Measuring")
	const name = "cgroup_id_to_last_event_ts"
	shown := testkit.Uprobe(t, "bpf", "map", "show", "name", name).OK(t).Stdout
	id, _, _ := strings.Cut(shown, ":")
	for _, bare := range []string{id, name} {
		wantText(t, testkit.Uprobe(t, "bpf", "map", "show", bare).OK(t).Stdout, id+": ")
		wantText(t, testkit.Uprobe(t, "bpf", "map", "dump", bare).OK(t).Stdout, "Found ")
		// No cgroup has the id 0.
		wantFailure(t, testkit.Uprobe(t, "bpf", "map", "lookup", bare, "key", "0", "--key", "u64"), 1, "no such entry")
	}
	wantFailure(t, testkit.Uprobe(t, "bpf", "map", "dump", "/no/such/pin"), 1, "/no/such/pin")
}

func TestGuestBPFNamesMissingPrivileges(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedGuest(t)
	for command, want := range map[string]string{"sched": "CAP_BPF and CAP_PERFMON", "bpf map list": "CAP_SYS_ADMIN"} {
		if got := testkit.UprobeAsUser(t, strings.Fields(command)...); got.Status != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: %v", command, got)
		}
	}
}

// All of these are refused before any call to bpf(2).
func TestBPFUsageErrors(t *testing.T) {
	for command, want := range map[string]string{
		"xdp -i 1ms":                        "at least 10ms",
		"xdp -d -1s":                        "positive time",
		"sched --by thread":                 "cgroup or process",
		"bpf count":                         "name a tracepoint",
		"bpf mapp":                          "did you mean map",
		"bpf map dump":                      "by its id, its name or the path",
		"bpf map dump id":                   "by its id, its name or the path",
		"bpf map dump 99999999999":          "not an id",
		"bpf map dump id x":                 "not an id",
		"bpf map dump id 1 2":               "too many",
		"bpf map dump id 1 --value u65":     "did you mean",
		"bpf map lookup id 1 0 0":           "the word key",
		"bpf prog show tag 0123456789abcde": "expected id, name or pinned",
		"bpf link show name x":              "links have no names",
	} {
		if got := testkit.UprobeAsUser(t, strings.Fields(command)...); got.Status != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: %v", command, got)
		}
	}
}
