package cmd

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/lasting"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/run"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

type offsetRow struct {
	Path    text.JSONString `json:"path"`
	Func    text.JSONString `json:"func"`
	Address text.Hex        `json:"address"`
	Offset  text.Hex        `json:"offset"`
	Segment struct {
		Address text.Hex `json:"address"`
		Offset  text.Hex `json:"offset"`
	} `json:"segment"`
	// Probes are where `add` would probe, which safety may make differ from Offset.
	Probes  []offsetProbe   `json:"probes"`
	Refused text.JSONString `json:"refused,omitempty"`

	site         *target.Site
	segmentIndex int
}

type offsetProbe struct {
	Offset     text.Hex        `json:"offset"`
	Definition text.JSONString `json:"definition"`
	Why        text.JSONString `json:"why,omitempty"`
}

func newOffsetCommand() *cobra.Command {
	var (
		sites = newLastingSiteFlags()
		out   outputFlags
	)
	c := &cobra.Command{
		Use:     "offset BINARY SITE...",
		Short:   "Show how a site becomes a file offset and a definition",
		GroupID: groupInspect,
		Long: `Show how a site becomes a file offset, and the definition that "uprobe add" would
write. The file may be of any architecture.`,
		Example: `  uprobe offset /bin/bash main
  uprobe offset libc 'malloc%return'
  uprobe offset ./app app.c:42 --json`,
		RunE: func(c *cobra.Command, operands []string) error { return showOffsets(c, operands, &sites, &out) },
	}
	sites.bindFinding(c)
	out.bind(c)
	bindOneProcess(c, &sites.spec.Scope, "use the file that process `PID` has mapped")
	return c
}

func showOffsets(c *cobra.Command, operands []string, sites *siteFlags, out *outputFlags) error {
	spec, err := sites.complete(c, operands)
	if err != nil {
		return err
	}
	set, _, err := run.Find(spec, host.This())
	if err != nil {
		return asUsage(err)
	}
	defer set.Close()
	briefNotices(c, set.Notes)
	placer := place.NewPlacer(spec.PlaceOptions(host.This()))
	var rows []offsetRow
	for i := range set.Sites {
		site := &set.Sites[i]
		probes, refusal := placer.Site(site)
		if refusal != nil && !site.Optional {
			return fmt.Errorf("cannot probe %s at offset %s: %w", site.Name, site.Offset, refusal)
		}
		row, err := newOffsetRow(site, probes, refusal)
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	notices(c, placer.Notes.Lines())
	return out.write(c, func(o *output) error {
		if o.json {
			return envelope.WriteLines(o, rows...)
		}
		for i := range rows {
			if i > 0 {
				fmt.Fprintln(o)
			}
			rows[i].writeText(o)
		}
		return nil
	})
}

func newOffsetRow(site *target.Site, probes []place.Probe, refusal error) (offsetRow, error) {
	segment, err := site.File.Segment(site.Address)
	row := offsetRow{
		Path: text.JSONString(site.File.Path()), Func: text.JSONString(site.Name), Address: text.Hex(site.Address),
		Offset: text.Hex(site.Offset), Probes: []offsetProbe{}, site: site, segmentIndex: segment.Index,
	}
	row.Segment.Address, row.Segment.Offset = text.Hex(segment.Address), text.Hex(segment.Offset)
	if refusal != nil {
		row.Refused = text.JSONString(refusal.Error())
	}
	for i := range probes {
		p := &probes[i]
		definition := tracefs.Probe{
			Event:  tracefs.Event{Group: lasting.DefaultGroup, Name: lasting.EventName(p)},
			Return: p.KernelReturn, Path: site.File.DiskPath(), Offset: uint64(p.Offset), RefCounter: p.Semaphore(),
		}
		row.Probes = append(row.Probes, offsetProbe{
			Offset:     text.Hex(p.Offset),
			Definition: text.JSONString(definition.String()),
			Why:        text.JSONString(p.Reasons()),
		})
	}
	return row, err
}

func (r *offsetRow) writeText(w io.Writer) {
	line := func(label, format string, args ...any) {
		fmt.Fprintf(w, "%-9s%s\n", label, text.Escape(fmt.Sprintf(format, args...)))
	}
	line("file", "%s", r.Path)
	switch fn := r.site.Func; {
	case r.site.Kind != target.Entry && fn.Name != "":
		line("site", "%s at address %s, in %s", r.Func, r.Address, fn.Name)
	case r.site.Kind != target.Entry || fn.Size == 0:
		line("site", "%s at address %s", r.Func, r.Address)
	case fn.Linkage != "" && fn.Linkage != string(r.Func):
		line("symbol", "%s (%s) at address %s, %s", r.Func, fn.Linkage, r.Address, text.Count(fn.Size, "byte"))
	default:
		line("symbol", "%s at address %s, %s", r.Func, r.Address, text.Count(fn.Size, "byte"))
	}
	line("segment", "LOAD %d maps file offset %s at address %s", r.segmentIndex, r.Segment.Offset, r.Segment.Address)
	line("offset", "%s - %s + %s = %s", r.Address, r.Segment.Address, r.Segment.Offset, r.Offset)
	for i, p := range r.Probes {
		if p.Why != "" && (i == 0 || p.Why != r.Probes[i-1].Why) {
			line("why", "%s", p.Why)
		}
		line("probe", "%s", p.Definition)
	}
	if r.Refused != "" {
		line("refused", "%s", r.Refused)
	}
}
