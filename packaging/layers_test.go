package packaging

import (
	"errors"
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers lists the folders from the bottom up. A package may import those of its own layer and the layers below,
// and belongs to the longest folder that holds it. Test files may import anything.
var layers = [][]string{
	// What knows nothing of the pipeline. The four public packages of building blocks must stay here.
	{
		"internal/text", "internal/sorting", "internal/edition", "internal/linux", "internal/binary/libname", "internal/model/diag",
		"elfsym", "events", "tracefs", "ebpfx",
	},
	{"internal/binary", "internal/probe/fetch"},
	{"internal/model"},
	{"internal/probe"},
	{"internal/source", "internal/attach"},
	{"internal/analyze"},
	{"internal/output"},
	{"internal/run", "internal/serve", "internal/teach", "tracefs/trace"},
	{"cmd"},
	// The top, so that no part of the product can import them.
	{"internal/test", "packaging", "examples"},
}

// upwardImports are the exceptions, each as "importer imported".
var upwardImports = []string{
	// A recording is written as an output and read as a source, and one package keeps both sides of its format.
	"internal/source/recording internal/analyze/calls",
	"internal/source/recording internal/analyze/decode",
	"internal/source/recording internal/analyze/pipeline",
	// A saved run builds the pipeline that it feeds.
	"internal/source/replay internal/analyze/pipeline",
}

// layerOf returns the index in layers of a package, or -1 if it has none.
func layerOf(pkg string) int {
	found, longest := -1, 0
	for layer, folders := range layers {
		for _, folder := range folders {
			if strings.HasPrefix(pkg+"/", folder+"/") && len(folder) > longest {
				found, longest = layer, len(folder)
			}
		}
	}
	return found
}

// ownImports returns, for each package of the module, those of the module that it imports.
// It reads the files itself, as go test would not notice changes that only a child process had seen.
func ownImports(t *testing.T) map[string][]string {
	t.Helper()
	const module = "github.com/uprobe/uprobe/"
	root, imports := checkout(t), map[string][]string{}
	err := fs.WalkDir(os.DirFS(root), ".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || dir == "." {
			return err
		}
		if entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		pkg, err := build.ImportDir(filepath.Join(root, dir), 0)
		if errors.As(err, new(*build.NoGoError)) {
			return nil
		}
		imports[dir] = nil
		for _, path := range pkg.Imports {
			if imported, ours := strings.CutPrefix(path, module); ours {
				imports[dir] = append(imports[dir], imported)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

func TestImportsPointDownwards(t *testing.T) {
	imports := ownImports(t)
	if len(imports["cmd"]) == 0 {
		t.Fatal("the imports of cmd were not found")
	}
	for importer, all := range imports {
		if layerOf(importer) < 0 {
			t.Errorf("%s is in no layer: move it, or add its folder to the table", importer)
			continue
		}
		for _, imported := range all {
			if layerOf(imported) > layerOf(importer) && !slices.Contains(upwardImports, importer+" "+imported) {
				t.Errorf("%s imports %s, which is in a higher layer", importer, imported)
			}
		}
	}
}
