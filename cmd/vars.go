package cmd

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/probe/compile"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/internal/text/table"
)

func newVarsCommand() *cobra.Command {
	var (
		out  outputFlags
		opts target.Options
	)
	c := &cobra.Command{
		Use:     "vars BINARY SITE...",
		Short:   "List the values that can be read at a site",
		GroupID: groupInspect,
		Long: `List the parameters, locals and results that --arg and --filter can name at a site,
with the type and location of each and the fetch arguments that it becomes.`,
		Example: `  uprobe vars ./app handle
  uprobe vars ./app app.c:42
  uprobe vars libc getenv --json`,
		Args:              usageArgs(cobra.MinimumNArgs(1)),
		ValidArgsFunction: completeTarget,
		RunE: func(c *cobra.Command, args []string) error {
			set, err := target.Resolve(args, opts)
			if err != nil {
				return err
			}
			defer set.Close()
			rows, err := siteVariables(c, set.Sites)
			if err != nil {
				return err
			}
			return out.write(c, func(out *output) error { return writeVariables(out, rows, len(set.Sites) > 1) })
		},
	}
	out.bind(c)
	c.Flags().StringArrayVar(&opts.DebugDirs, "debug-dir", nil, "also look for debug files in `DIR`")
	bindOneProcess(c, &opts.Scope, "read the file that process `PID` has mapped")
	return c
}

type variableRow struct {
	Path     text.JSONString `json:"path"`
	Func     text.JSONString `json:"func"`
	Address  text.Hex        `json:"address"`
	Name     text.JSONString `json:"name"`
	Role     string          `json:"role"`
	Type     text.JSONString `json:"type"`
	Location string          `json:"location"`
	Fetch    []string        `json:"fetch"`
	Problem  text.JSONString `json:"problem,omitempty"`
}

func variablesAt(site target.Site) ([]compile.Variable, error) {
	debug, err := site.File.DebugInfo()
	if err != nil {
		return nil, err
	}
	program, err := site.File.Code()
	if err != nil {
		return nil, err
	}
	return compile.Variables(compile.Where{
		File: site.File.File, Debug: debug, Code: program, Func: site.Func, Name: site.Name, Address: site.Address,
		AtEntry: site.Kind == target.Entry, Inline: site.Inline, USDT: site.USDT, GoTypes: site.File.GoTypeTable(),
	})
}

// siteVariables fails only if nothing is known of any site.
func siteVariables(c *cobra.Command, sites []target.Site) (rows []variableRow, err error) {
	var problems []error
	for _, site := range sites {
		variables, err := variablesAt(site)
		if err != nil {
			problems = append(problems, err)
		}
		for _, v := range variables {
			row := variableRow{
				Path: text.JSONString(site.File.Path()), Func: text.JSONString(site.Name), Address: text.Hex(site.Address),
				Name: text.JSONString(v.Name), Role: v.Role, Type: text.JSONString(v.Type), Location: v.Location,
				Fetch: []string{}, Problem: text.JSONString(v.Problem),
			}
			for _, arg := range v.Args {
				row.Fetch = append(row.Fetch, fmt.Sprintf("%s=%s:%s", arg.Name, arg.Fetch, arg.Type))
			}
			rows = append(rows, row)
		}
	}
	switch {
	case len(problems) > 0 && len(problems) == len(sites):
		return nil, problems[0]
	case len(problems) > 0:
		notice(c, "Nothing is known of %s; the first reason: %v.", text.Count(len(problems), "site"), problems[0])
	case len(rows) == 0:
		notice(c, "There are no parameters, locals or results there.")
	}
	return rows, nil
}

func writeVariables(out *output, rows []variableRow, severalSites bool) error {
	if out.json || len(rows) == 0 {
		return envelope.WriteLines(out, rows...)
	}
	columns := []table.Column{
		table.Left("SITE"), table.Left("NAME"), table.Left("ROLE"),
		table.Left("TYPE"), table.Left("LOCATION"), table.Left("FETCH"),
	}
	firstColumn := 1 // one site needs no column
	if severalSites {
		firstColumn = 0
	}
	var cells [][]string
	for _, row := range rows {
		fetch := cmp.Or(strings.Join(row.Fetch, " "), "-")
		if row.Problem != "" && string(row.Problem) != row.Location {
			fetch = fmt.Sprintf("(%s)", row.Problem)
		}
		site := fmt.Sprintf("%s@%s", row.Func, row.Address)
		line := []string{site, string(row.Name), row.Role, string(row.Type), row.Location, fetch}
		cells = append(cells, line[firstColumn:])
	}
	return table.Write(out, columns[firstColumn:], cells)
}
