package elfsym_test

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestSemaphoresThatTheKernelCannotCount(t *testing.T) {
	build := func(flags ...string) *testkit.Fixture {
		return testkit.C("testdata/semaphores.c", append(flags, "-O2")...)
	}
	for name, c := range map[string]struct {
		fixture *testkit.Fixture
		manual  bool
	}{
		"GNU ld":                     {build(), false},
		"lld":                        {build("-fuse-ld=lld").Needs("ld.lld"), true},
		"mold":                       {build("-fuse-ld=mold").Needs("mold"), true},
		"lld, site on a shared page": {build("-fuse-ld=lld", "-DPADDED").Needs("ld.lld"), true},
		"lld, separate segments":     {build("-fuse-ld=lld", "-Wl,-z,separate-loadable-segments").Needs("ld.lld"), false},
		"mold, separate segments":    {build("-fuse-ld=mold", "-Wl,-z,separate-loadable-segments").Needs("mold"), false},
	} {
		t.Run(name, func(t *testing.T) {
			probes, err := open(t, c.fixture.Path(t)).USDT()
			if err == nil || !strings.Contains(err.Error(), "shop:constant") {
				t.Error("the bad note is not named:", err)
			}
			if len(probes) != 2 {
				t.Fatalf("want the two good probes, got %+v", probes)
			}
			inData, zeroed := probes[0], probes[1]
			if manual := inData.ManualSemaphore != 0; manual != c.manual {
				t.Errorf("manual is %v for %+v", manual, inData)
			}
			if zeroed.ManualSemaphore == 0 {
				t.Errorf("the kernel was trusted with %+v", zeroed)
			}
		})
	}
}
