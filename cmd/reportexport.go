package cmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/export"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/source/recording"
	"github.com/uprobe/uprobe/internal/source/replay"
)

func (f *reportFlags) runExport(c *cobra.Command, input *os.File, source *replay.Source, progress *replay.Progress) error {
	if f.view.Needs().Stacks && !source.Table.Stacks {
		return errors.New("these events have no stacks; record with --stack")
	}
	out, err := f.export.open(c, &f.output)
	if err != nil {
		return err
	}
	defer out.close()
	if f.output.toStdout() && term.IsTerminal(int(os.Stdout.Fd())) {
		out.writer = progress.Above(os.Stdout)
	}
	isWhy := f.view.Kind == view.Why
	exporter := out.newExporter(export.Options{
		Title: filepath.Base(input.Name()), Started: source.Started, ProbeCost: source.ProbeCost,
		Grouping: f.view.Grouping(), Why: isWhy, Min: f.view.Min,
	})
	defer exporter.Release()
	lines, damage, err := writeExport(exporter, source, f.view.limit)
	if err == nil {
		err = out.commit()
	}
	progress.Clear()
	if err != nil {
		return err
	}
	for _, line := range append(lines, source.Notes...) {
		notice(c, "%s", line)
	}
	if source.Table.States != model.NoStates && !isWhy && f.export.format.ShowsStates() {
		notice(c, "This recording also has what its calls waited for; add --view why to export that.")
	}
	return damage
}

// writeExport tells damage from failure: what precedes the damage makes a whole file, which says where it stops.
func writeExport(exporter *export.Exporter, source *replay.Source, limit uint64) (lines []string, damage, err error) {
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
