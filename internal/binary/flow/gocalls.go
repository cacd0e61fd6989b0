package flow

import "github.com/uprobe/uprobe/elfsym"

// GoCalls returns the instructions of a Go function that call one whose name starts with prefix.
func (p *Program) GoCalls(fn elfsym.Symbol, prefix string) (calls []elfsym.Address, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decoder == nil {
		return nil, p.undecodedMachine("its calls cannot be found")
	}
	f, err := p.called(fn)
	if err != nil {
		return nil, err
	}
	for b, i := range f.instructions() {
		if p.callsGo(b.insts[i], prefix) {
			calls = append(calls, elfsym.Address(b.insts[i].Address))
		}
	}
	return calls, nil
}
