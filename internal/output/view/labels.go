package view

import (
	"path"

	"github.com/uprobe/uprobe/internal/model"
)

// Labeller names functions, with their file where the name alone would not tell them apart,
// and marks those whose hits are approximate. Exports use it too, so that their names agree with the views.
func Labeller(funcs []model.Func) func(fn int) string {
	pathOf := map[string]string{}
	inSeveralFiles := map[string]bool{}
	for _, fn := range funcs {
		if other, seen := pathOf[fn.Name]; seen && other != fn.Path {
			inSeveralFiles[fn.Name] = true
		}
		pathOf[fn.Name] = fn.Path
	}
	return func(fn int) string {
		label := funcs[fn].Name
		if inSeveralFiles[label] {
			label = path.Base(funcs[fn].Path) + ":" + label
		}
		if funcs[fn].Approximate {
			label += " (approximate)"
		}
		return label
	}
}
