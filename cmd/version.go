package cmd

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/output/envelope"
)

// linkedCommit is set by the linker, as git describes it, for checkouts where Go records no commit.
var linkedCommit string

type versionRow struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	Modified bool   `json:"modified"`
	Go       string `json:"go"`
	Arch     string `json:"arch"`
}

func newVersion() *cobra.Command {
	var flags outputFlags
	c := &cobra.Command{
		Use:     "version",
		Short:   "Print the version and the commit it was built from",
		GroupID: groupOther,
		Args:    usageArgs(cobra.NoArgs),
		Example: "  uprobe version\n  uprobe version --json",
		RunE: func(c *cobra.Command, _ []string) error {
			return flags.write(c, builtVersion().render)
		},
	}
	flags.bind(c)
	return c
}

func builtVersion() versionRow {
	v := versionRow{Go: runtime.Version(), Arch: runtime.GOARCH}
	v.Commit, v.Modified = strings.CutSuffix(linkedCommit, "-dirty")
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return v
	}
	v.Version = info.Main.Version
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			v.Commit = setting.Value
		case "vcs.modified":
			v.Modified = setting.Value == "true"
		}
	}
	return v
}

func (v versionRow) render(out *output) error {
	if out.json {
		return envelope.WriteLines(out, v)
	}
	commit := cmp.Or(v.Commit, "unknown (built outside a clone, or with -buildvcs=false)")
	if v.Modified {
		commit += ", with uncommitted changes"
	}
	_, err := fmt.Fprintf(out, "uprobe %s\ncommit %s\n%s linux/%s\n", v.Version, commit, v.Go, v.Arch)
	return err
}
