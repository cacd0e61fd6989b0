package bpfview

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/output/maplayout"
	"github.com/uprobe/uprobe/internal/text"
)

// Decoding is what the user asked to have done with keys and values.
type Decoding struct {
	// Key and Value are nil where no layout was given.
	Key, Value *maplayout.Types
	// Hex turns off the layouts of our own maps.
	Hex, Sum, JSON bool
}

// Entries prints the entries of one map.
type Entries struct {
	info ebpfx.MapInfo
	// A nil layout means bytes.
	key, value        *maplayout.Schema
	perCPU, sum, json bool
}

// NewEntries checks a decoding against a map.
func NewEntries(info ebpfx.MapInfo, d Decoding) (*Entries, error) {
	e := &Entries{info: info, perCPU: info.Type.PerCPU(), sum: d.Sum, json: d.JSON}
	var err error
	if !d.Hex {
		e.key, e.value = ownLayouts(info)
	}
	if d.Key != nil {
		if e.key, err = d.Key.Fit("key", int(info.KeySize)); err != nil {
			return nil, err
		}
	}
	if d.Value != nil {
		if e.value, err = d.Value.Fit("value", int(info.ValueSize)); err != nil {
			return nil, err
		}
	}
	if !d.Sum {
		return e, nil
	}
	if !e.perCPU {
		return nil, fmt.Errorf("--sum adds per-CPU values, but map %d is of type %s; leave it out", info.ID, info.Type)
	}
	if e.value == nil {
		if e.value, err = maplayout.Counters(int(info.ValueSize)); err != nil {
			return nil, err
		}
	}
	return e, e.value.CheckSummable()
}

// KeyLayout returns the layout in force for keys, or nil.
func (e *Entries) KeyLayout() *maplayout.Schema { return e.key }

// WriteOne prints the result of a lookup.
func (e *Entries) WriteOne(w *bufio.Writer, entry ebpfx.Entry) error {
	line := e.append(nil, entry)
	if e.json {
		line = append(line, '\n')
	}
	_, err := w.Write(line)
	return err
}

// Dump is a map and its entries.
type Dump struct {
	*Entries
	Walk iter.Seq2[ebpfx.Entry, error]
}

// WriteDumps prints maps, with a heading for each if there are several. hidden is told, once a map, why values are missing.
func WriteDumps(w *bufio.Writer, dumps []Dump, hidden func(error)) error {
	several := len(dumps) > 1
	for i, d := range dumps {
		var before, after string
		switch heading := headingOf(d.info); {
		case several && d.json:
			object, err := json.Marshal(heading)
			if err != nil {
				return err
			}
			before = when(i == 0, "[") + when(i > 0, ",") + strings.TrimSuffix(string(object), "}") + `,"elements":`
			after = "}" + when(i == len(dumps)-1, "]\n")
		case several:
			before = when(i > 0, "\n") + heading.plain() + "\n"
		case d.json:
			after = "\n"
		}
		if err := d.write(w, before, after, hidden); err != nil {
			return err
		}
	}
	return nil
}

// write prints nothing for a map that cannot be walked at all.
func (d Dump) write(w *bufio.Writer, before, after string, hidden func(error)) error {
	line := []byte(before + when(d.json, "["))
	found, first, explained := 0, true, false
	for entry, err := range d.Walk {
		switch empty := errors.Is(entry.Err, unix.ENOENT); {
		case err != nil:
			return err
		case entry.Err == nil:
			found++
		case empty && (d.info.Type == unix.BPF_MAP_TYPE_PROG_ARRAY || d.info.Type == unix.BPF_MAP_TYPE_ARRAY_OF_MAPS):
			continue
		case !empty && !explained:
			hidden(entry.Err)
			explained = true
		}
		if d.json && !first {
			line = append(line, ',')
		}
		line = d.append(line, entry)
		if _, err := w.Write(line); err != nil {
			return err
		}
		line, first = line[:0], false
	}
	if d.json {
		line = append(line, ']')
	} else {
		line = append(line, "Found "+text.Count(found, "element")+"\n"...)
	}
	_, err := w.Write(append(line, after...))
	return err
}

func (e *Entries) append(dst []byte, entry ebpfx.Entry) []byte {
	switch {
	case e.json:
		return e.appendJSON(dst, entry)
	case e.perCPU && !e.sum && entry.Err == nil:
		return e.appendPerCPU(dst, entry)
	}
	return e.appendPlain(dst, entry)
}

const (
	hexDigits    = "0123456789abcdef"
	bytesPerLine = 16
)

