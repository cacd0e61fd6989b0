package bpfview

import (
	"testing"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestGuestOwnLayoutsFitTheMonitorsMaps(t *testing.T) {
	testkit.NeedGuest(t)
	xdp, err := ebpfx.MonitorXDP(ebpfx.XDPOptions{})
	check(t, err)
	defer xdp.Close()
	sched, err := ebpfx.MonitorRunQueue(ebpfx.RunQueueOptions{})
	check(t, err)
	defer sched.Close()
	counter, err := ebpfx.CountTracepoints("sched_switch")
	check(t, err)
	defer counter.Close()
	infos, err := ebpfx.Maps()
	check(t, err)
	decoded := map[string]bool{}
	for _, info := range infos {
		if key, _ := ownLayouts(info); key != nil {
			decoded[info.Name] = true
		}
	}
	if len(decoded) != len(ownMaps()) {
		t.Errorf("only %v have layouts, of %+v", decoded, infos)
	}
}
