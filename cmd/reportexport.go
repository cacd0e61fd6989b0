package cmd

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/uprobe/uprobe/internal/output/export"
	"github.com/uprobe/uprobe/internal/output/outfile"
	"github.com/uprobe/uprobe/internal/source/recording"
	"github.com/uprobe/uprobe/internal/source/replay"
)

const formatList = "pprof, tracedat, chrome, folded, csv or html"

// exportFlags is report's --format.
type exportFlags struct {
	format export.Format
}

func (f *exportFlags) bind(c *cobra.Command) {
	c.Flags().StringVar((*string)(&f.format), "format", "", "export as `FORMAT`: "+formatList)
	var names []string
	for _, format := range export.Formats {
		names = append(names, string(format))
	}
	_ = c.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func (f *reportFlags) checkExport(c *cobra.Command) error {
	if !c.Flags().Changed("format") {
		return nil
	}
	if !slices.Contains(export.Formats, f.export.format) {
		return usagef("there is no format %q; choose %s", f.export.format, formatList)
	}
	for _, name := range []string{"view", "json", "interval", "by", "top", "depth", "min"} {
		if c.Flags().Changed(name) {
			return usagef("--%s shapes a view, and --format exports the whole run; leave one of them out", name)
		}
	}
	if f.toStdout() {
		return f.export.checkTerminal(term.IsTerminal(int(os.Stdout.Fd())))
	}
	return nil
}

func (f *exportFlags) checkTerminal(isTerminal bool) error {
	if isTerminal && f.format.Binary() {
		return usagef("%s is a binary format, and the output is a terminal; name a file with -o", f.format)
	}
	return nil
}

func (f *reportFlags) toStdout() bool {
	return f.output.path == "" || f.output.path == "-" || f.output.path == "/dev/stdout"
}

func (f *reportFlags) runExport(c *cobra.Command, input *os.File, source *replay.Source, progress *replay.Progress) error {
	if f.view.Stack && !source.Table.Stacks {
		return errors.New("these events have no stacks; record with --stack")
	}
	options := export.Options{
		Format: f.export.format, Title: filepath.Base(input.Name()),
		Started: source.Started, ProbeCost: source.ProbeCost,
	}
	dst, commit := c.OutOrStdout(), func() error { return nil }
	switch {
	case !f.toStdout():
		file, err := outfile.Open(f.output.path, outfile.Options{Whole: true})
		if err != nil {
			return err
		}
		defer file.Close()
		if err := f.export.checkTerminal(file.Terminal() != nil); err != nil {
			return err
		}
		dst, commit, options.SpoolDir = file, file.Commit, file.Dir()
	case term.IsTerminal(int(os.Stdout.Fd())):
		dst = progress.Above(os.Stdout)
	}
	lines, damage, err := writeExport(dst, source, options, f.view.limit)
	if err == nil {
		err = commit()
	}
	progress.Clear()
	if err != nil {
		return err
	}
	for _, line := range append(lines, source.Notes...) {
		notice(c, "%s", line)
	}
	return damage
}

// writeExport tells damage from failure: what precedes the damage makes a whole file, which says where it stops.
func writeExport(dst io.Writer, source *replay.Source, options export.Options, limit uint64) (lines []string, damage, err error) {
	exporter := export.New(bufio.NewWriterSize(dst, outputBufferSize), options)
	defer exporter.Release()
	sink, err := source.Pipeline(exporter, limit)
	if err != nil {
		return nil, nil, err
	}
	damage = source.Replay(sink)
	notes := slices.Clone(source.Notes)
	if cause := new(recording.Damage); errors.As(damage, &cause) {
		notes = append(notes, fmt.Sprintf("%v; all before that is shown", cause))
	} else if damage != nil {
		return nil, nil, damage
	}
	lines, err = exporter.Finish(notes)
	return lines, damage, err
}

func sameRegularFile(a, b *os.File) bool {
	first, err := a.Stat()
	second, otherErr := b.Stat()
	return err == nil && otherErr == nil && first.Mode().IsRegular() && os.SameFile(first, second)
}
