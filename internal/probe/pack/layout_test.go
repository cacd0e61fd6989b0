package pack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var rolesProgram = testkit.C("../place/testdata/roles.S").Only("amd64")

func packSites(t *testing.T, sites string, placing place.Options, packing pack.Options) *pack.Layout {
	t.Helper()
	set, err := target.Resolve(append([]string{rolesProgram.Path(t)}, strings.Fields(sites)...), target.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { set.Close() })
	placing.Decoded, placing.Values.StringSize = true, compile.DefaultStringSize
	placement, err := place.Place(set.Sites, placing)
	if err != nil {
		t.Fatal(err)
	}
	layout, err := pack.Pack(placement.Probes, "group", packing)
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func TestDefinitions(t *testing.T) {
	reading := func(args ...string) place.Options { return place.Options{Values: compile.Request{Args: args}} }
	for _, c := range []struct {
		name, sites string
		placing     place.Options
		packing     pack.Options
		want        []string
	}{
		{name: "one probe needs no id", sites: "plain", want: []string{"probe0"}},
		{name: "two share an event", sites: "plain framed", want: []string{`probe0 site=\0:u16`, `probe0 site=\1:u16`}},
		{name: "unless the kernel cannot", sites: "plain framed", packing: pack.Options{Unshared: true}, want: []string{"probe0", "probe1"}},
		{name: "the thread's name", sites: "plain", packing: pack.Options{Comm: true}, want: []string{"probe0 task=$comm:string"}},
		{
			name: "a register is read once", sites: "plain", placing: reading("a=arg1:s32", "b=arg2:u8", "c=arg1:x64"),
			want: []string{"probe0 w0=%di:x64 w1=%si:x64"},
		},
		{
			name: "a kernel return probe has its own event", sites: "plain", placing: place.Options{Follow: true, Method: place.Kernel},
			want: []string{"probe0 w0=%sp:x64 w1=+0(%sp):x64", "return1 w0=%sp:x64"},
		},
		{
			name: "unused slots are filled", sites: "plain framed%return", placing: func() place.Options {
				opts := reading("a=arg1:s32")
				opts.Method = place.Exits
				return opts
			}(),
			want: []string{`probe0 site=\0:u16 w0=%di:x64`, `probe0 site=\1:u16 w0=\0:x64`},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			var got []string
			for _, d := range packSites(t, c.sites, c.placing, c.packing).Definitions {
				line := d.Event.Name
				for _, arg := range d.Args {
					line += fmt.Sprintf(" %s=%s:%s", arg.Name, arg.Fetch, arg.Type)
				}
				got = append(got, line)
			}
			if got, want := strings.Join(got, "\n"), strings.Join(c.want, "\n"); got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

// The kernel fires two probes on one instruction in no promised order, so they share a record that hits each in turn.
func TestProbesOnOneInstructionKeepTheOrderOfEvents(t *testing.T) {
	for _, c := range []struct {
		sites  string
		follow bool
		want   string
	}{
		{"empty empty%return", false, "hit return"},
		{"empty%return empty", false, "hit return"},
		{"empty", true, "entry exit"},
		{"empty%return empty", true, "entry exit return"},
	} {
		layout := packSites(t, c.sites, place.Options{Follow: c.follow, Method: place.Exits}, pack.Options{})
		if len(layout.Definitions) != 1 {
			t.Fatalf("%s: %d definitions for one instruction", c.sites, len(layout.Definitions))
		}
		var roles []string
		for _, member := range layout.Definitions[0].Members {
			roles = append(roles, string(member.Role))
		}
		if got := strings.Join(roles, " "); got != c.want {
			t.Errorf("%s: the order is %s, want %s", c.sites, got, c.want)
		}
	}
}
