package cmd

import (
	"debug/elf"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/launch"
)

// protectInputs refuses an output that the verb may be reading. No output is an ELF file,
// so refusing them all covers the probed files, their debug files and the command.
func protectInputs(c *cobra.Command, output string, opened ...*os.File) error {
	existing, err := os.Stat(output)
	if err != nil || !existing.Mode().IsRegular() {
		return nil // opening it tells
	}
	if isELF(output) {
		return usagef("-o names %s, which is a program, library or debug file; write to another", output)
	}
	for _, file := range opened {
		if input, err := file.Stat(); err == nil && os.SameFile(input, existing) {
			return beingRead(output)
		}
	}
	var inputs []string
	if targets := c.Flags().Lookup("targets"); targets != nil {
		inputs = append(inputs, targets.Value.String())
	}
	if dash := c.ArgsLenAtDash(); dash >= 0 && dash < c.Flags().NArg() {
		if script, err := launch.Find(c.Flags().Arg(dash)); err == nil {
			inputs = append(inputs, script)
		}
		inputs = append(inputs, c.Flags().Args()[dash+1:]...) // as in: sh script
	}
	for _, path := range inputs {
		if input, err := os.Stat(path); err == nil && os.SameFile(input, existing) {
			return beingRead(output)
		}
	}
	return nil
}

func beingRead(output string) error {
	return usagef("-o names %s, which is being read; write to another", output)
}

func isELF(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [len(elf.ELFMAG)]byte
	_, err = io.ReadFull(file, magic[:])
	return err == nil && string(magic[:]) == elf.ELFMAG
}
