package export

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/text"
)

// The columns that every sheet starts with.
const (
	colType = iota
	colTime
	colCPU
	colPid
	colTid
	colComm
	colGoroutine
	colPath
	colFunc
	colDuration
	colSelf
	colDepth
	colRet
	colCaller
	colStack
	colCount
	colNote
	fixedColumns
)

var columnNames = [fixedColumns]string{
	"type", "time_ns", "cpu", "pid", "tid", "comm", "goroutine", "path", "func",
	"duration_ns", "self_ns", "depth", "ret", "caller", "stack", "count", "note",
}

const (
	// maxArgColumns keeps a run over hundreds of functions from making every row mostly commas.
	maxArgColumns = 64
	// spreadsheetRows is where Excel and LibreOffice stop reading.
	spreadsheetRows = 1 << 20
)

// sheet writes a row for each line of the trace view.
type sheet struct {
	*run
	// argColumns holds by site the column of each argument, or 0 if it shares the last.
	argColumns    [][]int
	cells         [][]byte
	line, scratch []byte
	list, note    []byte
	rows          uint64
}

func newSheet(r *run) *sheet {
	s := &sheet{run: r, argColumns: make([][]int, len(r.table.Probes))}
	for _, name := range columnNames {
		s.cells = append(s.cells, []byte(name))
	}
	byName, shared := map[string]int{}, false
	for id := range r.table.Probes {
		site := &r.table.Probes[id]
		if site.Leaves() {
			continue
		}
		taken := map[int]bool{}
		for i := range site.Values {
			name := argName(site.Values, i)
			if byName[name] == 0 && len(byName) < maxArgColumns {
				byName[name] = len(s.cells)
				s.cells = append(s.cells, appendTextCell(nil, text.AppendEscaped([]byte("args."), name)))
			}
			column := byName[name]
			if taken[column] {
				column = 0
			}
			taken[column], shared = true, shared || column == 0
			s.argColumns[id] = append(s.argColumns[id], column)
		}
	}
	if shared {
		s.cells = append(s.cells, []byte("more_args"))
	}
	_ = s.endRow() // the writer keeps its error for the next row
	return s
}

func (s *sheet) endRow() error {
	s.setText(colNote, s.note)
	line := s.line[:0]
	for i, cell := range s.cells {
		line, s.cells[i] = append(append(line, cell...), ','), cell[:0]
	}
	line[len(line)-1] = '\n'
	s.line, s.note = line, s.note[:0]
	s.rows++
	return s.write(line)
}

// setText takes text that is already escaped.
func (s *sheet) setText(column int, escaped []byte) {
	if len(escaped) > 0 {
		s.cells[column] = appendTextCell(s.cells[column], escaped)
	}
}

func (s *sheet) setString(column int, raw string) {
	s.scratch = text.AppendEscaped(s.scratch[:0], raw)
	s.setText(column, s.scratch)
}

func (s *sheet) setInt(column int, n int64) { s.cells[column] = appendInt(s.cells[column], n) }

func (s *sheet) addNote(subject, note string) {
	if note == "" {
		return
	}
	if len(s.note) > 0 {
		s.note = append(s.note, ", "...)
	}
	if subject != "" {
		s.note = append(text.AppendEscaped(s.note, subject), ": "...)
	}
	s.note = text.AppendEscaped(s.note, note)
}

func (s *sheet) setValue(column int, v *value.Value, slots *value.Slots) {
	s.scratch = v.AppendText(s.scratch[:0], slots)
	switch {
	case isExactNumber(s.scratch):
		s.cells[column] = append(s.cells[column], s.scratch...)
	case isWholeString(s.scratch):
		s.setText(column, unquote(s.scratch))
	default:
		s.setText(column, s.scratch)
	}
}

// unquote takes the quotes off a string, in place. Its other escapes stay.
func unquote(quoted []byte) []byte {
	inner, plain := quoted[1:len(quoted)-1], quoted[:0]
	for i := 0; i < len(inner); i++ {
		if inner[i] == '\\' && i+1 < len(inner) {
			if i++; inner[i] != '"' {
				plain = append(plain, '\\')
			}
		}
		plain = append(plain, inner[i])
	}
	return plain
}

func (s *sheet) startRow(kind string, time uint64, cpu int) {
	s.cells[colType] = append(s.cells[colType], kind...)
	s.cells[colTime] = strconv.AppendUint(s.cells[colTime], time, 10)
	if cpu >= 0 {
		s.setInt(colCPU, int64(cpu))
	}
}

