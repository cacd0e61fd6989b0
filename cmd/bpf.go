package cmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/linux/bpfsys"
	"github.com/uprobe/uprobe/internal/output/bpfview"
	"github.com/uprobe/uprobe/internal/text/suggest"
)

func newBPF() *cobra.Command {
	c := &cobra.Command{
		Use:     "bpf",
		Short:   "Inspect BPF programs, maps and links, or count tracepoints",
		GroupID: groupBPF,
		Args:    unknownVerb,
		RunE:    func(c *cobra.Command, _ []string) error { return c.Help() },
		Example: `  uprobe bpf prog list
  uprobe bpf map dump id 42 --key u32 --value u64
  uprobe bpf count sched_switch -d 5s`,
		SuggestionsMinimumDistance: 2,
	}
	c.AddCommand(newBPFProg(), newBPFMap(), newBPFLink(), newBPFCount())
	return c
}

// bindBPFOutput binds the output flags, with bpftool's -j.
func bindBPFOutput(c *cobra.Command, f *outputFlags) {
	c.Flags().BoolVarP(&f.json, "json", "j", false, "print JSON, as bpftool does")
	c.Flags().StringVarP(&f.path, "output", "o", "", "write to `FILE` instead of stdout")
}

// bpfSelector is `id N`, `name X` or `pinned PATH`. The first word may be left out.
type bpfSelector struct {
	id           uint32
	name, pinned string
}

// parseBPFSelector reads a selector from the front of args, and returns the rest.
func parseBPFSelector(args []string) (s bpfSelector, rest []string, err error) {
	args = withBPFKeyword(args)
	if len(args) < 2 || args[1] == "" {
		return s, nil, usagef("say which one, by its id, its name or the path where it is pinned")
	}
	switch args[0] {
	case "id":
		id, err := strconv.ParseUint(args[1], 0, 32)
		if err != nil {
			return s, nil, usagef("%q is not an id", args[1])
		}
		s.id = uint32(id)
	case "name":
		s.name = args[1]
	case "pinned":
		s.pinned = args[1]
	default:
		return s, nil, usagef("expected id, name or pinned, not %q", args[0])
	}
	return s, args[2:], nil
}

// withBPFKeyword puts id, name or pinned before a bare selector, which stands alone or before a lookup's key.
func withBPFKeyword(args []string) []string {
	if len(args) == 0 || len(args) > 1 && args[1] != "key" || slices.Contains([]string{"id", "name", "pinned"}, args[0]) {
		return args
	}
	keyword := "name"
	if strings.Contains(args[0], "/") {
		keyword = "pinned"
	} else if _, err := strconv.ParseUint(args[0], 0, 32); !errors.Is(err, strconv.ErrSyntax) {
		keyword = "id"
	}
	return append([]string{keyword}, args...)
}

func parseOnlyBPFSelector(args []string) (bpfSelector, error) {
	s, rest, err := parseBPFSelector(args)
	if err == nil && len(rest) > 0 {
		err = usagef("%q is one operand too many", rest[0])
	}
	return s, err
}

// bpfKind says how to find programs or maps.
type bpfKind[Object io.Closer, Info any] struct {
	noun       string
	list       func() ([]Info, error)
	identify   func(Info) (id uint32, name string)
	open       func(id uint32) (Object, error)
	openPinned func(path string) (Object, error)
	info       func(Object) (Info, error)
	view       func(Info, ebpfx.Pins) bpfview.Object
}

// with opens what a selector names, for as long as use runs.
func (k bpfKind[Object, Info]) with(s bpfSelector, use func([]Object, []Info) error) error {
	objects, err := k.find(s)
	infos := make([]Info, len(objects))
	for i, object := range objects {
		defer object.Close()
		if err == nil {
			infos[i], err = k.info(object)
		}
	}
	if err != nil {
		return err
	}
	return use(objects, infos)
}

func (k bpfKind[Object, Info]) find(s bpfSelector) (objects []Object, err error) {
	if s.name != "" {
		return k.findNamed(s.name)
	}
	var object Object
	if s.pinned != "" {
		object, err = k.openPinned(s.pinned)
	} else {
		object, err = k.open(s.id)
	}
	if err != nil {
		return nil, err
	}
	return []Object{object}, nil
}

func (k bpfKind[Object, Info]) findNamed(wanted string) (objects []Object, err error) {
	infos, err := k.list()
	if err != nil {
		return nil, err
	}
	// Either the name typed or the name found may have been cut short by the kernel.
	cut := func(name string) string { return name[:min(len(name), bpfsys.NameLength)] }
	var names []string
	for _, info := range infos {
		id, name := k.identify(info)
		if name != wanted && name != cut(wanted) && cut(name) != wanted {
			names = append(names, name)
		} else if object, err := k.open(id); err == nil {
			objects = append(objects, object)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return objects, err
		}
	}
	if len(objects) == 0 {
		names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
		return nil, fmt.Errorf("no %s is called %q%s",
			k.noun, wanted, suggest.Hint(suggest.Nearest(wanted, slices.Values(names))))
	}
	return objects, nil
}

// describe returns all objects, or with a selector those that it names.
func (k bpfKind[Object, Info]) describe(s *bpfSelector, pins ebpfx.Pins) (views []bpfview.Object, err error) {
	var infos []Info
	if s == nil {
		infos, err = k.list()
	} else {
		err = k.with(*s, func(_ []Object, found []Info) error { infos = found; return nil })
	}
	for _, info := range infos {
		views = append(views, k.view(info, pins))
	}
	return views, err
}

// newBPFFamily returns `bpf NAME` with its list and show. As in bpftool those are the same, and the default.
func newBPFFamily(name, plural, selector string, describe func(*bpfSelector, ebpfx.Pins) ([]bpfview.Object, error)) *cobra.Command {
	var flags outputFlags
	var showPins bool
	run := func(c *cobra.Command, args []string) (err error) {
		var s *bpfSelector
		write := bpfview.WriteObjects
		if len(args) > 0 {
			s, write = new(bpfSelector), bpfview.WriteSelected
			if *s, err = parseOnlyBPFSelector(args); err != nil {
				return err
			}
		}
		var pins ebpfx.Pins
		if showPins {
			if pins, err = ebpfx.FindPins(); err != nil {
				return err
			}
		}
		objects, err := describe(s, pins)
		if err != nil {
			return err
		}
		return flags.write(c, func(out *output) error { return write(out, objects, out.json) })
	}
	example := fmt.Sprintf("  uprobe bpf %s list --bpffs\n  uprobe bpf %[1]s show id 42 --json", name)
	family := &cobra.Command{
		Use: name, Short: "Inspect " + plural, Args: unknownVerb,
		RunE: run, Example: example, SuggestionsMinimumDistance: 2,
	}
	list := &cobra.Command{
		Use: "list [" + selector + "]", Aliases: []string{"show"},
		Short: "Describe all " + plural + ", or some", RunE: run, Example: example,
	}
	for _, c := range []*cobra.Command{family, list} {
		bindBPFOutput(c, &flags)
		c.Flags().BoolVarP(&showPins, "bpffs", "f", false, "show where they are pinned")
	}
	family.AddCommand(list)
	return family
}

const bpfSelectorUsage = "[id] N | [name] X | [pinned] PATH"
