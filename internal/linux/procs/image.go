package procs

import (
	"path/filepath"
	"slices"
	"strconv"
)

const (
	// keptImages bounds the history of a process that execs again and again.
	keptImages = 32
	// keptMappings bounds that of one that loads and unloads code.
	keptMappings = 4096
)

// A region is executable memory and the file behind it.
type region struct {
	start, end, offset uint64
	inode              uint64
	path               string // empty for anonymous memory
}

// A mapping is a region, shared by the processes that inherit it.
type mapping struct {
	region
	// time is when it was made, or seen in /proc.
	time   uint64
	object *object
	// failedFor is the last process through which the file could not be found.
	failedFor int
}

func (r *region) holds(address uint64) bool { return r.start <= address && address < r.end }

func (r *region) describe(offset uint64) string {
	if r.inode == 0 {
		return r.path // such as [vdso]
	}
	return filepath.Base(r.path) + "+0x" + strconv.FormatUint(offset, 16)
}

// A base is what a process had mapped before it was watched. It is shared with
// the children forked since, so that looking at any one of them fills it.
type base struct {
	maps      []*mapping
	generated spans
}

// An image is a process's code from one exec to the next.
type image struct {
	since uint64
	until uint64 // without perf: when /proc last showed it unchanged
	base  *base  // nil if the exec was seen
	// maps is in order of time. Unmapping is not reported, but no code runs in a
	// hole, and what fills it comes later here.
	maps []*mapping
	// generated is wherever anonymous code has been.
	generated spans
	// unloaded has the mappings that /proc no longer showed at loadedAt, with the time of the last look before they went.
	unloaded map[*mapping]uint64
	loadedAt uint64
}

func (in *image) fork() *image {
	return &image{base: in.base, maps: slices.Clip(in.maps), generated: in.generated}
}

func (in *image) add(m *mapping) {
	// A compiler at run time makes anonymous code without end. Its time
	// matters only where it replaces a file.
	if m.path == "" {
		in.generated = in.generated.with(m.start, m.end)
		if !in.showsFileIn(m) {
			return
		}
	}
	if len(in.maps) >= keptMappings {
		in.maps = dropHidden(in.maps)
	}
	in.maps = append(in.maps, m)
}

func (in *image) showsFileIn(m *mapping) bool {
	for _, old := range slices.Backward(in.maps) {
		if old.path == "" && old.start <= m.start && m.end <= old.end {
			return false
		}
		if old.path != "" && old.start < m.end && m.start < old.end {
			return true
		}
	}
	return in.base != nil && slices.ContainsFunc(in.base.maps, func(old *mapping) bool {
		return old.start < m.end && m.start < old.end
	})
}

// dropHidden shortens a history: it keeps the newest quarter, and of the rest up
// to twice as many that nothing has replaced.
func dropHidden(maps []*mapping) []*mapping {
	kept := make([]*mapping, 0, keptMappings)
	taken := map[uint64]bool{}
	for _, m := range slices.Backward(maps) {
		if len(kept) < keptMappings/4 || !taken[m.start] && len(kept) < keptMappings*3/4 {
			kept = append(kept, m)
		}
		taken[m.start] = true
	}
	slices.Reverse(kept)
	return kept
}

func (in *image) find(time, address uint64) *mapping {
	for _, m := range slices.Backward(in.maps) {
		if m.holds(address) && m.time <= time {
			return m
		}
	}
	if in.base == nil {
		return nil
	}
	for _, m := range in.base.maps {
		if m.holds(address) {
			// /proc may have been read after something else was put there.
			replaced := func(later *mapping) bool { return later.holds(address) && later.time <= m.time }
			if slices.ContainsFunc(in.maps, replaced) {
				return nil
			}
			return m
		}
	}
	return nil
}

type process struct {
	pid int
	// traced marks the process that the options name, and its descendants.
	traced bool
	// ancestors may outlive it, and probably have the same root folder.
	ancestors [3]int
	images    []*image // in order of time
	// lookedAt is when /proc was last asked about it.
	lookedAt uint64
}

func (p *process) current() *image {
	if len(p.images) == 0 {
		p.images = []*image{{base: &base{}}}
	}
	return p.images[len(p.images)-1]
}

func (p *process) addImage(in *image) {
	if len(p.images) == keptImages {
		p.images = slices.Delete(p.images, 0, 1)
	}
	p.images = append(p.images, in)
}

func (p *process) imageAt(time uint64) *image {
	p.current()
	for _, in := range slices.Backward(p.images) {
		if in.since <= time {
			return in
		}
	}
	return nil
}

// addSnapshot makes an image of each different state that /proc shows, for a
// tracker that has nothing else.
func (p *process) addSnapshot(maps []*mapping, time uint64) {
	same := func(a, b *mapping) bool { return a.region == b.region }
	if len(p.images) == 0 || !slices.EqualFunc(p.current().base.maps, maps, same) {
		p.addImage(&image{since: time, base: &base{maps: maps}})
	}
	p.current().until, p.lookedAt = time, time
}

// betweenSnapshots answers from the snapshots before and after a time, unless
// they disagree.
func (p *process) betweenSnapshots(time, address uint64) *mapping {
	var before, after *mapping
	for _, in := range p.images {
		if in.since > time {
			after = in.find(time, address)
			break
		}
		before = in.find(time, address)
		if time <= in.until {
			break
		}
	}
	switch {
	case before == nil:
		return after
	case after == nil || after.region == before.region:
		return before
	}
	return nil
}
