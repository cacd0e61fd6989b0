package place

import (
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/target"
)

// Point is [Placer.Site] for a site that is a bare hit with its own values, whatever the options say of the others.
func (p *Placer) Point(site *target.Site, args []string) ([]Probe, error) {
	defer func(common Options) { p.opts = common }(p.opts)
	p.opts.Follow, p.opts.Caller, p.opts.Values = false, false, compile.Request{Args: args}
	return p.Site(site)
}

// Call is [Placer.Site] for a function that is followed to its return, and has its own values at the entry.
func (p *Placer) Call(site *target.Site, args []string) ([]Probe, error) {
	defer func(common Options) { p.opts = common }(p.opts)
	p.opts.Follow, p.opts.Values.Args = true, args
	return p.Site(site)
}
