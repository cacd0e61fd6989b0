// Package modeltest makes tables and records for tests of what follows a session.
package modeltest

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

const (
	eventID = 1500
	stackID = 13
)

var words = []string{"sp", "g", "top", "caller", "guard", "n"}

// Format returns the format file of the one event that [Probe] writes.
func Format() string {
	var b strings.Builder
	b.WriteString(head("e", eventID))
	offset := 8
	add := func(declaration string, size int) {
		fmt.Fprintf(&b, "\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:0;\n", declaration, offset, size)
		offset += size
	}
	add("unsigned long __probe_ip", 8)
	add("u16 site", 2)
	for _, name := range words {
		add("u64 "+name, 8)
	}
	add("__data_loc char[] comm", 4)
	add("__data_loc char[] s", 4)
	return b.String()
}

// StackFormat returns the format file of user_stack.
func StackFormat() string {
	return head("user_stack", stackID) + "\tfield:unsigned int tgid;\toffset:8;\tsize:4;\tsigned:0;\n" +
		"\tfield:unsigned long caller[8];\toffset:16;\tsize:64;\tsigned:0;\n"
}

func head(name string, id int) string {
	return fmt.Sprintf("name: %s\nID: %d\nformat:\n", name, id) +
		"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n" +
		"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
}

// Points returns a table in which site i is a hit in function i, with the arguments n and s.
func Points(names ...string) *model.Table {
	table := &model.Table{Formats: []string{Format()}}
	for i, name := range names {
		table.Funcs = append(table.Funcs, model.Func{Name: name, Path: "/bin/app"})
		table.Probes = append(table.Probes, model.Probe{
			Func: i, Event: "e", Role: model.RoleHit, SP: "sp", Comm: "comm", Caller: "caller",
			Fields: []string{"n", "s"}, Values: []value.Value{typed("n", "s64", 0), typed("s", "string", 1)},
		})
	}
	return table
}

// Pairs returns a table in which site 2i enters function i with the argument n, and site 2i+1 leaves it with the result n.
func Pairs(names ...string) *model.Table {
	table := Points(names...)
	points := table.Probes
	table.Calls, table.Probes = true, nil
	for _, entry := range points {
		entry.Role, entry.Fields, entry.Values = model.RoleEntry, entry.Fields[:1], entry.Values[:1]
		exit := entry
		exit.Role, exit.Caller, exit.Values = model.RoleExit, "", []value.Value{typed("ret", "s64", 0)}
		table.Probes = append(table.Probes, entry, exit)
	}
	return table
}

// Above returns the filter n > limit.
func Above(limit uint64) *value.Filter {
	n := typed("n", "s64", 0)
	return &value.Filter{Op: value.Greater, Left: &n, Right: &value.Value{Kind: value.Int, At: value.Field{Add: limit}}}
}

func typed(name, kernelType string, read int) value.Value {
	v, _ := value.OfKernelType(name, kernelType, read)
	return v
}

// Fetched is what a probe fetched.
type Fetched struct {
	Time                                       uint64
	CPU, Tid, Probe                            int
	IP, SP, Goroutine, StackTop, Caller, Guard uint64
	N                                          int64
	// Comm is "app" if empty.
	Comm, S string
}

// Record returns the probe's record.
func (p Fetched) Record() *model.Record {
	record := new(model.Record)
	p.Fill(record)
	return record
}

// Fill is [Probe.Record] into memory that is reused.
func (p Fetched) Fill(record *model.Record) {
	le := binary.LittleEndian
	if p.Comm == "" {
		p.Comm = "app"
	}
	data := le.AppendUint32(le.AppendUint32(record.Data[:0], eventID), uint32(p.Tid))
	data = le.AppendUint16(le.AppendUint64(data, p.IP), uint16(p.Probe))
	for _, word := range [...]uint64{p.SP, p.Goroutine, p.StackTop, p.Caller, p.Guard, uint64(p.N)} {
		data = le.AppendUint64(data, word)
	}
	commAt := len(data) + 8
	data = le.AppendUint32(data, uint32((len(p.Comm)+1)<<16|commAt))
	data = le.AppendUint32(data, uint32((len(p.S)+1)<<16|(commAt+len(p.Comm)+1)))
	data = append(append(append(append(data, p.Comm...), 0), p.S...), 0)
	*record = model.Record{Time: p.Time, CPU: p.CPU, Data: data}
}

// Stack returns a user_stack record.
func Stack(time uint64, tid int, addresses ...uint64) *model.Record {
	data := make([]byte, 80)
	binary.LittleEndian.PutUint16(data, stackID)
	binary.LittleEndian.PutUint32(data[4:], uint32(tid))
	for i, address := range addresses {
		binary.LittleEndian.PutUint64(data[16+8*i:], address)
	}
	return &model.Record{Time: time, Data: data}
}

// Names puts thread t in process t/100*100, and names the page at address a by the map's entry for a>>12.
type Names map[uint64]string

// Task implements [model.Names].
func (Names) Task(rawTid int) (pid, tid int) { return rawTid / 100 * 100, rawTid }

// Symbol implements [model.Names].
func (n Names) Symbol(_ int, _, address uint64) string { return n[address>>12] }

// NoNames is the [model.Names] that knows nothing.
type NoNames struct{}

// Task implements [model.Names].
func (NoNames) Task(rawTid int) (pid, tid int) { return 0, rawTid }

// Symbol implements [model.Names].
func (NoNames) Symbol(int, uint64, uint64) string { return "" }
