package main

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/cmd"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestManPagesShowHelpAsWritten(t *testing.T) {
	groff := testkit.NeedTool(t, "groff")
	root := cmd.Tree()
	root.AddCommand(&cobra.Command{
		Use:     "awkward",
		Short:   "Text that means something to roff",
		Long:    ".so first\n'quoted' at the start\n\n  indented \\fB 5 µs",
		Example: "  uprobe awkward 'main.(*T).M' --arg 'req->len' `id` ~/a^b \\\n    'fn_*'",
		Run:     func(*cobra.Command, []string) {},
	})
	files := map[string][]byte{}
	addManPages(files, root)
	for _, c := range append(verbsOf(root), root) {
		render := exec.Command(groff, "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n")
		render.Stdin = bytes.NewReader(files["man/man1/"+pageName(c)+".1"])
		page := testkit.Run(t, render).OK(t)
		if page.Stderr != "" {
			t.Errorf("%s: %s", pageName(c), page.Stderr)
		}
		shown := strings.Join(strings.Fields(page.Stdout), " ")
		for _, help := range []string{c.Short, c.Long, c.Example, "--help"} {
			if !strings.Contains(shown, strings.Join(strings.Fields(help), " ")) {
				t.Errorf("%s lacks %q:\n%s", pageName(c), help, page.Stdout)
			}
		}
	}
}
