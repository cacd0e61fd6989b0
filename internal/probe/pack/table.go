package pack

import (
	"encoding/binary"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// pageSize is the least that any machine has, so an address keeps its offset in such a page wherever it is loaded.
const pageSize = 4096

// siteTable has a site for each probe, at the same index.
func siteTable(probes []place.Probe) model.Table {
	table := model.Table{BigEndian: probes[0].Arch.Order == binary.BigEndian}
	funcs, files := map[model.Func]int{}, map[*target.File]int{}
	for i := range probes {
		p := &probes[i]
		site := siteOf(p)
		site.File = numberOf(files, p.Site.File)
		if !p.Role.Shared() {
			fn := model.Func{Name: p.FuncName(), Path: p.Site.File.Path(), Approximate: p.Site.Approximate || p.Approximate}
			site.Func = numberOf(funcs, fn)
			if site.Func == len(table.Funcs) {
				table.Funcs = append(table.Funcs, fn)
			}
		}
		table.Probes = append(table.Probes, site)
		table.Calls = table.Calls || p.Role == model.RoleEntry
		table.FiltersResults = table.FiltersResults || p.FiltersResults
		table.Filtered = table.Filtered || p.Values.Filter != nil || p.Values.Kernel != nil
	}
	linkSites(table.Probes, probes)
	return table
}

// numberOf numbers keys from 0, in the order in which they first come.
func numberOf[Key comparable](numbers map[Key]int, key Key) int {
	if _, known := numbers[key]; !known {
		numbers[key] = len(numbers)
	}
	return numbers[key]
}

// siteOf fills in what a site has from its own probe alone.
func siteOf(p *place.Probe) model.Probe {
	site := model.Probe{
		Role: p.Role, Tail: p.Tail, KernelReturn: p.KernelReturn, Fallback: p.Site.Fallback,
		Address: uint64(p.Address), Offset: uint64(p.Offset), Body: uint64(p.Site.Func.Address), WordSize: p.Arch.WordSize,
		StackShift: p.StackShift, Values: p.Values.Values, Filter: p.Values.Filter,
		Memory: p.Values.Memory, ArgsUnknown: p.Values.ArgsUnknown,
		Borrows: p.Borrows, SharedReads: p.SharedReads, HeadsLoop: p.HeadsLoop,
	}
	if g := p.Guard; g != nil {
		site.Guard = &model.Guard{Bits: g.Bits, NonZero: g.NonZero, Truth: g.Truth, Inside: g.Inside}
	}
	if jump := p.Jump; jump != nil {
		site.Jump = &model.Jump{To: uint64(jump.To), Middle: jump.Middle, Pushed: jump.Pushed, Unbound: uint64(jump.Unbound)}
		for _, start := range jump.Abroad {
			site.Jump.Abroad = append(site.Jump.Abroad, uint64(start)%pageSize)
		}
	}
	return site
}

// linkSites tells the probes of each traced site which others describe its result and head its loop.
func linkSites(sites []model.Probe, probes []place.Probe) {
	type links struct{ result, noResult, head int }
	of := map[*target.Site]links{}
	for id := range probes {
		p := &probes[id]
		own := of[p.Site]
		switch {
		case p.Borrows && p.Tail:
			own.noResult = id
		case p.Borrows:
			own.result = id
		case p.HeadsLoop:
			own.head = id
		}
		of[p.Site] = own
	}
	for id := range probes {
		p, site := &probes[id], &sites[id]
		switch own := of[p.Site]; {
		case p.Role == model.RoleEntry, p.Role == model.RoleStart:
			site.Result, site.NoResult = own.result, own.noResult
		case p.OwnReturn:
			site.Result = own.result
		case p.Role == model.RoleLoop:
			site.Head = own.head
		}
	}
}
