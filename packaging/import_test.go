package packaging

import (
	"path/filepath"
	"strings"
	"testing"
)

// buildModule builds a main.go as a module of its own that depends on this checkout, and returns the program.
// It fails if the libraries bring in what only the command needs.
func buildModule(t *testing.T, source string) string {
	t.Helper()
	const module = "github.com/uprobe/uprobe"
	t.Setenv("GOFLAGS", "-mod=mod -buildvcs=false -trimpath")
	dir := t.TempDir()
	write(t, filepath.Join(dir, "main.go"), source)
	write(t, filepath.Join(dir, "go.sum"), read(t, checkout(t), "go.sum"))
	run(t, dir, "go", "mod", "init", "example.test/importer")
	run(t, dir, "go", "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+checkout(t))
	run(t, dir, "env", "CGO_ENABLED=0", "go", "build")

	linked := run(t, dir, "go", "version", "-m", "importer")
	for _, forTheCommand := range []string{"cobra", "prometheus", "tablewriter"} {
		if strings.Contains(linked, forTheCommand) {
			t.Errorf("the libraries bring in %s", forTheCommand)
		}
	}
	return filepath.Join(dir, "importer")
}

func TestAnotherModuleImportsThePublicPackages(t *testing.T) {
	importer := buildModule(t, read(t, "testdata/importer/main.go"))
	if got, want := run(t, ".", importer), "main.main\np:g/e /bin/bash:0x10\n42\nhash"; got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