func (e *Entries) appendPlain(dst []byte, entry ebpfx.Entry) []byte {
	// Only bytes in hexadecimal are wide enough to need lines of their own.
	keyWidth, valueWidth, problem := len(entry.Key), int(e.info.ValueSize), ""
	if e.key != nil {
		keyWidth = 0
	}
	if entry.Err != nil {
		problem = e.problem(entry.Err)
		valueWidth = len(problem)
	} else if e.value != nil {
		valueWidth = 0
	}
	afterName, afterKey := " ", "  "
	if keyWidth > bytesPerLine || valueWidth > bytesPerLine {
		afterName, afterKey = "\n", "\n"
	} else if keyWidth+valueWidth > 24 {
		afterKey = "\n"
	}
	if len(entry.Key) > 0 {
		dst = append(append(dst, "key:"...), afterName...)
		dst = append(appendText(dst, e.key, entry.Key), afterKey...)
	}
	dst = append(append(dst, "value:"...), afterName...)
	switch {
	case entry.Err != nil:
		dst = append(dst, problem...)
	case e.sum:
		dst = e.value.AppendSum(dst, entry.Values, maplayout.Text)
	default:
		dst = appendText(dst, e.value, entry.Values[0])
	}
	return append(dst, '\n')
}

func (e *Entries) appendPerCPU(dst []byte, entry ebpfx.Entry) []byte {
	afterKeyName, afterName := byte('\n'), byte(' ')
	if e.key != nil {
		afterKeyName = ' '
	}
	if e.value == nil && e.info.ValueSize > bytesPerLine {
		afterName = '\n'
	}
	dst = append(appendText(append(append(dst, "key:"...), afterKeyName), e.key, entry.Key), '\n')
	for cpu, value := range entry.Values {
		dst = append(dst, "value (CPU "...)
		if cpu < 10 {
			dst = append(dst, '0')
		}
		dst = append(strconv.AppendInt(dst, int64(cpu), 10), ')', ':', afterName)
		dst = append(appendText(dst, e.value, value), '\n')
	}
	return dst
}

func appendText(dst []byte, layout *maplayout.Schema, data []byte) []byte {
	if layout != nil {
		return layout.Append(dst, data, maplayout.Text)
	}
	for i, b := range data {
		switch {
		case i%8 != 0:
			dst = append(dst, ' ')
		case i%bytesPerLine != 0:
			dst = append(dst, ' ', ' ')
		case i > 0:
			dst = append(dst, '\n')
		}
		dst = append(dst, hexDigits[b>>4], hexDigits[b&0xf])
	}
	return dst
}

// problem is what stands in for a value: mostly the C library's words for the errno.
func (e *Entries) problem(err error) string {
	var errno unix.Errno
	switch {
	case !errors.As(err, &errno):
		return err.Error()
	case errno == unix.ENOENT && !e.json:
		return "<no entry>"
	case errno == unix.ENOSPC && !e.json && e.info.Type == unix.BPF_MAP_TYPE_REUSEPORT_SOCKARRAY:
		return "<cannot read>"
	case unix.ErrnoName(errno) == "":
		return fmt.Sprintf("Unknown error %d", int(errno))
	}
	words := errno.Error()
	return strings.ToUpper(words[:1]) + words[1:]
}

// appendJSON always has the bytes. What is decoded goes under "formatted", where bpftool puts what it decodes by BTF.
func (e *Entries) appendJSON(dst []byte, entry ebpfx.Entry) []byte {
	dst = appendJSONData(append(dst, `{"key":`...), nil, entry.Key)
	if entry.Err != nil {
		return append(text.AppendJSON(append(dst, `,"value":{"error":`...), e.problem(entry.Err)), "}}"...)
	}
	dst = e.appendJSONValues(dst, nil, entry.Values)
	if e.key != nil || e.value != nil {
		dst = appendJSONData(append(dst, `,"formatted":{"key":`...), e.key, entry.Key)
		if e.sum {
			dst = e.value.AppendSum(append(dst, `,"value":`...), entry.Values, maplayout.JSON)
		} else {
			dst = e.appendJSONValues(dst, e.value, entry.Values)
		}
		dst = append(dst, '}')
	}
	return append(dst, '}')
}

func (e *Entries) appendJSONValues(dst []byte, layout *maplayout.Schema, values [][]byte) []byte {
	if !e.perCPU {
		return appendJSONData(append(dst, `,"value":`...), layout, values[0])
	}
	dst = append(dst, `,"values":[`...)
	for cpu, value := range values {
		if cpu > 0 {
			dst = append(dst, ',')
		}
		dst = strconv.AppendInt(append(dst, `{"cpu":`...), int64(cpu), 10)
		dst = append(appendJSONData(append(dst, `,"value":`...), layout, value), '}')
	}
	return append(dst, ']')
}

func appendJSONData(dst []byte, layout *maplayout.Schema, data []byte) []byte {
	if layout != nil {
		return layout.Append(dst, data, maplayout.JSON)
	}
	dst = append(dst, '[')
	for i, b := range data {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, '"', '0', 'x', hexDigits[b>>4], hexDigits[b&0xf], '"')
	}
	return append(dst, ']')
}
