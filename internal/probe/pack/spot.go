package pack

import (
	"slices"
	"strconv"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/tracefs"
)

const (
	commField = "task" // "comm" would hide the kernel's own filter field
	// stackTopOffset is that of stack.hi in Go's g, in words. The runtime's assembly fixes it.
	stackTopOffset = 1
)

// spot is a probed instruction and everything that is read there.
type spot struct {
	members []*place.Probe
	// ids are the members' site ids.
	ids []int
	// The fetches for the slots w0.., b0.. and s0...
	words, blocks, strings []string
	blockSizes             []int
	comm                   bool
	filter                 *compile.KernelFilter
	// primed says that the spot has a primer.
	primed bool
	// showsStack says that the hits of some member need a stack.
	showsStack bool
}

// assignSlots gives each read a slot, and tells the members' sites which.
func (s *spot) assignSlots(sites []model.Probe, opts Options) {
	for i, p := range s.members {
		site := &sites[s.ids[i]]
		if i+1 < len(s.ids) {
			site.Then = new(s.ids[i+1])
		}
		g := fetch.Expr{Base: p.Arch.Goroutine}
		switch {
		case p.Frame != nil && p.Frame.Saved != nil:
			site.SP, g = s.word(p.Frame.Saved.SP), p.Frame.Saved.Goroutine
		case p.Frame != nil:
			site.SP = s.word(fetch.Expr{Base: p.Frame.Register})
		case p.HeadsLoop || p.Role != model.RoleHit && p.Role != model.RoleReturn:
			site.SP = s.word(fetch.Expr{Base: p.Arch.SP})
		}
		if p.Goroutine {
			site.Goroutine, site.StackTop = s.word(g), s.word(g.Load(int64(stackTopOffset*p.Arch.WordSize)))
		}
		if p.Guard != nil {
			site.GuardField = s.word(p.Guard.From)
		}
		if p.Jump != nil && p.Jump.Target != nil {
			site.Jump.Field = s.word(*p.Jump.Target)
		}
		switch {
		case p.ReturnAddress != nil:
			site.ReturnAddress = s.word(*p.ReturnAddress)
		case p.KernelReturn && p.Role == model.RoleRet:
			site.ReturnAddress = "__probe_ret_ip"
		}
		switch {
		case p.Caller != nil:
			site.Caller = s.word(*p.Caller)
		case p.KernelReturn && p.Role != model.RoleExit:
			site.Caller = "__probe_ret_ip"
		case p.Site.Kind == target.Inlined && p.Address > p.Site.Func.Address:
			site.Caller = "__probe_ip" // the function that it was inlined into
		}
		if opts.Comm && (!opts.BareExits || !endsCall(site.Role)) {
			site.Comm, s.comm = commField, true
		}
		for _, read := range p.Values.Reads {
			if read.Kind == fetch.Mark {
				read = fetch.Read{Kind: fetch.Word, From: fetch.Expr{Base: p.Arch.SP}}
				s.primed = !opts.Unshared
			}
			site.Fields = append(site.Fields, s.slot(read))
		}
	}
	if len(s.members) == 1 { // one member's filter must not hide another
		s.filter = s.members[0].Values.Kernel
	}
}

func endsCall(role model.Role) bool {
	return role == model.RoleExit || role.Shared()
}

func (s *spot) word(from fetch.Expr) string { return s.slot(fetch.Read{Kind: fetch.Word, From: from}) }

func (s *spot) slot(read fetch.Read) string {
	if read.IsCaptured() {
		return ""
	}
	from := read.From.String()
	indexIn := func(list *[]string) int {
		if !slices.Contains(*list, from) {
			*list = append(*list, from)
		}
		return slices.Index(*list, from)
	}
	switch read.Kind {
	case fetch.Block:
		i := indexIn(&s.blocks)
		if i == len(s.blockSizes) {
			s.blockSizes = append(s.blockSizes, 0)
		}
		s.blockSizes[i] = max(s.blockSizes[i], read.Size)
		return slotName('b', i)
	case fetch.String:
		return slotName('s', indexIn(&s.strings))
	default:
		return slotName('w', indexIn(&s.words))
	}
}

func slotName(prefix rune, index int) string { return string(prefix) + strconv.Itoa(index) }

func (s *spot) shape() shape {
	return shape{words: len(s.words), blocks: s.blockSizes, strings: len(s.strings), comm: s.comm}
}

// definition fills the slots of the class that this spot has no use for with something harmless.
func (s *spot) definition(event tracefs.Event, c *class) Definition {
	first := s.members[0]
	var args []tracefs.Arg
	add := func(prefix rune, index int, fetches []string, filler, kernelType string) {
		if index < len(fetches) {
			filler = fetches[index]
		}
		args = append(args, tracefs.Arg{Name: slotName(prefix, index), Fetch: filler, Type: kernelType})
	}
	if len(c.spots) > 1 || s.primed || s.ids[0] == PrimerSite {
		args = append(args, tracefs.Arg{Name: model.ProbeField, Fetch: `\` + strconv.Itoa(s.ids[0]), Type: "u16"})
	}
	for i := range c.shape.words {
		add('w', i, s.words, `\0`, "x64")
	}
	for i, size := range c.shape.blocks {
		add('b', i, s.blocks, "+0("+first.Arch.SP+")", "x64["+strconv.Itoa(size/8)+"]")
	}
	if c.shape.comm {
		args = append(args, tracefs.Arg{Name: commField, Fetch: "$comm", Type: "string"})
	}
	for i := range c.shape.strings {
		add('s', i, s.strings, `\"-"`, "string")
	}
	if c.shape.strings > 1 {
		args = append(args, tracefs.Arg{Name: model.SentinelField, Fetch: "$comm", Type: "string"})
	}
	if c.filter != "" {
		for i, field := range s.filter.Fields {
			add('f', i, nil, field.From.String(), field.Type)
		}
	}
	return Definition{
		Probe: tracefs.Probe{
			Event: event, Return: first.KernelReturn, Path: first.Site.File.DiskPath(),
			Offset: uint64(first.Offset), RefCounter: s.semaphore(), Args: args,
		},
		File: first.Site.File.File, Members: s.members, Probes: s.ids,
	}
}

func (s *spot) semaphore() (offset uint64) {
	for _, p := range s.members {
		offset = max(offset, p.Semaphore())
	}
	return offset
}
