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

const outputBufferSize = 64 << 10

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
	closer   io.Closer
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
	out := &output{json: f.json}
	dst := c.OutOrStdout()
	if f.path != "" && f.path != "-" {
		// Traced values can be secrets.
		file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return nil, fmt.Errorf("cannot write the output: %w", err)
		}
		dst, out.closer = file, file
	}
	if file, ok := dst.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		out.terminal = file
	}
	out.Writer = bufio.NewWriterSize(dst, outputBufferSize)
	return out, nil
}

func (o *output) Close() error {
	err := o.Flush()
	if o.closer != nil {
		err = errors.Join(err, o.closer.Close())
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
