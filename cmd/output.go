package cmd

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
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
	file *os.File
}

// write opens the output, lets render fill it, and flushes and closes it.
func (f *outputFlags) write(c *cobra.Command, render func(*output) error) error {
	out, err := f.open(c)
	if err != nil {
		return err
	}
	if err := render(out); err != nil {
		_ = out.Close() // usually the same write error again
		return err
	}
	return out.Close()
}

func (f *outputFlags) open(c *cobra.Command) (*output, error) {
	out, err := f.reserve(c)
	if err != nil {
		return nil, err
	}
	if err := emptyFile(out.file); err != nil {
		return nil, errors.Join(err, out.Close())
	}
	return out, nil
}

// emptyFile empties a file that was reserved. It does nothing for nil, a pipe or a device.
func emptyFile(file *os.File) error {
	if file == nil {
		return nil
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return file.Truncate(0)
}

// reserve opens the output and leaves an old file's content, so that a run which fails to start loses nothing.
func (f *outputFlags) reserve(c *cobra.Command) (*output, error) {
	out := &output{json: f.json}
	dst := c.OutOrStdout()
	if f.path != "" && f.path != "-" {
		if err := protectInputs(c, f.path); err != nil {
			return nil, err
		}
		// Traced values can be secrets.
		file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return nil, fmt.Errorf("cannot write the output: %w", err)
		}
		dst, out.file = file, file
	}
	if file, ok := dst.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		out.terminal = file
	}
	out.Writer = bufio.NewWriterSize(dst, outputBufferSize)
	return out, nil
}

func (o *output) Close() error {
	err := o.Flush()
	if o.file != nil {
		err = errors.Join(err, o.file.Close())
	}
	return err
}

// writeJSONLines prints one object a line.
func writeJSONLines[Row any](w io.Writer, rows ...Row) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	for _, row := range rows {
		if err := enc.Encode(row); err != nil {
			return err
		}
	}
	return nil
}
