package debuginfo

import (
	"debug/dwarf"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
)

// What rustc calls the state of an async function or block, and the code that polls an async function.
var futureTypes = []string{"{async_fn_env#", "{async_block_env#", "Pin<alloc::boxed::Box<dyn core::future::", "Pin<alloc::boxed::Box<(dyn core::future::"}

const pollName = "{async_fn#0}"

// ReturnsFuture reports a Rust function that only makes a future, as an async fn does: the work is done when that is polled.
func (d *Data) ReturnsFuture(at elfsym.Address) (returns bool, err error) {
	err = d.ask(func() error {
		u, ok := d.unitAt(uint64(at))
		if !ok || u.language() != Rust {
			return nil
		}
		function, ok := d.functionAt(u, uint64(at))
		if !ok {
			return nil
		}
		if result := d.typeOf(function, 0); result.Kind != Void {
			returns = slices.ContainsFunc(futureTypes, func(prefix string) bool { return strings.HasPrefix(result.Tag, prefix) })
			return nil
		}
		returns = !describesTypes(u) && d.asyncFunctions()[function.spellings()[0]]
		return nil
	})
	return returns, err
}

// asyncFunctions holds the symbol names of the functions that have code to poll them, which is all that debuginfo=1 tells.
func (d *Data) asyncFunctions() map[string]bool {
	if d.async != nil {
		return d.async
	}
	d.async = map[string]bool{}
	for _, u := range d.unitsNaming(pollName) {
		u.root().walk(func(e entry, _ int) bool {
			if e.Tag == dwarf.TagSubprogram && strings.HasPrefix(e.name(), pollName) {
				closure := e.spellings()[0] // f::{{closure}}
				d.async[closure[:max(strings.LastIndex(closure, "::"), 0)]] = true
			}
			return isNameScope(e.Tag)
		})
	}
	return d.async
}
