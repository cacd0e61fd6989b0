package cmd

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/output/bpfview"
)

func newBPFLink() *cobra.Command {
	return newBPFFamily("link", "links", "[id] N | [pinned] PATH", func(s *bpfSelector, pins ebpfx.Pins) (views []bpfview.Object, err error) {
		links, err := findBPFLinks(s)
		if err != nil {
			return nil, err
		}
		programs, err := ebpfx.Programs()
		for _, link := range links {
			views = append(views, bpfview.Link(link, programs, pins))
		}
		return views, err
	})
}

func findBPFLinks(s *bpfSelector) ([]ebpfx.LinkInfo, error) {
	switch {
	case s == nil:
		return ebpfx.Links()
	case s.name != "":
		return nil, usagef("links have no names; use id N or pinned PATH")
	case s.pinned != "":
		link, err := ebpfx.PinnedLink(s.pinned)
		return []ebpfx.LinkInfo{link}, err
	}
	links, err := ebpfx.Links()
	links = slices.DeleteFunc(links, func(link ebpfx.LinkInfo) bool { return link.ID != s.id })
	if err == nil && len(links) == 0 {
		err = fmt.Errorf("no link has the id %d", s.id)
	}
	return links, err
}
