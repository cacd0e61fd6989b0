package cmd

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/output/bpfview"
	"github.com/uprobe/uprobe/internal/output/maplayout"
)

const bpfLayoutHelp = `A LAYOUT is comma-separated fields, each TYPE or NAME=TYPE, padded as in C or packed:
  u8 u16 u32 u64    unsigned; s8... signed; x8... hexadecimal; be16... big-endian
  ktime duration    nanoseconds since boot, and a length of time
  pid cgroup errno  numbers shown with their names
  ipv4 ipv6 mac     addresses
  str16 hex16 pad16 text, bytes, or bytes to skip; without a size, all that is left
  u64[4]            a type repeated
The maps that uprobe itself makes are decoded without one.`

func bpfMaps() bpfKind[*ebpfx.Map, ebpfx.MapInfo] {
	return bpfKind[*ebpfx.Map, ebpfx.MapInfo]{
		noun: "map", list: ebpfx.Maps, open: ebpfx.OpenMap, openPinned: ebpfx.OpenPinnedMap,
		identify: func(m ebpfx.MapInfo) (uint32, string) { return m.ID, m.Name },
		info:     (*ebpfx.Map).Info, view: bpfview.Map,
	}
}

func newBPFMap() *cobra.Command {
	family := newBPFFamily("map", "maps", bpfSelectorUsage, bpfMaps().describe)
	family.AddCommand(newBPFMapDump(), newBPFMapLookup())
	return family
}

type bpfEntryFlags struct {
	outputFlags
	key, value string
	hex, sum   bool
}

func (f *bpfEntryFlags) bind(c *cobra.Command) {
	bindBPFOutput(c, &f.outputFlags)
	c.Flags().StringVar(&f.key, "key", "", "decode keys by `LAYOUT`")
	c.Flags().StringVar(&f.value, "value", "", "decode values by `LAYOUT`")
	c.Flags().BoolVar(&f.sum, "sum", false, "add up the CPUs' values")
	c.Flags().BoolVar(&f.hex, "hex", false, "show uprobe's own maps as bytes too")
}

func (f *bpfEntryFlags) decoding() (d bpfview.Decoding, err error) {
	d = bpfview.Decoding{Hex: f.hex, Sum: f.sum, JSON: f.json}
	if f.key != "" {
		if d.Key, err = maplayout.Parse(f.key); err != nil {
			return d, usagef("--key: %w", err)
		}
	}
	if f.value != "" {
		if d.Value, err = maplayout.Parse(f.value); err != nil {
			return d, usagef("--value: %w", err)
		}
	}
	return d, nil
}

func newBPFMapDump() *cobra.Command {
	var flags bpfEntryFlags
	c := &cobra.Command{
		Use:   "dump (" + bpfSelectorUsage + ")",
		Short: "Print every entry of a map",
		Long:  "Print every entry of a map, as bytes or decoded.\n\n" + bpfLayoutHelp,
		Example: `  uprobe bpf map dump runq_enqueued
  uprobe bpf map dump id 42 --key pid --value ktime
  uprobe bpf map dump pinned /sys/fs/bpf/flows --key ipv4,port=be16 --value packets=u64,bytes=u64 --sum`,
		RunE: func(c *cobra.Command, args []string) error {
			s, err := parseOnlyBPFSelector(args)
			if err != nil {
				return err
			}
			decoding, err := flags.decoding()
			if err != nil {
				return err
			}
			return bpfMaps().with(s, func(maps []*ebpfx.Map, infos []ebpfx.MapInfo) error {
				var dumps []bpfview.Dump
				for i, m := range maps {
					entries, err := bpfview.NewEntries(infos[i], decoding)
					if err != nil {
						return err
					}
					dumps = append(dumps, bpfview.Dump{Entries: entries, Walk: m.Entries()})
				}
				return flags.writeOrKeep(c, func(out *output) error {
					return bpfview.WriteDumps(out.Writer, dumps, func(why error) {
						notice(c, "Only keys are shown: %v.", why)
					})
				})
			})
		},
	}
	flags.bind(c)
	return c
}

func newBPFMapLookup() *cobra.Command {
	var flags bpfEntryFlags
	c := &cobra.Command{
		Use:   "lookup (" + bpfSelectorUsage + ") [key [hex] BYTE... | key VALUE,...]",
		Short: "Print one entry of a map",
		Long:  "Print one entry of a map. Give the key as bytes or, with --key, as its fields' values.\n\n" + bpfLayoutHelp,
		Example: `  uprobe bpf map lookup id 42 key hex 58 77 9f 01
  uprobe bpf map lookup name flows key 10.0.0.1,443 --key ipv4,be16 --value u64`,
		RunE: func(c *cobra.Command, args []string) error {
			s, words, err := parseBPFSelector(args)
			if err != nil {
				return err
			}
			if len(words) == 1 || len(words) > 1 && words[0] != "key" {
				return usagef("after the map comes the word key, and then the key")
			}
			decoding, err := flags.decoding()
			if err != nil {
				return err
			}
			return bpfMaps().with(s, func(maps []*ebpfx.Map, infos []ebpfx.MapInfo) error {
				if len(maps) > 1 {
					return fmt.Errorf("%d maps are called %q; choose one by id", len(maps), s.name)
				}
				entries, err := bpfview.NewEntries(infos[0], decoding)
				if err != nil {
					return err
				}
				key, err := parseBPFKey(words[min(1, len(words)):], entries.KeyLayout())
				if err != nil {
					return usageError{err}
				}
				entry, err := maps[0].Lookup(key)
				if err != nil {
					return err
				}
				return flags.write(c, func(out *output) error { return entries.WriteOne(out.Writer, entry) })
			})
		},
	}
	flags.bind(c)
	return c
}

// parseBPFKey reads bytes as bpftool does or, given a layout and a single word, its fields' values.
func parseBPFKey(words []string, layout *maplayout.Schema) (key []byte, err error) {
	if layout != nil && len(words) == 1 {
		return layout.Encode(words[0])
	}
	inHex := len(words) > 0 && words[0] == "hex"
	if inHex {
		words = words[1:]
	}
	for _, word := range words {
		digits := word
		if inHex {
			digits = "0x" + strings.TrimPrefix(word, "0x")
		}
		b, err := strconv.ParseUint(digits, 0, 8)
		if err != nil {
			return nil, fmt.Errorf("%q is not a byte; give the key a byte at a time, or describe it with --key", word)
		}
		key = append(key, byte(b))
	}
	return key, nil
}
