package place_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var rolesProgram = testkit.C("testdata/roles.S").Only("amd64")

// placeSites returns the probes of some sites as "role:function+distance", with any marks after them.
func placeSites(t *testing.T, sites string, opts place.Options) (string, error) {
	t.Helper()
	set, err := target.Resolve(append([]string{rolesProgram.Path(t)}, strings.Fields(sites)...), target.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	placement, err := place.Place(set.Sites, opts)
	if err != nil {
		return "", err
	}
	var words []string
	for _, p := range placement.Probes {
		word := fmt.Sprintf("%s:%s+%d", p.Role, p.Site.Name, p.Address-p.Site.Address)
		for _, mark := range []struct {
			text  string
			holds bool
		}{
			{"kernel", p.KernelReturn}, {"tail", p.Tail}, {"guarded", p.Guard != nil},
			{"borrows", p.Borrows}, {"approximate", p.Approximate},
		} {
			if mark.holds {
				word += "," + mark.text
			}
		}
		words = append(words, word)
	}
	return strings.Join(words, " "), nil
}

func TestSitesBecomeProbes(t *testing.T) {
	hits := place.Options{Decoded: true}
	cheap := place.Options{Decoded: true, Cheap: true}
	exits := place.Options{Decoded: true, Follow: true, Method: place.Exits}
	kernel := place.Options{Decoded: true, Follow: true, Method: place.Kernel}
	text := place.Options{Follow: true, Method: place.Exits}
	for _, c := range []struct {
		name, sites string
		opts        place.Options
		want        string
	}{
		{"a hit", "framed", hits, "hit:framed+0"},
		{"a hit moves to an emulated instruction", "framed", cheap, "hit:framed+4"},
		{"an offset never moves", "framed+0", cheap, "hit:framed+0"},
		{"exits", "framed", exits, "entry:framed+0 exit:framed+11"},
		{"a kernel return probe", "framed", kernel, "entry:framed+0 exit:framed+0,kernel"},
		{"a return alone", "plain%return", exits, "return:plain+3"},
		{"a function that never returns", "stops", exits, "entry:stops+0"},

		{"a tail call", "forwards", exits, "entry:forwards+0 exit:forwards+0,borrows jump:forwards+3 ret:plain+3"},
		{
			"a tail call that is not to be followed", "forwards",
			place.Options{Decoded: true, Follow: true, Method: place.Exits, NoTailCalls: true, Host: exits.Host},
			"entry:forwards+0 exit:forwards+0,borrows jump:forwards+3",
		},
		{"a chain", "relays", exits, "entry:relays+0 exit:relays+0,borrows jump:relays+3 jump:forwards+3 ret:plain+3"},
		{
			"a return that two calls share", "forwards plain", exits,
			"entry:forwards+0 exit:forwards+0,borrows entry:plain+0 exit:plain+0,borrows jump:forwards+3 ret:plain+3",
		},
		{
			"the return alone of a tail call", "forwards%return", exits,
			"start:forwards+0 return:forwards+0,borrows return:forwards+0,tail,borrows jump:forwards+3 ret:plain+3",
		},
		{"a jump through a pointer", "dispatches", exits, "entry:dispatches+0 exit:dispatches+0,borrows jump:dispatches+3,guarded"},
		{"a tail call in the kernel's own text", "forwards", text, "entry:forwards+0 exit:forwards+3,tail"},

		{"a loop from the start", "spins", hits, "hit:spins+0 loop:spins+3,guarded"},
		{"a loop never gets a kernel return probe", "spins", kernel, "entry:spins+0 loop:spins+3,guarded exit:spins+5"},
		{"a loop whose condition cannot be read", "spins_blindly", hits, "hit:spins_blindly+0,approximate"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := placeSites(t, c.sites, c.opts)
			if err != nil {
				t.Fatal(err)
			}
			if got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestRefusalsGiveOnlyAdviceThatHelps(t *testing.T) {
	follow := place.Options{Decoded: true, Follow: true, Method: place.Auto, Host: host.Unknown()}
	misspelt := follow
	misspelt.Values = compile.Request{Filter: "no_such_name > 1", StringSize: compile.DefaultStringSize}
	for _, c := range []struct {
		name, sites string
		opts        place.Options
		want        string
	}{
		{"a misspelt name in a filter", "framed", misspelt, "no_such_name"},
		{"the return of a function that has none", "stops%return", place.Options{Decoded: true, Method: place.Exits}, "never returns"},
		{"a loop whose condition cannot be read", "spins_blindly", follow, "rounds of its loop"},
		{"the middle of an instruction", "plain+1", follow, "inside the instruction"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := placeSites(t, c.sites, c.opts)
			if err == nil {
				t.Fatal("it was accepted")
			}
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("%q is missing from: %v", c.want, err)
			}
			if strings.Contains(err.Error(), "--return-method kernel") {
				t.Errorf("a kernel return probe would not help: %v", err)
			}
		})
	}
}
