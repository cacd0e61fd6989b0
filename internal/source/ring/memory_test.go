package ring

import (
	"strings"
	"testing"
)

func TestBuffersFitTheMemory(t *testing.T) {
	const defaultKB, mb = 8 << 10, 1 << 10
	guest := machine{presentCPUs: 2, availableBytes: 1800 << 20}
	container := machine{presentCPUs: 16, absentCPUs: 112, availableBytes: 100 << 20, cgroup: "/pod"}
	for name, c := range map[string]struct {
		buffers Buffers
		machine machine
		wantKB  int
		refusal string
	}{
		"the default":                    {Buffers{Runs: 1}, guest, defaultKB, ""},
		"the default is shared":          {Buffers{Runs: 4}, guest, defaultKB / 4, ""},
		"the default shrinks":            {Buffers{Runs: 1, Perf: true}, container, 2 * mb, ""},
		"an instance takes what it asks": {Buffers{KB: 300 * mb, Runs: 1}, guest, 300 * mb, ""},
		"perf rounds up":                 {Buffers{KB: 300 * mb, Runs: 1, Perf: true}, guest, 0, "take 1024 MB"},
		"a size that fits is named":      {Buffers{KB: 300 * mb, Runs: 1, Perf: true}, guest, 0, "try --buffer 256M"},
		"files add up":                   {Buffers{KB: 300 * mb, Runs: 2}, guest, 0, "each of 2 files"},
		"the cgroup is named":            {Buffers{KB: 8 * mb, Runs: 1}, container, 0, "100 MB available under the limit of the cgroup /pod"},
		"nothing fits":                   {Buffers{Runs: 1}, machine{presentCPUs: 64, availableBytes: 4 << 20}, 0, "free some memory"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := c.buffers.fit(c.machine, defaultKB)
			if got != c.wantKB {
				t.Errorf("got %d KB (%v), want %d", got, err, c.wantKB)
			}
			if c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
				t.Errorf("got the error %v, want %q in it", err, c.refusal)
			}
		})
	}
}
