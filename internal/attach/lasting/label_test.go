package lasting

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/tracefs"
)

func TestLabelsSurviveTheKernelsText(t *testing.T) {
	event := tracefs.Event{Group: strings.Repeat("g", tracefs.MaxName), Name: "e"}
	labels := []label{
		{event: event, path: "/a b/#c:\xff=\n", name: "operator=(int)", identity: identity{stamp{"1.2", "3.4", "5"}, "ab"}, instance: "mine", ownsInstance: true, leaves: true, tailJump: true, approximate: true, unguarded: true, filter: "n == 1"},
		{event: event, path: "/" + strings.Repeat("p", 1000), name: strings.Repeat("f", 1000)},
	}
	companion := companionEvent(tracefs.Probe{}, labels[0], 0)
	probes, err := companions(companion, []tracefs.Probe{{Path: "/x", Offset: 1}, {Path: "/x", Offset: 2}}, labels)
	if err != nil {
		t.Fatal(err)
	}
	if signature(probes[0]) != signature(probes[1]) {
		t.Error("the companions cannot share an event")
	}
	for i, probe := range probes {
		listed, err := tracefs.ParseProbe(probe.String())
		if got, ok := readLabel(listed); err != nil || !ok || got != labels[i] {
			t.Errorf("%+v came back as %+v, %v", labels[i], got, err)
		}
	}
	if _, err := companions(companion, probes[:1], []label{{event: event, path: strings.Repeat("p", 3000), name: "f"}}); err == nil {
		t.Error("a path was cut short")
	}
}

func TestDerivedNamesAreLegal(t *testing.T) {
	for want, from := range map[string][2]string{
		"bash_main":       {"/usr/bin/bash", "main"},
		"libssl_SSL_read": {"/lib/libssl.so.3", "SSL_read"},
		"app_main_T_M":    {"app", "main.(*T).M"},
		"_7z_ns_f_int":    {"/bin/7z", "ns::f(int)"},
		"_":               {"/世", "界"},

		"a_" + strings.Repeat("x", 52): {"a", strings.Repeat("x", 200)},
	} {
		got := deriveName(from[0], from[1])
		if _, err := tracefs.ParseEvent(got + "_tail_99"); got != want || err != nil {
			t.Errorf("%q gave %s, %v", from, got, err)
		}
	}
}
