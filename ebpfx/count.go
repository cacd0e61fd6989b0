package ebpfx

import (
	"errors"
	"slices"

	"github.com/uprobe/uprobe/ebpfx/asm"
)

// Counter counts the hits of raw tracepoints.
type Counter struct {
	objects objects
	names   []string
	hits    *Map
}

// TracepointCount is how often one tracepoint has been hit.
type TracepointCount struct {
	Name string
	// PerCPU has a count for each possible CPU.
	PerCPU []uint64
	// Skipped counts further hits, which interrupted the counting of another. Older kernels skip none.
	Skipped uint64
}

// CountTracepoints starts counting. Names are as for [Program.AttachRawTracepoint]; one given twice counts once.
func CountTracepoints(names ...string) (*Counter, error) {
	c := &Counter{}
	for _, name := range names {
		name = bareTracepoint(name)
		if !slices.Contains(c.names, name) {
			c.names = append(c.names, name)
		}
	}
	if len(c.names) == 0 {
		return nil, errors.New("there is no tracepoint to count")
	}
	o := &c.objects
	c.hits = o.newMap(MapSpec{
		Name: "tracepoint_hits", Type: PerCPUArray, KeySize: 4, ValueSize: 8, MaxEntries: uint32(len(c.names)),
	})
	for i, name := range c.names {
		const key = -4
		o.attach(o.load("count_hits", RawTracepoint, slices.Concat(
			asm.Program{asm.Comment("add one to this CPU's counter for " + name), asm.Store(asm.U32, asm.FP, key, i)},
			lookup(c.hits, key),
			asm.Program{asm.If(asm.R0, asm.Eq, 0, "done")},
			increment(asm.R0, 0),
			finish(0),
		)), name)
	}
	if err := o.ready(); err != nil {
		return nil, err
	}
	return c, nil
}

// Counts returns the hits since the start, in the order that the tracepoints were named.
func (c *Counter) Counts() ([]TracepointCount, error) {
	counts := make([]TracepointCount, len(c.names))
	for i, name := range c.names {
		entry, err := c.hits.Lookup(u32Bytes(i))
		if err != nil {
			return nil, err
		}
		counts[i].Name = name
		for _, value := range entry.Values {
			counts[i].PerCPU = append(counts[i].PerCPU, u64At(value, 0))
		}
		if counts[i].Skipped, err = skipped(c.objects.programs[i]); err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// Listing describes the maps and programs in use, instruction by instruction.
func (c *Counter) Listing() string { return c.objects.listing.String() }

// Close stops counting and unloads everything.
func (c *Counter) Close() error { return c.objects.close() }
