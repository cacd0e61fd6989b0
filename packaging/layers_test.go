package packaging

import (
	"slices"
	"strings"
	"testing"
)

// layers lists the folders from the bottom up. A package may import those of its own layer and the layers below,
// and belongs to the longest folder that holds it. Test files may import anything.
var layers = [][]string{
	// What knows nothing of the pipeline. The four public packages of building blocks must stay here.
	{"internal/text", "internal/linux", "internal/binary/libname", "elfsym", "events", "tracefs", "ebpfx"},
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
	"internal/source/recording internal/analyze/pipeline",
	// A saved run builds the pipeline that it feeds.
	"internal/source/replay internal/analyze/pipeline",
	// Placement asks whether the command is a debugger.
	"internal/probe/place internal/attach/launch",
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

func TestImportsPointDownwards(t *testing.T) {
	const module = "github.com/uprobe/uprobe/"
	listing := run(t, checkout(t), "go", "list", "-buildvcs=false", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	checked := 0
	for line := range strings.Lines(listing) {
		paths := strings.Fields(line)
		importer, ours := strings.CutPrefix(paths[0], module)
		if !ours {
			continue // a notice of go's, such as a download
		}
		if layerOf(importer) < 0 {
			t.Errorf("%s is in no layer: move it, or add its folder to the table", importer)
			continue
		}
		for _, path := range paths[1:] {
			imported, ours := strings.CutPrefix(path, module)
			if !ours || slices.Contains(upwardImports, importer+" "+imported) {
				continue
			}
			checked++
			if layerOf(imported) > layerOf(importer) {
				t.Errorf("%s imports %s, which is in a higher layer", importer, imported)
			}
		}
	}
	if checked == 0 {
		t.Errorf("no imports were found in:\n%s", listing)
	}
}
