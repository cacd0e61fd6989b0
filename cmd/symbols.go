package cmd

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/internal/text/table"
)

func newSymbolsCommand() *cobra.Command {
	var (
		out  outputFlags
		opts target.Options
		usdt bool
	)
	c := &cobra.Command{
		Use:     "symbols BINARY [PATTERN...]",
		Short:   "List the functions or USDT probes of a file",
		GroupID: groupInspect,
		Long: `List the functions that a program or library defines, by address, with the file
offset of each. A PATTERN is a name or a glob, as for the verbs that trace.`,
		Example: `  uprobe symbols libc 'mall*'
  uprobe symbols ./app 'parse_*' --json
  uprobe symbols python3 'usdt:*'`,
		Args:              usageArgs(cobra.MinimumNArgs(1)),
		ValidArgsFunction: completeTarget,
		RunE: func(c *cobra.Command, args []string) error {
			patterns := args[1:]
			namesProbes := slices.ContainsFunc(patterns, target.IsUSDT)
			if namesProbes && !usdt && len(slices.DeleteFunc(slices.Clone(patterns), target.IsUSDT)) > 0 {
				return usagef("functions and USDT probes have different columns; list them one after the other")
			}
			file, err := target.Open(args[0], opts)
			if err != nil {
				return err
			}
			defer file.Close()
			if usdt || namesProbes {
				return listUSDT(c, &out, file, patterns)
			}
			return listFunctions(c, &out, file, patterns)
		},
	}
	out.bind(c)
	c.Flags().BoolVar(&usdt, "usdt", false, "list USDT probes instead of functions")
	c.Flags().StringArrayVar(&opts.DebugDirs, "debug-dir", nil, "also look for debug files in `DIR`")
	bindOneProcess(c, &opts.Scope, "read the file that process `PID` has mapped")
	return c
}

type symbolPlace struct {
	Path    text.JSONString `json:"path"`
	Func    text.JSONString `json:"func"`
	Address string          `json:"address"`
	Offset  string          `json:"offset"`
}

func newSymbolPlace(file *target.File, name string, address elfsym.Address, offset elfsym.Offset) symbolPlace {
	return symbolPlace{
		Path: text.JSONString(file.Path()), Func: text.JSONString(name),
		Address: address.String(), Offset: offset.String(),
	}
}

type functionRow struct {
	symbolPlace
	Size    uint64          `json:"size"`
	Kind    string          `json:"kind"`
	Linkage text.JSONString `json:"linkage"`
	Version string          `json:"version,omitempty"`
	Hidden  bool            `json:"hidden,omitempty"`
}

type usdtRow struct {
	symbolPlace
	Provider  string `json:"provider"`
	Name      string `json:"name"`
	Semaphore string `json:"semaphore,omitempty"`
	Args      string `json:"args"`
}

func listFunctions(c *cobra.Command, flags *outputFlags, file *target.File, patterns []string) error {
	functions, err := file.List(patterns)
	if err != nil {
		return err
	}
	for _, problem := range file.DebugProblems() {
		notice(c, "%s", problem)
	}
	// Rows go out as they are made: a table would hold a million of them in memory.
	const row = "%*s  %*s  %7v  %-5s  %s\n"
	width := max(len("ADDRESS"), len(functions[len(functions)-1].Address.String()))
	return flags.write(c, func(out *output) error {
		if !out.json {
			fmt.Fprintf(out, row, width, "ADDRESS", width, "OFFSET", "SIZE", "KIND", "FUNCTION")
		}
		for _, fn := range functions {
			offset, err := file.Offset(fn.Address)
			if err != nil {
				return err
			}
			if out.json {
				place := newSymbolPlace(file, fn.Name, fn.Address, offset)
				err = envelope.WriteLines(out, functionRow{
					symbolPlace: place, Size: fn.Size, Kind: fn.Kind.String(),
					Linkage: text.JSONString(fn.Linkage), Version: fn.Version, Hidden: fn.Hidden,
				})
			} else {
				_, err = fmt.Fprintf(out, row, width, fn.Address, width, offset, fn.Size, fn.Kind, text.Escape(listedName(fn)))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// listedName tells versions and clones apart, in a form that can be typed back as a SITE.
func listedName(fn elfsym.Symbol) string {
	name := fn.Name + fn.Suffix
	switch {
	case fn.Hidden:
		name += "@" + fn.Version
	case fn.Version != "":
		name += "@@" + fn.Version
	}
	return name
}

func listUSDT(c *cobra.Command, flags *outputFlags, file *target.File, patterns []string) error {
	probes, err := file.ListUSDT(patterns)
	if err != nil {
		return err
	}
	if _, damage := file.USDT(); damage != nil {
		notice(c, "%s", diag.Warningf("%w.", damage))
	}
	if len(probes) == 0 {
		notice(c, "%s has no USDT probes.", file.Path())
	}
	return flags.write(c, func(out *output) error {
		var objects []usdtRow
		var rows [][]string
		for _, probe := range probes {
			place := newSymbolPlace(file, target.USDTName(probe), probe.Address, probe.Offset)
			row := usdtRow{symbolPlace: place, Provider: probe.Provider, Name: probe.Name, Args: probe.Args}
			if probe.Semaphore != 0 {
				row.Semaphore = probe.Semaphore.String()
			}
			objects = append(objects, row)
			rows = append(rows, []string{row.Address, row.Offset, cmp.Or(row.Semaphore, "-"), string(row.Func), row.Args})
		}
		if out.json || len(rows) == 0 {
			return envelope.WriteLines(out, objects...)
		}
		return table.Write(out, []table.Column{
			table.Right("ADDRESS"), table.Right("OFFSET"), table.Right("SEMAPHORE"),
			table.Left("PROBE"), table.Left("ARGUMENTS"),
		}, rows)
	})
}
