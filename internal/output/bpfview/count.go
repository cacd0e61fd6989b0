package bpfview

import (
	"fmt"
	"io"
	"strconv"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/text/table"
)

// CountRow is the hits of a tracepoint on one CPU, or on all.
type CountRow struct {
	Period
	Tracepoint string `json:"tracepoint"`
	CPU        *int   `json:"cpu"`
	Count      uint64 `json:"count"`
}

// CountRows returns the hits between two readings, of which the first may be nil.
func CountRows(before, after []ebpfx.TracepointCount, period Period) (rows []CountRow) {
	for i, tracepoint := range after {
		total := CountRow{Period: period, Tracepoint: tracepoint.Name}
		for cpu, count := range tracepoint.PerCPU {
			if before != nil {
				count -= before[i].PerCPU[cpu]
			}
			total.Count += count
			if count > 0 {
				rows = append(rows, CountRow{period, tracepoint.Name, &cpu, count})
			}
		}
		rows = append(rows, total)
	}
	return rows
}

// WriteCounts prints rows as a table.
func WriteCounts(w io.Writer, rows []CountRow) error {
	var cells [][]string
	for _, row := range rows {
		cpu := "total"
		if row.CPU != nil {
			cpu = strconv.Itoa(*row.CPU)
		}
		cells = append(cells, []string{row.Tracepoint, cpu, fmt.Sprint(row.Count), rateText(row.rate(row.Count))})
	}
	columns := []table.Column{table.Left("TRACEPOINT"), table.Left("CPU"), table.Right("COUNT"), table.Right("PER SECOND")}
	return table.Write(w, columns, cells)
}
