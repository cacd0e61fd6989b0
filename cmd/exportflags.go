package cmd

import (
	"bufio"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/uprobe/uprobe/internal/edition"
	"github.com/uprobe/uprobe/internal/output/export"
	"github.com/uprobe/uprobe/internal/output/outfile"
	"github.com/uprobe/uprobe/internal/output/view"
)

const formatList = "pprof, tracedat, chrome, folded, csv or html"

// exportedViews say what to export, where the others would only shape the text.
var exportedViews = []view.Kind{view.Leaks, view.Why}

// exportFlags is --format, for a live verb and for report alike.
type exportFlags struct {
	format export.Format
}

func formatUsage(formats string) string {
	if edition.Small {
		return "not in this small build; the full one exports as `FORMAT`"
	}
	return "export as `FORMAT`: " + formats
}

// examplesOf leaves out those that this build would refuse.
func examplesOf(c *cobra.Command) string {
	lacks := func(line string) bool { return edition.Small && strings.Contains(line, " --format ") }
	return strings.Join(slices.DeleteFunc(strings.Split(c.Example, "\n"), lacks), "\n")
}

func (f *exportFlags) bind(c *cobra.Command) {
	c.Flags().StringVar((*string)(&f.format), "format", "", formatUsage(formatList))
	var names []string
	for _, format := range export.Formats {
		names = append(names, string(format))
	}
	complete := cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)
	_ = c.RegisterFlagCompletionFunc("format", complete) // the flag exists
}

// check refuses an unknown format, and the flags that an export would ignore.
func (f *exportFlags) check(c *cobra.Command, out *outputFlags) error {
	if !c.Flags().Changed("format") {
		return nil
	}
	if edition.Small {
		return export.ErrLeftOut
	}
	if !slices.Contains(export.Formats, f.format) {
		return usagef("there is no format %q; choose %s", f.format, formatList)
	}
	for _, name := range []string{"view", "json", "interval", "by", "sum", "hist", "top", "depth", "time"} {
		groups := name == "by" || name == "sum"
		switch {
		case !c.Flags().Changed(name), groups && f.format.FlameGraph():
		case name == "view" && slices.Contains(exportedViews, view.Kind(c.Flags().Lookup(name).Value.String())):
		case groups:
			return usagef("--%s adds events up, and %s lists each one; choose folded, pprof or html", name, f.format)
		default:
			return usagef("--%s shapes a view, and --format exports the whole run; leave one of them out", name)
		}
	}
	if out.toStdout() {
		return f.checkTerminal(term.IsTerminal(int(os.Stdout.Fd())))
	}
	return nil
}

func (f *exportFlags) checkTerminal(isTerminal bool) error {
	if isTerminal && f.format.Binary() {
		return usagef("%s is a binary format, and the output is a terminal; name a file with -o", f.format)
	}
	return nil
}

func (f *outputFlags) toStdout() bool {
	return f.path == "" || f.path == "-" || f.path == "/dev/stdout"
}

// exportOutput is where an export goes. An old file keeps its content until the new one is whole.
type exportOutput struct {
	format export.Format
	writer io.Writer
	// file is nil for stdout.
	file *outfile.File
}

func (f *exportFlags) open(c *cobra.Command, out *outputFlags) (*exportOutput, error) {
	if out.toStdout() {
		return &exportOutput{format: f.format, writer: c.OutOrStdout()}, nil
	}
	file, err := outfile.Open(out.path, outfile.Options{Whole: true})
	if err != nil {
		return nil, err
	}
	if err := f.checkTerminal(file.Terminal() != nil); err != nil {
		file.Close()
		return nil, err
	}
	return &exportOutput{format: f.format, writer: file, file: file}, nil
}

// openLive is open for a run, and also returns where a command's stdout should go.
func (f *exportFlags) openLive(c *cobra.Command, out *outputFlags) (_ *exportOutput, commandOutput *os.File, err error) {
	if out.toStdout() {
		commandOutput = os.Stderr // on stdout it would corrupt the export
	} else if err := protectInputs(c, out.path); err != nil {
		return nil, nil, err
	}
	opened, err := f.open(c, out)
	return opened, commandOutput, err
}

func (o *exportOutput) newExporter(options export.Options) *export.Exporter {
	options.Format = o.format
	if o.file != nil {
		options.SpoolDir = o.file.Dir()
	}
	return export.New(bufio.NewWriterSize(o.writer, outputBufferSize), options)
}

func (o *exportOutput) commit() error {
	if o.file == nil {
		return nil
	}
	return o.file.Commit()
}

func (o *exportOutput) close() error {
	if o.file == nil {
		return nil
	}
	return o.file.Close()
}
