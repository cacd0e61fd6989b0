package cmd

import (
	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/output/bpfview"
)

func bpfPrograms() bpfKind[*ebpfx.Program, ebpfx.ProgramInfo] {
	return bpfKind[*ebpfx.Program, ebpfx.ProgramInfo]{
		noun: "program", list: ebpfx.Programs, open: ebpfx.OpenProgram, openPinned: ebpfx.OpenPinnedProgram,
		identify: func(p ebpfx.ProgramInfo) (uint32, string) { return p.ID, p.Name },
		info:     (*ebpfx.Program).Info, view: bpfview.Program,
	}
}

func newBPFProg() *cobra.Command {
	family := newBPFFamily("prog", "loaded programs", bpfSelectorUsage, bpfPrograms().describe)
	var flags outputFlags
	dump := &cobra.Command{
		Use:   "dump (" + bpfSelectorUsage + ")",
		Short: "List a program's instructions, as the verifier left them",
		Example: `  uprobe bpf prog dump name tp_sched_switch
  uprobe bpf prog dump pinned /sys/fs/bpf/filter`,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) > 0 && args[0] == "xlated" { // bpftool needs this word
				args = args[1:]
			}
			s, err := parseOnlyBPFSelector(args)
			if err != nil {
				return err
			}
			return bpfPrograms().with(s, func(programs []*ebpfx.Program, infos []ebpfx.ProgramInfo) error {
				var listings []bpfview.Listing
				for i, program := range programs {
					code, err := program.Instructions()
					if err != nil {
						return err
					}
					listings = append(listings, bpfview.Listing{Info: infos[i], Code: code})
				}
				return flags.write(c, func(out *output) error { return bpfview.WriteListings(out, listings, out.json) })
			})
		},
	}
	bindBPFOutput(dump, &flags)
	family.AddCommand(dump)
	return family
}
