package cmd

import (
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/guard"
	"github.com/uprobe/uprobe/internal/attach/lasting"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/internal/text/table"
)

type listRow struct {
	Group    string            `json:"group"`
	Name     string            `json:"name"`
	Path     text.JSONString   `json:"path"`
	Func     text.JSONString   `json:"func"`
	Offset   text.Hex          `json:"offset"`
	Enabled  bool              `json:"enabled"`
	Hits     uint64            `json:"hits"`
	Return   bool              `json:"return"`
	Ours     bool              `json:"ours"`
	Instance text.JSONString   `json:"instance,omitempty"`
	Stale    lasting.Staleness `json:"stale,omitempty"`
	// Approximate says that Hits is not known to be the number of calls.
	Approximate bool        `json:"approximate,omitempty"`
	Guard       *guard.Info `json:"guard,omitempty"`
}

func newListCommand() *cobra.Command {
	var (
		f   manageFlags
		out outputFlags
		all bool
	)
	c := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List probes and their hits",
		GroupID: groupManage,
		Long: `List probes, a row for each probed instruction. The kernel counts hits in every
process, before any filter, and also while tracing is off. GUARD is the process that
disables the probe before its file is overwritten.`,
		Args:    usageArgs(cobra.NoArgs),
		Example: "  uprobe list\n  uprobe list --all --json",
		RunE: func(c *cobra.Command, _ []string) error {
			state, err := f.state(c)
			if err != nil {
				return err
			}
			guards, err := guard.OpenBoard(state.FS)
			if err != nil {
				return err
			}
			defer guards.Close()
			events := state.List(f.scope, all)
			defer notices(c, state.Advice(events, f.scope).Lines())
			lasting.NameFunctions(events)
			return out.write(c, func(o *output) error { return writeList(o, listRows(events, f.scope, guards)) })
		},
	}
	f.bindDir(c)
	f.bindScope(c)
	out.bind(c)
	c.Flags().BoolVar(&all, "all", false, "also show probes that others made")
	return c
}

func listRows(events []*lasting.ListedEvent, scope lasting.Within, guards *guard.Board) []listRow {
	var rows []listRow
	for _, e := range events {
		enabled := len(e.EnabledIn) > 0
		if scope.Instance != "" {
			enabled = slices.Contains(e.EnabledIn, scope.Instance)
		}
		for _, probe := range e.Probes {
			row := listRow{
				Group: e.Group, Name: e.Name, Path: text.JSONString(probe.Path), Func: text.JSONString(probe.Func),
				Offset: text.Hex(probe.Definition.Offset), Enabled: enabled, Hits: probe.Hits, Return: probe.Return,
				Ours: e.Ours, Instance: text.JSONString(e.Home), Stale: probe.Stale(), Approximate: probe.Approximate,
			}
			if e.Ours {
				row.Guard = guards.Find(probe.FileKey())
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func writeList(o *output, rows []listRow) error {
	if o.json || len(rows) == 0 {
		return envelope.WriteLines(o, rows...)
	}
	var cells [][]string
	for _, row := range rows {
		name, path, function, enabled := row.Name, string(row.Path), string(row.Func), "no"
		if row.Group != lasting.DefaultGroup {
			name = row.Group + "/" + name
		}
		if row.Stale != "" {
			path += " (" + string(row.Stale) + ")"
		}
		if row.Return {
			function += "%return"
		}
		if row.Approximate {
			function += " (approximate)"
		}
		if row.Enabled {
			enabled = "yes"
		}
		hits := strconv.FormatUint(row.Hits, 10)
		cells = append(cells, []string{name, path, function, row.Offset.String(), enabled, hits, describeGuard(row.Guard)})
	}
	return table.Write(o, []table.Column{
		table.Left("NAME"), table.Left("FILE"), table.Left("FUNCTION"), table.Right("OFFSET"),
		table.Left("ENABLED"), table.Right("HITS"), table.Left("GUARD"),
	}, cells)
}

func describeGuard(g *guard.Info) string {
	if g == nil {
		return "none"
	}
	cell := "pid " + strconv.Itoa(g.Pid)
	if g.Pid == 0 {
		cell = "in another PID namespace"
	}
	if !g.Lease {
		cell += " (no lease)"
	}
	return cell
}
