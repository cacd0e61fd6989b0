package model

import "slices"

// pageOffsetMask keeps the bits of an address that do not depend on where its file was loaded.
const pageOffsetMask = 1<<12 - 1

// Jump says how to learn where the tail jump at a [RoleJump] site goes.
type Jump struct {
	// To is the start of the function that a direct jump goes to, or 0.
	To uint64 `json:"to,omitempty"`
	// Middle says that the jump lands past that function's entry.
	Middle bool `json:"middle,omitempty"`
	// Pushed says that the function has put more on the stack, with a copy of its return address on top.
	Pushed bool `json:"pushed,omitempty"`
	// Field names the field that holds the target of an indirect jump, or is "".
	Field string `json:"field,omitempty"`
	// Abroad lists the probed functions of other files that the target may be. Where those files are loaded
	// is not known, so each is given by the offset of its start within a page.
	Abroad []uint64 `json:"abroad,omitempty"`
	// Unbound is the target while the loader has yet to bind the name, if all that it may choose is probed; otherwise 0.
	Unbound uint64 `json:"unbound,omitempty"`
}

// Landing is where a tail jump took its thread.
type Landing struct {
	// Body is the address of that function in the process, or 0 if the loader has yet to choose it.
	Body uint64
	// AtEntry says that the function runs from its start, so that a probe on its entry fires next.
	AtEntry bool
	// Followed says that the function's exits are probed.
	Followed bool
}

// body is a function whose exits are probed.
type body struct {
	file  int
	start uint64
}

// followedBodies returns the functions that a call can be followed through.
func followedBodies(sites []Probe) map[body]bool {
	bodies := map[body]bool{}
	for i := range sites {
		site := &sites[i]
		// A function that never returns has an entry and no exits.
		if site.Role == RoleJump || site.Role == RoleRet || site.Result != 0 {
			bodies[body{site.File, site.Body}] = true
		}
	}
	return bodies
}

// Landing works out where the thread goes from a [RoleJump] site. It is for use while a [Handler] has the hit.
func (h *Hit) Landing() Landing {
	d, site := h.decoder, h.Probe
	at, jump := &d.layout.sites[h.ProbeID], site.Jump
	loadBias := h.Body - site.Body
	switch {
	case jump.To != 0:
		return Landing{Followed: d.bodies[body{site.File, jump.To}], Body: jump.To + loadBias, AtEntry: !jump.Middle}
	case jump.Field == "":
		return Landing{}
	}
	target := d.layout.read(h.Slots.Data, at.jumpTarget) & at.addressMask
	if jump.Unbound != 0 && target == jump.Unbound+loadBias {
		return Landing{Followed: true, AtEntry: true}
	}
	followed := d.bodies[body{site.File, target - loadBias}] || slices.Contains(jump.Abroad, target&pageOffsetMask)
	return Landing{Followed: followed, Body: target, AtEntry: true}
}

// resultPlace is a function's result site together with the probe at which one of its calls returned.
type resultPlace struct{ result, probe int }

// maxResultPlaces bounds the cache of their layouts, which has a place for every pair that a run meets.
const maxResultPlaces = 1 << 16

// ReadAs turns a hit at a [RoleRet] or [RoleJump] site into the end of one call, by that call's result site.
// A chain of tail calls ends at one instruction, so the same hit may be read several times.
// It is for use while a [Handler] has the hit.
func (h *Hit) ReadAs(result int) {
	d := h.decoder
	site := &d.table.Probes[result]
	h.Probe, h.ProbeID, h.Slots.At = site, result, d.resultReads(result)
	h.Slots.Memory = site.Memory
	d.applyFilter(h)
	if len(h.Stack) > 0 {
		h.Stack[0].Name = d.table.Funcs[site.Func].Name
	}
}

// resultReads finds the reads of a result site in the current record. One that the probe does not make is at -1.
func (d *Decoder) resultReads(result int) []int {
	place := resultPlace{result, d.probe}
	if reads, known := d.resultLayouts[place]; known {
		return reads
	}
	probe := &d.table.Probes[d.probe]
	var reads []int
	for _, number := range d.table.Probes[result].SharedReads {
		offset := -1
		if i := slices.Index(probe.SharedReads, number); i >= 0 {
			offset = d.layout.sites[d.probe].reads[i]
		}
		reads = append(reads, offset)
	}
	if len(d.resultLayouts) == maxResultPlaces {
		clear(d.resultLayouts)
	}
	d.resultLayouts[place] = reads
	return reads
}