func (s *sheet) startEvent(kind string, hit *model.Hit, depth int) {
	s.startRow(kind, hit.Time, hit.CPU)
	if hit.Pid != 0 {
		s.setInt(colPid, int64(hit.Pid))
	}
	s.setInt(colTid, int64(hit.Tid))
	s.scratch = text.AppendEscaped(s.scratch[:0], hit.Comm())
	s.setText(colComm, s.scratch)
	if hit.Goroutine != 0 {
		s.cells[colGoroutine] = appendHex(s.cells[colGoroutine], hit.Goroutine)
	}
	fn := s.table.Funcs[hit.Probe.Func]
	s.setString(colPath, fn.Path)
	s.setString(colFunc, fn.Name)
	if s.table.Calls {
		s.setInt(colDepth, int64(depth))
	}
	s.setString(colCaller, hit.Caller.Name)
	s.scratch = appendStack(s.scratch[:0], hit.Stack)
	s.setText(colStack, s.scratch)
	s.list = s.list[:0]
	for i, column := range s.argColumns[hit.ProbeID] {
		v := &hit.Probe.Values[i]
		if s.addNote(v.Name, v.Status(&hit.Slots)); column == 0 {
			s.list = appendArg(s.list, v, &hit.Slots)
		} else {
			s.setValue(column, v, &hit.Slots)
		}
	}
	s.setText(len(s.cells)-1, s.list)
}

func (s *sheet) setResults(exit *model.Hit) {
	values := results(exit)
	for i := range values {
		s.addNote("ret", values[i].Status(&exit.Slots))
	}
	if len(values) == 1 {
		s.setValue(colRet, &values[0], &exit.Slots)
		return
	}
	s.scratch = appendResults(s.scratch[:0], exit)
	s.setText(colRet, s.scratch)
}

func (s *sheet) Hit(hit *model.Hit, within *calls.Call) error {
	depth := 0
	if within != nil {
		depth = within.Depth + 1
	}
	switch {
	case hit.Probe.Tail:
		s.addNote("", "tail call")
		s.startEvent("jump", hit, depth)
	case hit.Probe.Leaves():
		s.startEvent("return", hit, depth)
		s.setResults(hit)
	case s.approximate(hit):
		s.startEvent("approximate", hit, depth)
	default:
		s.startEvent("hit", hit, depth)
	}
	return s.endRow()
}

func (s *sheet) Call(c *calls.Call) error {
	if c.Outcome.Unfinished() {
		s.addNote("", c.Outcome.String())
		s.startEvent("unfinished", &c.Entry, c.Depth)
		return s.endRow()
	}
	s.startEvent("call", &c.Entry, c.Depth)
	if c.Outcome == calls.Untimed {
		s.addNote(c.Outcome.String(), "tail call")
		return s.endRow()
	}
	s.setInt(colDuration, int64(c.Duration))
	if c.SelfAtMost {
		s.addNote(columnNames[colSelf], "at most "+strconv.FormatInt(int64(c.Self), 10))
	} else {
		s.setInt(colSelf, int64(c.Self))
	}
	s.setResults(c.Exit)
	return s.endRow()
}

func (s *sheet) Lost(loss model.Loss) error {
	if s.startRow("lost", loss.Time, loss.CPU); loss.Count >= 0 {
		s.setInt(colCount, loss.Count)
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
		s.startRow("note", end.Time, -1)
		s.addNote("", warning)
		if err := s.endRow(); err != nil {
			return err
		}
	}
	return nil
}

const formulaStarts = "=+-@"

// appendTextCell quotes text that has no control characters, such that a spreadsheet keeps it as text.
func appendTextCell(dst, cell []byte) []byte {
	if dst = append(dst, '"'); !staysText(cell) {
		dst = append(dst, '\'')
	}
	for i, c := range cell {
		switch {
		case c == '"':
			dst = append(dst, `""`...)
		case c == ';' && startsFormula(cell[i+1:]):
			// Where the decimal sign is a comma, Excel splits at semicolons, even within these quotes.
			dst = append(dst, `\x3b`...)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

func startsFormula(b []byte) bool {
	b = bytes.TrimLeft(b, ` "`)
	return len(b) > 0 && strings.IndexByte(formulaStarts, b[0]) >= 0
}

// staysText reports a cell that no spreadsheet takes for a formula, a number, a date or a truth value.
func staysText(cell []byte) bool {
	const months = "jan feb mar apr may jun jul aug sep oct nov dec"
	first := cell[0] | 0x20
	switch {
	case bytes.HasPrefix(cell, []byte("0x")), strings.IndexByte(`/_{[<"`, cell[0]) >= 0:
		return true
	case first < 'a' || first > 'z':
		return false
	case bytes.EqualFold(cell, []byte("true")), bytes.EqualFold(cell, []byte("false")):
		return false
	case len(cell) > 3 && '0' <= cell[len(cell)-1] && cell[len(cell)-1] <= '9':
		for i := 0; i < len(months); i += 4 {
			if bytes.EqualFold(cell[:3], []byte(months[i:i+3])) {
				return false
			}
		}
	}
	return true
}
