package cmd

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/teach/doctor"
	"github.com/uprobe/uprobe/internal/text/table"
)

func newDoctorCommand() *cobra.Command {
	var (
		f   kernelFlags
		out outputFlags
	)
	c := &cobra.Command{
		Use:     "doctor",
		Short:   "Say what works here, and how to fix what does not",
		GroupID: groupOther,
		Long:    "Say what works here, and how to fix what does not. The status is 1 if uprobes cannot be used.",
		Args:    usageArgs(cobra.NoArgs),
		Example: "  uprobe doctor\n  uprobe doctor --json",
		RunE: func(c *cobra.Command, _ []string) error {
			findings := doctor.Examine(f.find(c))
			if err := out.write(c, func(o *output) error { return writeFindings(o, findings) }); err != nil {
				return err
			}
			if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Status == doctor.Fail }) {
				return errors.New("uprobes cannot be used here; see the checks that fail")
			}
			return nil
		},
	}
	f.bindDir(c)
	out.bind(c)
	return c
}

func writeFindings(o *output, findings []doctor.Finding) error {
	if o.json {
		return envelope.WriteLines(o, findings...)
	}
	var rows [][]string
	for _, f := range findings {
		rows = append(rows, []string{f.Check, string(f.Status), f.Detail})
		if f.Fix != "" {
			rows = append(rows, []string{"", "fix:", f.Fix})
		}
	}
	return table.Write(o, []table.Column{table.Left("CHECK"), table.Left("STATUS"), table.Left("DETAIL")}, rows)
}
