// Package counter adds up a run's hits in the kernel, with one small BPF program, so that they need no records.
//
// The program runs at the run's own events, ahead of perf. A hit that it is sure of is counted, and any other goes on
// to become a record as if there were no program. So every hit is either counted or recorded, and never both.
package counter

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/attach/hook"
	"github.com/uprobe/uprobe/internal/linux/bpfsys"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/pack"
)

const (
	// mostCounts bounds the counts of all CPUs together, which are read twenty times a second.
	mostCounts = 64 << 10
	// countsPerLine fill a cache line, which two CPUs should not share.
	countsPerLine = 8
)

// shared starts the memory that we and the program both use. The counts follow it.
type shared struct {
	// open is 0 while every hit is to be recorded.
	open atomic.Uint64
	// until is the time from which hits are recorded again, in a run with intervals.
	until atomic.Uint64
	_     [countsPerLine - 2]uint64

	ours, strangers pidSet
	places          [model.PageSize]place
}

// Options say whose hits count.
type Options struct {
	// ByProcess says that a hit counts only once its process has been given to [Counter.Admit].
	ByProcess bool
	// Cgroup, unless nil, is the open folder of the cgroup in which hits count.
	Cgroup *os.File
	// Timed says that [Counter.CountUntil] will be used. Each hit then reads the clock.
	Timed bool
}

// Counter is the program and its maps.
type Counter struct {
	// Program is to be attached to each event that [Serves] reports.
	Program *ebpfx.Program

	sites  *sites
	memory []byte
	shared *shared
	// counts has a row of width counts for each CPU, or for each few if there are very many sites.
	counts []atomic.Uint64
	width  int
	// taken is how much of each site's count has been passed on.
	taken []uint64

	sweeper sweeper
	objects hook.Objects
}

// Serves reports whether the program can run at an event. At a kernel return probe it could not tell the function.
func Serves(event pack.SharedEvent) bool { return !event.Return }

// Load loads a counter for the layout's probes, without attaching it. It counts nothing until [Counter.Open].
func Load(layout *pack.Layout, options Options) (*Counter, error) {
	if _, known := instructionPointers[runtime.GOARCH]; !known {
		return nil, errors.New("there is no BPF counter for " + runtime.GOARCH)
	}
	c := &Counter{sites: findSites(layout)}
	if len(c.sites.probes) == 0 {
		return nil, errors.New("each probe needs its records to tell a call from other hits")
	}
	if err := c.load(options); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Counter) load(options Options) (err error) {
	cpus, err := bpfsys.PossibleCPUs()
	if err != nil {
		return err
	}
	c.taken = make([]uint64, len(c.sites.probes))
	c.width = (len(c.taken) + countsPerLine - 1) / countsPerLine * countsPerLine
	linked := linkage{Options: options, sites: len(c.taken), width: c.width, rows: rowsFor(len(cpus), c.width)}
	if linked.memory, err = c.share(linked.rows); err != nil {
		return err
	}
	if linked.namespace, err = ownNamespace(); err != nil {
		return err
	}
	if len(c.sites.byCode) > 0 {
		if linked.byCode, err = c.storeCodes(); err != nil {
			return err
		}
	}
	if options.Cgroup != nil {
		if linked.cgroup, err = c.storeCgroup(options.Cgroup); err != nil {
			return err
		}
	}
	c.Program, err = c.objects.Load("count_hits", linked.program())
	return err
}

// rowsFor returns a power of two, so that the program finds its row with a mask.
func rowsFor(cpus, width int) int {
	rows := 1 << bits.Len(uint(cpus-1))
	for rows > 1 && rows*width > mostCounts {
		rows /= 2
	}
	return rows
}

// share maps the program's memory into ours. Reading it with bpf(2) would make some kernels skip the program meanwhile.
func (c *Counter) share(rows int) (*ebpfx.Map, error) {
	size := countsOffset + rows*c.width*countSize
	m, err := c.objects.NewMap(ebpfx.MapSpec{
		Name: "counts", Type: ebpfx.Array, KeySize: 4, ValueSize: uint32(size), MaxEntries: 1, Flags: unix.BPF_F_MMAPABLE,
	})
	if err != nil {
		return nil, err
	}
	if c.memory, err = unix.Mmap(m.FD(), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return nil, fmt.Errorf("cannot map a BPF array: %w", err)
	}
	c.shared = (*shared)(unsafe.Pointer(&c.memory[0]))
	c.counts = unsafe.Slice((*atomic.Uint64)(unsafe.Pointer(&c.memory[countsOffset])), rows*c.width)
	c.shared.places = c.sites.places
	c.shared.until.Store(math.MaxUint64)
	return m, nil
}

func (c *Counter) storeCodes() (*ebpfx.Map, error) {
	m, err := c.objects.NewMap(ebpfx.MapSpec{
		Name: "site_by_code", Type: ebpfx.Hash, KeySize: codeKeySize, ValueSize: 4, MaxEntries: uint32(len(c.sites.byCode)),
	})
	if err != nil {
		return nil, err
	}
	for key, site := range c.sites.byCode {
		if err := m.Update(key.bytes(), word32(site)); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (c *Counter) storeCgroup(folder *os.File) (*ebpfx.Map, error) {
	m, err := c.objects.NewMap(ebpfx.MapSpec{Name: "cgroup", Type: unix.BPF_MAP_TYPE_CGROUP_ARRAY, KeySize: 4, ValueSize: 4, MaxEntries: 1})
	if err != nil {
		return nil, err
	}
	return m, m.Update(word32(0), word32(int(folder.Fd())))
}

// Listing describes the maps and the program, instruction by instruction.
func (c *Counter) Listing() string { return c.objects.Listing() }

// Open starts the counting.
func (c *Counter) Open() { c.shared.open.Store(1) }

// Shut has every further hit recorded. Any goroutine may call it.
func (c *Counter) Shut() { c.shared.open.Store(0) }

// CountUntil has the hits from this time on recorded, so that none is counted in the wrong interval.
func (c *Counter) CountUntil(time uint64) { c.shared.until.Store(time) }

// Take passes on what has been counted since it was last called.
func (c *Counter) Take(pass func(model.Tally) error) error {
	for site, probes := range c.sites.probes {
		var total uint64
		for i := site; i < len(c.counts); i += c.width {
			total += c.counts[i].Load()
		}
		hits := total - c.taken[site]
		if hits == 0 {
			continue
		}
		c.taken[site] = total
		for _, probe := range probes {
			if err := pass(model.Tally{Probe: probe, Hits: hits}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close unloads the counter, which lasts for as long as it is still attached.
func (c *Counter) Close() error {
	c.sweeper.stop()
	var err error
	if c.memory != nil {
		err = unix.Munmap(c.memory)
		c.memory = nil
	}
	return errors.Join(err, c.objects.Close())
}
