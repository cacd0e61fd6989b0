package calls

import "github.com/uprobe/uprobe/internal/model"

// isStrayCallee reports a hit in a callee that was not called from inside any call that is shown.
func (t *thread) isStrayCallee(hit *model.Hit) bool { return hit.Probe.Callee && t.innermost() == nil }
