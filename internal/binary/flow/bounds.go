package flow

import "github.com/uprobe/uprobe/elfsym"

// Unnamed returns the extent of the function or cold part that holds an address which no symbol covers.
// The extent comes from its frame description.
func (p *Program) Unnamed(at elfsym.Address) (elfsym.Symbol, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.regionAt(uint64(at))
	if r == nil || r.named {
		return elfsym.Symbol{}, false
	}
	fn := elfsym.Symbol{Address: elfsym.Address(r.start), Size: r.end - r.start, Local: true}
	if p.decoder != nil && p.isFragment(r) {
		fn.Kind = elfsym.Cold
	}
	return fn, true
}

// Decodes reports whether the instructions of this machine are understood.
func (p *Program) Decodes() bool { return p.decoder != nil }

// CallsDirectly reports whether fn is seen to call or jump to the address.
func (p *Program) CallsDirectly(fn elfsym.Symbol, to elfsym.Address) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		return false
	}
	for _, c := range p.outgoingOf(p.regionOf(fn)).callees {
		if c.address == uint64(to) {
			return true
		}
	}
	return false
}
