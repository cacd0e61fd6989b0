package target

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/model/diag"
)

// implementations turns the site of an IFUNC's resolver into those of the functions that it chooses among.
func (r *resolver) implementations(file *File, s siteSyntax, resolver Site) ([]Site, error) {
	program, err := file.Code()
	var candidates []flow.Implementation
	var remarks []flow.IFuncNote
	if err == nil {
		candidates, remarks, err = program.Implementations(resolver.Func)
	}
	chosen, choiceErr := r.chosenImplementation(file, resolver, candidates)
	if choiceErr != nil {
		return nil, choiceErr
	}
	if chosen != nil {
		// Knowing the choice makes up for a resolver that could not be understood.
		candidates, err = []flow.Implementation{{Symbol: *chosen}}, nil
		remarks = slices.DeleteFunc(remarks, func(remark flow.IFuncNote) bool { return !remark.AnyChoice })
		const topic = "Of an IFUNC's implementations, only the one that process %d chose is probed"
		r.notes.under(fmt.Sprintf(topic, file.mapping.process.pid), resolver.Name)
	}
	if err != nil {
		return nil, err
	}
	for _, remark := range remarks {
		resolver.Approximate = resolver.Approximate || remark.Inexact
		r.notes.addf("%s", remark.Sentence)
	}
	// A kernel return probe fires for the fallback before the sibling has been seen.
	withoutFallbacks := !r.opts.Fallbacks || s.isReturn
	if withoutFallbacks && slices.ContainsFunc(candidates, func(fn flow.Implementation) bool { return fn.Fallback }) {
		resolver.Approximate = true
	}
	var sites []Site
	for _, fn := range candidates {
		site := resolver
		site.Func, site.Address, site.IFunc = fn.Symbol, fn.Address, true
		site.Fallback, site.Optional = fn.Fallback, site.Optional || fn.Fallback
		if fn.Fallback && withoutFallbacks {
			r.notes.under("An implementation that others jump to is left out, "+
				"so a processor that uses it directly shows nothing; there, probe its address",
				fmt.Sprintf("@%v for %s", fn.Address, resolver.Name))
			continue
		}
		sites = append(sites, site)
	}
	return sites, nil
}

// chosenImplementation returns the function that an IFUNC's resolver chose in the traced process.
// It returns nil if there is no such process, or its choice is not known.
func (r *resolver) chosenImplementation(
	file *File, resolver Site, candidates []flow.Implementation,
) (*elfsym.Symbol, error) {
	if file.mapping == nil {
		return nil, nil
	}
	choice, known := file.choice(resolver.Address)
	if !known {
		return nil, nil
	}
	if vdso := file.mapping.process.vdso; vdso.Start <= choice && choice < vdso.End {
		return nil, diag.Failf("in process %d, %s is the kernel's own code in the vDSO, which cannot be probed",
			file.mapping.process.pid, resolver.Name).
			Hintf("probe its callers")
	}
	address := elfsym.Address(choice - file.bias())
	fn := functionAt(file, address)
	i := slices.IndexFunc(candidates, func(candidate flow.Implementation) bool { return candidate.Address == address })
	switch {
	case i >= 0:
		fn = candidates[i].Symbol
	case fn.Address != address || fn.Size == 0:
		return nil, nil
	case address == resolver.Address || file.inPLT(address):
		return nil, nil // the slot holds one of these until the loader has filled it
	}
	fn.Name = cmp.Or(fn.Name, resolver.Name)
	return &fn, nil
}

func (f *File) inPLT(address elfsym.Address) bool {
	return slices.ContainsFunc(f.ELF().Sections, func(s *elf.Section) bool {
		return strings.Contains(s.Name, "plt") && uint64(address)-s.Addr < s.Size
	})
}

// bias is the load bias: what the process adds to the file's addresses.
func (f *File) bias() uint64 {
	m := f.mapping
	for _, p := range f.ELF().Progs {
		isCode := p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0
		offset := uint64(f.Start()) + p.Off
		overlaps := offset < m.Offset+(m.End-m.Start) && m.Offset < offset+p.Filesz
		if isCode && overlaps {
			return m.Start - m.Offset + offset - p.Vaddr
		}
	}
	return 0
}

// choice reads, from the process's memory, what the resolver returned there.
func (f *File) choice(resolver elfsym.Address) (uint64, bool) {
	slot, ok := f.IFuncSlot(resolver)
	if !ok {
		return 0, false
	}
	process := f.mapping.process
	word := make([]byte, 8)
	if f.ELF().Class == elf.ELFCLASS32 {
		word = word[:4]
	}
	if err := process.host.ReadMemory(process.space, uint64(slot)+f.bias(), word); err != nil {
		return 0, false
	}
	if len(word) == 4 {
		return uint64(f.ELF().ByteOrder.Uint32(word)), true
	}
	return f.ELF().ByteOrder.Uint64(word), true
}
