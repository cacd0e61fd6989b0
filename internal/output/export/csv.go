package export

import (
	"strconv"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

// spreadsheetRows is where Excel and LibreOffice stop reading.
const spreadsheetRows = 1 << 20

// The types of row that JSON does not have.
const (
	// approximateType keeps such hits out of a count of the type "hit".
	approximateType envelope.Type = "approximate"
	noteType        envelope.Type = "note"
)

// sheet writes a row for each line of the trace view.
type sheet struct {
	run *run
	// argColumns holds, for each probe, the column of each argument.
	argColumns [][]int
	row        csvRow
	// moreArgs lists the row's arguments that have no column of their own.
	moreArgs, scratch []byte
	rows              uint64
}

func newSheet(r *run) *sheet {
	titles, argColumns := layOutColumns(r.table)
	s := &sheet{run: r, argColumns: argColumns, row: csvRow{cells: titles}}
	_ = s.endRow() // the writer keeps its error for the next row
	return s
}

func (s *sheet) endRow() error {
	s.row.setText(len(s.row.cells)-1, s.moreArgs)
	s.moreArgs = s.moreArgs[:0]
	s.rows++
	return s.run.write(s.row.end())
}

func (s *sheet) startRow(kind envelope.Type, time uint64, cpu int) {
	s.row.cells[colType] = append(s.row.cells[colType], kind...)
	s.row.cells[colTime] = strconv.AppendUint(s.row.cells[colTime], time, 10)
	if cpu >= 0 {
		s.row.setInt(colCPU, int64(cpu))
	}
}

func (s *sheet) startEvent(kind envelope.Type, hit *model.Hit, depth int) {
	s.startRow(kind, hit.Time, hit.CPU)
	if hit.Pid != 0 {
		s.row.setInt(colPid, int64(hit.Pid))
	}
	s.row.setInt(colTid, int64(hit.Tid))
	s.scratch = text.AppendEscaped(s.scratch[:0], hit.Comm())
	s.row.setText(colComm, s.scratch)
	if hit.Goroutine != 0 {
		s.row.cells[colGoroutine] = appendHex(s.row.cells[colGoroutine], hit.Goroutine)
	}
	fn := s.run.table.Funcs[hit.Probe.Func]
	s.row.setString(colPath, fn.Path)
	s.row.setString(colFunc, fn.Name)
	if fn.Approximate && kind != approximateType {
		s.row.addNote("", "approximate")
	}
	if s.run.table.Calls {
		s.row.setInt(colDepth, int64(depth))
	}
	s.row.setString(colCaller, hit.Caller.Func)
	s.scratch = s.run.stacks.Append(s.scratch[:0], hit.Stack)
	s.row.setText(colStack, s.scratch)
	s.setArgs(hit)
}

func (s *sheet) setArgs(hit *model.Hit) {
	for i := 0; !hit.Probe.Leaves() && i < len(hit.Probe.Values); i++ {
		s.setArg(s.argColumns[hit.ProbeID][i], "", &hit.Probe.Values[i], &hit.Slots)
	}
}

// setArg takes an argument, or with a prefix a value that was read after the call.
func (s *sheet) setArg(column int, prefix string, v *value.Value, slots *value.Slots) {
	s.row.addNote(prefix+v.Name, v.Status(slots))
	if column != sharedColumn {
		s.row.setValue(column, v, slots)
		return
	}
	s.moreArgs = appendArg(s.moreArgs, v, slots)
}

func (s *sheet) setResults(exit *model.Hit) {
	for i, v := range exit.After() {
		s.setArg(s.argColumns[exit.ProbeID][i], model.AfterPrefix, v, &exit.Slots)
	}
	values := results(exit)
	for i := range values {
		s.row.addNote("ret", values[i].Status(&exit.Slots))
	}
	if len(values) == 1 {
		s.row.setValue(colRet, &values[0], &exit.Slots)
		return
	}
	s.scratch = appendResults(s.scratch[:0], exit)
	s.row.setText(colRet, s.scratch)
}

func (s *sheet) Hit(hit *model.Hit, within *calls.Call) error {
	depth := 0
	if within != nil {
		depth = within.Depth + 1
	}
	switch {
	case hit.Probe.Tail:
		s.row.addNote("", "tail call")
		s.startEvent(envelope.Jump, hit, depth)
	case hit.Probe.Leaves():
		s.startEvent(envelope.Return, hit, depth)
		s.setResults(hit)
	case s.run.approximate(hit):
		s.startEvent(approximateType, hit, depth)
	default:
		s.startEvent(envelope.Hit, hit, depth)
	}
	return s.endRow()
}

func (s *sheet) Call(c *calls.Call) error {
	if c.Outcome.Unfinished() {
		s.row.addNote("", c.Outcome.String())
		s.noteLasted(c)
		s.startEvent(envelope.Unfinished, &c.Entry, c.Depth)
		return s.endRow()
	}
	s.startEvent(envelope.Call, &c.Entry, c.Depth)
	if c.Outcome == calls.Untimed {
		s.row.addNote(c.Outcome.String(), "tail call")
		return s.endRow()
	}
	s.row.setInt(colDuration, int64(c.Duration))
	if c.Inflated() {
		s.row.addNote(columnNames[colDuration], "inflated by "+text.Count(uint64(c.Traps), "probe hit"))
	}
	if c.SelfAtMost {
		s.row.addNote(columnNames[colSelf], "at most "+strconv.FormatInt(int64(c.Self), 10))
	} else {
		s.row.setInt(colSelf, int64(c.Self))
	}
	s.setResults(c.Exit)
	return s.endRow()
}

// noteLasted keeps the time of an unfinished call out of the column of durations.
func (s *sheet) noteLasted(c *calls.Call) {
	lasted := strconv.FormatInt(int64(c.Lasted), 10)
	switch {
	case c.Lasted == 0:
	case c.Open():
		s.row.addNote("age_ns", lasted)
	default:
		s.row.addNote("at_least_ns", lasted)
	}
}

func (s *sheet) Lost(loss model.Loss) error {
	s.startRow(envelope.Lost, loss.Time, loss.CPU)
	if loss.Count >= 0 {
		s.row.setInt(colCount, loss.Count)
	}
	return s.endRow()
}

func (*sheet) Start(*calls.Call) error { return nil }
func (*sheet) Leave(*calls.Call) error { return nil }

func (s *sheet) caveats() []string {
	if s.rows <= spreadsheetRows {
		return nil
	}
	return []string{"spreadsheets read only the first " + strconv.Itoa(spreadsheetRows) + " rows, and this file has more"}
}

func (s *sheet) finish(end closing) error {
	for _, warning := range end.warnings {
		s.startRow(noteType, end.totals.Time, -1)
		s.row.addNote("", warning)
		if err := s.endRow(); err != nil {
			return err
		}
	}
	return nil
}
