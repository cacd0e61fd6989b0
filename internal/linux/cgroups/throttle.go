package cgroups

import (
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Throttling is how much a CPU quota held a cgroup back.
type Throttling struct {
	// Cgroup is the path of the cgroup that has the quota.
	Cgroup  string
	Periods uint64
	Time    time.Duration
}

// Meter measures throttling from a starting point.
type Meter struct {
	tree     *Tree
	baseline map[uint64]Throttling
	readings map[string]Throttling
}

// NewMeter starts measuring now.
func (t *Tree) NewMeter() *Meter {
	m := &Meter{tree: t, baseline: map[uint64]Throttling{}, readings: map[string]Throttling{}}
	t.scan()
	for id, name := range t.paths {
		if total := t.throttling(name); total.Periods > 0 {
			m.baseline[id] = total
		}
	}
	return m
}

// Expire makes [Meter.Read] look at the files again.
func (m *Meter) Expire() { clear(m.readings) }

// Read returns the throttling of a cgroup, or that of an ancestor if it is greater:
// a quota stops every cgroup below it, but shows only in its own cpu.stat.
func (m *Meter) Read(name string) Throttling {
	worst, done := m.readings[name]
	id := uint64(0)
	if !done {
		id = m.tree.ID(name)
	}
	if id == 0 {
		return worst
	}
	if parent := path.Dir(name); parent != name {
		worst = m.Read(parent)
	}
	now, before := m.tree.throttling(name), m.baseline[id]
	if now.Periods < before.Periods { // the cpu controller was switched off and on
		before = Throttling{}
	}
	if now.Time-before.Time > worst.Time {
		worst = Throttling{name, now.Periods - before.Periods, now.Time - before.Time}
	}
	m.readings[name] = worst
	return worst
}

func (t *Tree) throttling(name string) (total Throttling) {
	stat, _ := os.ReadFile(filepath.Join(t.dir(name), "cpu.stat"))
	for line := range strings.Lines(string(stat)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		n, _ := strconv.ParseUint(value, 10, 64)
		switch key {
		case "nr_throttled":
			total.Periods = n
		case "throttled_usec":
			total.Time = time.Duration(n) * time.Microsecond
		}
	}
	return total
}
