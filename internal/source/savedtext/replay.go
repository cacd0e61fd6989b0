package savedtext

import (
	"fmt"
	"io"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/model"
)

// names is what the text has said so far about processes and frames.
type names struct {
	pids    map[int]int
	symbols map[place]string
}

// Task implements [model.Names].
func (n *names) Task(rawTid int) (pid, tid int) { return n.pids[rawTid], rawTid }

// Symbol implements [model.Names].
func (n *names) Symbol(rawTid int, _, address uint64) string {
	return n.symbols[place{rawTid, address}]
}

type replayer struct {
	*Text
	sink   model.Sink
	record model.Record
	parsed model.Parsed
	// gaps wait for the time of the next event, as their lines have none.
	gaps []model.Record
	// walk gathers the frames of the thread stackOf, while inStack says that frames are wanted.
	walk    []uint64
	stackOf int
	inStack bool
}

// Replay feeds the sink from the text that was surveyed, read again from its start.
func (t *Text) Replay(r io.Reader, sink model.Sink) error {
	p := &replayer{Text: t, sink: sink}
	// A file that has grown since is read no further than before.
	for scanner, n := events.NewScanner(r), 0; n < t.scanned; n++ {
		if !scanner.Scan() {
			if err := scanner.Err(); err != nil {
				return err
			}
			break
		}
		if err := p.take(scanner.Event()); err != nil {
			return err
		}
	}
	if err := p.endStack(); err != nil {
		return err
	}
	return p.emitGaps(p.record.Time)
}

func (p *replayer) take(e *events.Event) error {
	if cpu, ok := lateCPU(e); ok {
		e.CPU, e.Lost = cpu, events.LostUnknown
	}
	switch {
	case e.Kind == events.Frame:
		p.addFrame(e)
		return nil
	case e.Lost == 0 && (e.Kind == events.Comment || e.Kind == events.Unparsed):
		return nil
	}
	if err := p.endStack(); err != nil {
		return err
	}
	switch {
	case e.Lost != 0:
		p.gaps = append(p.gaps, model.Record{CPU: e.CPU, Lost: e.Lost})
		if len(p.gaps) == maxNames {
			return p.emitGaps(p.record.Time)
		}
	case e.Kind == events.UserStack:
		p.startStack(e)
	case e.Kind == events.Hit:
		return p.hit(e)
	}
	return nil
}

// lateCPU reads the mark that a trace file which has overflowed puts before a CPU's oldest event.
// What that CPU saw earlier may have been overwritten, so no call can be paired across the mark.
func lateCPU(e *events.Event) (cpu int, ok bool) {
	if e.Kind != events.Comment || !strings.HasPrefix(e.Line, "##### CPU ") {
		return 0, false
	}
	_, err := fmt.Sscanf(e.Line, "##### CPU %d buffer started ####", &cpu)
	return cpu, err == nil
}

func (p *replayer) emitGaps(time uint64) error {
	for i := range p.gaps {
		p.gaps[i].Time = time
		if err := p.sink.Record(&p.gaps[i]); err != nil {
			return err
		}
	}
	p.gaps = p.gaps[:0]
	return nil
}

func (p *replayer) hit(e *events.Event) error {
	ev := p.byName[p.nameOf(e)]
	if ev == nil || !startsWithPlace(e) || !p.line.parse(ev, e) {
		return nil
	}
	probe, known := p.probes[string(p.line.shape)]
	if !known {
		return nil
	}
	if err := p.emitGaps(e.Time); err != nil {
		return err
	}
	if p.names.pids[e.TID] != e.PID {
		if len(p.names.pids) == maxNames {
			clear(p.names.pids)
		}
		p.names.pids[e.TID] = e.PID
	}
	p.startStack(e) // perf's frames follow with no line to announce them
	data, stringsAt := p.line.appendData(p.record.Data[:0])
	p.parsed = model.Parsed{
		Probe: probe, RawTid: e.TID, Caller: e.ReturnSite, Reads: reads[:len(p.line.words)],
		Comm: model.Span{Start: stringsAt, End: stringsAt + len(e.Comm)},
	}
	p.record = model.Record{Time: e.Time, CPU: e.CPU, Data: data, Parsed: &p.parsed}
	return p.sink.Record(&p.record)
}

func (p *replayer) startStack(e *events.Event) {
	p.walk, p.stackOf, p.inStack = p.walk[:0], e.TID, true
}

func (p *replayer) addFrame(e *events.Event) {
	const maxSymbolLength = 256
	if !p.inStack || len(p.walk) == model.MaxWalk {
		return
	}
	// An address of 0 means that there is none, but perf prints one for the kernel's trampoline.
	address := max(e.Address, 2)
	p.walk = append(p.walk, address)
	name := frameName(e.Symbol)
	name = name[:min(len(name), maxSymbolLength)]
	// The innermost frame is looked up by its address, the others by the call before theirs.
	for _, at := range [...]place{{p.stackOf, address}, {p.stackOf, address - 1}} {
		if p.names.symbols[at] != name {
			if len(p.names.symbols) >= maxNames {
				clear(p.names.symbols)
			}
			p.names.symbols[at] = strings.Clone(name)
		}
	}
}

// frameName shortens perf's "main+0x1c (/bin/app)" to main, and "[unknown] (/bin/app)" to the file.
func frameName(symbol string) string {
	at := strings.LastIndex(symbol, " (")
	if at < 0 || !strings.HasSuffix(symbol, ")") {
		return symbol
	}
	name, file := symbol[:at], symbol[at+2:len(symbol)-1]
	if name == "[unknown]" {
		return file
	}
	if plus := strings.LastIndex(name, "+0x"); plus > 0 {
		return name[:plus]
	}
	return name
}

// endStack passes on the frames that have been gathered. They belong to their thread's last hit.
func (p *replayer) endStack() error {
	walk := p.walk
	p.walk, p.inStack = p.walk[:0], false
	if len(walk) == 0 {
		return nil
	}
	p.parsed = model.Parsed{Probe: model.NoProbe, RawTid: p.stackOf}
	p.record.Walk = walk
	return p.sink.Record(&p.record)
}
