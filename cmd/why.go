package cmd

import (
	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/output/export"
	"github.com/uprobe/uprobe/internal/output/view"
)

const whyFormatList = "html, chrome, folded or pprof"

// checkWhyExport refuses a format that has no place for what calls waited for.
func checkWhyExport(kind view.Kind, format export.Format) error {
	if kind == view.Why && format != "" && !format.ShowsStates() {
		return usagef("why cannot be exported as %q; choose %s", format, whyFormatList)
	}
	return nil
}

func newWhyCommand() *cobra.Command {
	c := &cobra.Command{
		Short: "Say where slow calls spent their time, and who held them up",
		Long: `Split the time of each slow call into running, waiting for a CPU and being blocked,
and name the stack, the reason and the other thread behind each part.
Without --min, the slow calls are the slowest 1%, and at least five.`,
		Example: `  uprobe why ./app handle -- ./app
  uprobe why ./app handle --min 10ms -p 1234 -d 30s
  uprobe why ./app handle --by 'req->method' -p 1234 --json
  uprobe why ./app handle --format html -o why.html -- ./app`,
	}
	v := newLiveView(c, view.Why)
	v.followCalls(c)
	v.bindSystemWide(c)
	c.Flags().Lookup("min").Usage = "explain the calls that take `DURATION` or longer"
	c.Flags().Lookup("stack-size").Usage = "copy up to `SIZE` of each stack, at most 64K (default 16K)"
	c.Flags().Lookup("format").Usage = formatUsage(whyFormatList)
	_ = c.Flags().MarkHidden("dry-run") // accepted only to say why no script can do this
	c.PreRunE = func(*cobra.Command, []string) error { return checkWhyExport(view.Why, v.export.format) }
	return c
}

func (f *runFlags) bindSystemWide(c *cobra.Command) {
	c.Flags().BoolVar(&f.sites.spec.NoSystemWide, "no-system-wide", false,
		"watch no scheduler events of other processes, and so go without wake-ups")
}
