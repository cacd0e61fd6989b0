package packaging

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestAnotherModuleImportsThePublicPackages(t *testing.T) {
	const module = "github.com/uprobe/uprobe"
	t.Setenv("GOFLAGS", "-mod=mod -buildvcs=false")
	dir := t.TempDir()
	write(t, filepath.Join(dir, "main.go"), read(t, "testdata/importer/main.go"))
	write(t, filepath.Join(dir, "go.sum"), read(t, checkout(t), "go.sum"))
	run(t, dir, "go", "mod", "init", "example.test/importer")
	run(t, dir, "go", "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+checkout(t))
	run(t, dir, "env", "CGO_ENABLED=0", "go", "build")

	if got, want := run(t, dir, "./importer"), "main.main\np:g/e /bin/bash:0x10\n42\nhash"; got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	linked := run(t, dir, "go", "version", "-m", "importer")
	for _, forTheCommand := range []string{"cobra", "prometheus", "tablewriter"} {
		if strings.Contains(linked, forTheCommand) {
			t.Errorf("the libraries bring in %s", forTheCommand)
		}
	}
}
