package cmd

import (
	"bufio"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/uprobe/uprobe/internal/output/outfile"
)

const outputBufferSize = 256 << 10

// outputFlags are --json and -o.
type outputFlags struct {
	json bool
	path string
}

func (f *outputFlags) bind(c *cobra.Command) {
	c.Flags().BoolVar(&f.json, "json", false, "print JSON")
	c.Flags().StringVarP(&f.path, "output", "o", "", "write to `FILE` instead of stdout")
}

// output is where a verb's data goes.
type output struct {
	*bufio.Writer
	json bool
	// terminal is nil unless the data goes to one.
	terminal *os.File
	// file is nil for stdout.
	file *outfile.File
}

// write opens and empties the output, lets render fill it, and flushes and closes it.
func (f *outputFlags) write(c *cobra.Command, render func(*output) error) error {
	return f.writeOrKeep(c, func(out *output) error {
		if err := emptyFile(out.file); err != nil {
			return err
		}
		return render(out)
	})
}

// writeOrKeep is [outputFlags.write] for work that can still be refused once it has its output.
// If render fails before it has written anything, an old file keeps its content.
func (f *outputFlags) writeOrKeep(c *cobra.Command, render func(*output) error) error {
	out, err := f.reserve(c)
	if err != nil {
		return err
	}
	if err := render(out); err != nil {
		_ = out.Close() // usually the same write error again
		return err
	}
	return errors.Join(emptyFile(out.file), out.Close())
}

// emptyFile gives up the old content of a file that was reserved. It does nothing for stdout, which is nil.
func emptyFile(file *outfile.File) error {
	if file == nil {
		return nil
	}
	return file.Begin()
}

// reserve opens the output and leaves an old file's content, so that a run which fails to start loses nothing.
func (f *outputFlags) reserve(c *cobra.Command) (*output, error) {
	out := &output{json: f.json}
	if f.path == "" || f.path == "-" {
		out.Writer = bufio.NewWriterSize(c.OutOrStdout(), outputBufferSize)
		if stdout, ok := c.OutOrStdout().(*os.File); ok && term.IsTerminal(int(stdout.Fd())) {
			out.terminal = stdout
		}
		return out, nil
	}
	if err := protectInputs(c, f.path); err != nil {
		return nil, err
	}
	file, err := outfile.Open(f.path, outfile.Options{})
	if err != nil {
		return nil, err
	}
	out.Writer, out.file, out.terminal = bufio.NewWriterSize(file, outputBufferSize), file, file.Terminal()
	return out, nil
}

func (o *output) Close() error {
	err := o.Flush()
	if o.file != nil {
		err = errors.Join(err, o.file.Close())
	}
	return err
}
