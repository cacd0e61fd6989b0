package bpfview

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/output/envelope"
)

// Listing is a program and its instructions.
type Listing struct {
	Info ebpfx.ProgramInfo
	Code asm.Program
}

type instructionRow struct {
	Text string `json:"disasm"`
}

type listingRow struct {
	ID           uint32           `json:"id"`
	Type         enum             `json:"type"`
	Name         string           `json:"name,omitempty"`
	Instructions []instructionRow `json:"insns"`
}

// WriteListings prints programs' instructions, with a heading for each if there are several.
func WriteListings(w io.Writer, listings []Listing, asJSON bool) error {
	var rows []listingRow
	symbols, _ := os.ReadFile("/proc/kallsyms") // without it, calls keep their numbers
	nameCalls := callNamer(string(symbols))
	for i, l := range listings {
		row := listingRow{ID: l.Info.ID, Type: enum(l.Info.Type.String()), Name: l.Info.Name}
		if !asJSON {
			title := when(i > 0, "\n") +
				when(len(listings) > 1, "%stag %s\n", heading(row.ID, row.Type, row.Name), l.Info.Tag)
			if _, err := fmt.Fprint(w, title, nameCalls(l.Code.String())); err != nil {
				return err
			}
			continue
		}
		for _, instruction := range l.Code {
			row.Instructions = append(row.Instructions, instructionRow{nameCalls(instruction.String())})
		}
		rows = append(rows, row)
	}
	switch {
	case !asJSON:
		return nil
	case len(rows) == 1:
		return envelope.WriteLines(w, rows[0].Instructions)
	}
	return envelope.WriteLines(w, rows)
}

// callNamer returns a function that names the calls in a listing. The verifier
// replaces a helper's number by its distance from the symbol __bpf_call_base.
func callNamer(kallsyms string) func(listing string) string {
	names := map[uint64]string{}
	var base uint64
	for line := range strings.Lines(kallsyms) {
		digits, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		kind, name, _ := strings.Cut(rest, " ")
		address, _ := strconv.ParseUint(digits, 16, 64)
		if name == "__bpf_call_base" {
			base = address
		} else if (kind == "t" || kind == "T") && names[address] == "" {
			names[address], _, _ = strings.Cut(name, "\t")
		}
	}
	call := regexp.MustCompile(`call #-?[0-9]+`)
	return func(listing string) string {
		return call.ReplaceAllStringFunc(listing, func(match string) string {
			distance, _ := strconv.ParseInt(strings.TrimPrefix(match, "call #"), 10, 64)
			if name := names[base+uint64(distance)]; base != 0 && distance != 0 && name != "" {
				return "call " + name
			}
			return match
		})
	}
}
