package cmd

import (
	"errors"
	"os"

	"github.com/spf13/cobra"
)

// writeOrKeep is [outputFlags.write] for work that can still be refused once it has its output.
// If render fails before it has written anything, an old file keeps its content.
func (f *outputFlags) writeOrKeep(c *cobra.Command, render func(*output) error) error {
	out, err := f.reserve(c)
	if err != nil {
		return err
	}
	old := &replacingWriter{file: out.file}
	if out.file != nil {
		out.Reset(old)
	}
	if err := render(out); err != nil {
		_ = out.Close() // usually the same write error again
		return err
	}
	return errors.Join(old.empty(), out.Close())
}

// replacingWriter empties its file just before the first write.
type replacingWriter struct {
	file    *os.File
	emptied bool
}

func (w *replacingWriter) empty() error {
	if w.emptied {
		return nil
	}
	w.emptied = true
	return emptyFile(w.file)
}

func (w *replacingWriter) Write(p []byte) (int, error) {
	if err := w.empty(); err != nil {
		return 0, err
	}
	return w.file.Write(p)
}
