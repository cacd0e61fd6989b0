package decode

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/model"
)

const (
	// Every record starts with a u16 event id, two bytes of flags and an s32 thread id.
	commonSize   = 8
	threadOffset = 4
	// maxRecordSize is as far as a string's offset reaches.
	maxRecordSize = 1 << 16
)

// layout is a table with every name resolved to a place in a record.
type layout struct {
	bigEndian bool
	order     binary.ByteOrder
	events    []*eventLayout // by id
	probes    []probeLayout
	// threadID is in every record.
	threadID field
	// stack is nil unless the kernel writes stacks as records of their own.
	stack *eventLayout
}

// eventLayout is what the probes of one event have in common.
type eventLayout struct {
	name   string
	fields map[string]field
	// size is the length of the fixed part.
	size                int
	probe, ip, returnIP field
	// probed holds the probe's address in the process. It is ip, except in a kernel return probe.
	probed field
	// strings is nil unless the event has a [model.SentinelField].
	strings []field
	// only is the probe of an event without a probe field, or -1.
	only int
}

// probeLayout says where the things that one probe fetches lie in its records.
type probeLayout struct {
	event                                        *eventLayout
	sp, goroutine, stackTop, caller, comm, guard field
	returnAddress, jumpTarget                    field
	frames                                       []field
	reads                                        []int
	addressMask                                  uint64
}

// windowSize is that of the one load that reads a field, whatever its size.
const windowSize = 8

// field has size 0 when absent.
type field struct {
	offset, size int
	// The field's value is the bytes at window, shifted right and then masked.
	window int
	shift  uint
	mask   uint64
}

// newField returns a field that reads as 0 unless it has 2, 4 or 8 bytes.
func (l *layout) newField(offset, size int) field {
	f := field{offset: offset, size: size}
	if size != 2 && size != 4 && size != 8 {
		return f
	}
	// A record may end with the field, but none is shorter than a window.
	f.window = max(offset+size-windowSize, 0)
	bytesBelow := offset - f.window
	if l.bigEndian {
		bytesBelow = windowSize - size - bytesBelow
	}
	f.shift, f.mask = uint(8*bytesBelow), math.MaxUint64>>(64-8*size)
	return f
}

// read takes a record of at least its event's size.
func (l *layout) read(data []byte, f *field) uint64 {
	end := f.window + windowSize
	window := binary.LittleEndian.Uint64(data[f.window:end:end])
	if l.bigEndian {
		window = bits.ReverseBytes64(window)
	}
	return window >> (f.shift & 63) & f.mask
}

// event returns nil for a record that is of no known event, or of no possible size.
func (l *layout) event(data []byte) *eventLayout {
	if len(data) < commonSize || len(data) > maxRecordSize {
		return nil
	}
	id := binary.LittleEndian.Uint16(data)
	if l.bigEndian {
		id = bits.ReverseBytes16(id)
	}
	if int(id) < len(l.events) {
		return l.events[id]
	}
	return nil
}

func (l *layout) thread(data []byte) int {
	return int(int32(l.read(data, &l.threadID)))
}

// newLayout resolves and checks a table.
func newLayout(t *model.Table) (*layout, error) {
	l := &layout{bigEndian: t.BigEndian, order: binary.LittleEndian, probes: make([]probeLayout, len(t.Probes))}
	if t.BigEndian {
		l.order = binary.BigEndian
	}
	l.threadID = l.newField(threadOffset, 4)
	if t.Parsed {
		return l, nil
	}
	byName := map[string]*eventLayout{}
	for i, source := range t.Formats {
		event, err := l.addEvent(source)
		if err != nil {
			return nil, fmt.Errorf("event format %d: %w", i, err)
		}
		if byName[event.name] != nil {
			return nil, fmt.Errorf("two formats describe the event %q", event.name)
		}
		byName[event.name] = event
	}
	if t.Stacks {
		l.stack = byName[model.StackEvent]
	}
	if l.stack != nil && l.stack.fields["caller"].offset < commonSize {
		return nil, errors.New("the format of user_stack has no callers")
	}
	follows, err := followers(t.Probes)
	if err != nil {
		return nil, err
	}
	for i := range t.Probes {
		probe := &t.Probes[i]
		if err := checkReferences(t, probe); err != nil {
			return nil, fmt.Errorf("probe %d: %w", i, err)
		}
		if probe.Borrows {
			if err := checkValues(probe, len(probe.SharedReads)); err != nil {
				return nil, fmt.Errorf("probe %d (%s): %w", i, t.Funcs[probe.Func].Name, err)
			}
			continue
		}
		event := byName[probe.Event]
		switch {
		case event == nil || event == l.stack:
			return nil, fmt.Errorf("probe %d: there is no format for the event %q", i, probe.Event)
		case event.probe.size > 0 || follows[i]:
		case event.only >= 0:
			return nil, fmt.Errorf("probes %d and %d share the event %q, which has no site field", event.only, i, probe.Event)
		default:
			event.only = i
		}
		if l.probes[i], err = resolveProbe(probe, event, t.Calls); err != nil {
			return nil, fmt.Errorf("probe %d (%s): %w", i, t.Funcs[probe.Func].Name, err)
		}
	}
	return l, nil
}

func (l *layout) addEvent(source string) (*eventLayout, error) {
	format, err := events.ParseFormat(strings.NewReader(source))
	if err != nil {
		return nil, err
	}
	id := format.ID
	if id < 0 || id > math.MaxUint16 || id < len(l.events) && l.events[id] != nil {
		return nil, fmt.Errorf("the id %d is out of range or taken", id)
	}
	event := &eventLayout{name: format.Name, fields: map[string]field{}, size: commonSize, only: -1}
	for _, f := range format.Fields {
		if f.Offset < 0 || f.Size < 0 || f.Offset > math.MaxUint16 || f.Size > math.MaxUint16 {
			return nil, fmt.Errorf("the field %q lies outside any record", f.Name)
		}
		event.fields[f.Name] = l.newField(f.Offset, f.Size)
		event.size = max(event.size, f.Offset+f.Size)
	}
	if probe := event.fields[model.ProbeField]; probe.size == 2 {
		event.probe = probe
	}
	event.ip, event.returnIP = event.fields["__probe_ip"], event.fields["__probe_ret_ip"]
	event.probed = cmp.Or(event.ip, event.fields["__probe_func"])
	event.strings = l.stringsBeforeSentinel(format)
	if id >= len(l.events) {
		l.events = append(l.events, make([]*eventLayout, id+1-len(l.events))...)
	}
	l.events[id] = event
	return event, nil
}

// resolveProbe finds the fields that a probe names.
func resolveProbe(probe *model.Probe, event *eventLayout, calls bool) (probeLayout, error) {
	resolved := probeLayout{event: event, addressMask: math.MaxUint64}
	if probe.WordSize == 4 {
		resolved.addressMask = math.MaxUint32
	}
	if err := checkRole(probe.Role, calls || probe.Hidden); err != nil {
		return resolved, err
	}
	var jumpField string
	if probe.Jump != nil {
		jumpField = probe.Jump.Field
	}
	for _, word := range []struct {
		name string
		into *field
	}{
		{probe.SP, &resolved.sp}, {probe.Goroutine, &resolved.goroutine}, {probe.StackTop, &resolved.stackTop},
		{probe.Caller, &resolved.caller}, {probe.Comm, &resolved.comm}, {probe.GuardField, &resolved.guard},
		{probe.ReturnAddress, &resolved.returnAddress}, {jumpField, &resolved.jumpTarget},
	} {
		if word.name == "" {
			continue
		}
		*word.into = event.fields[word.name]
		if word.into.size != 4 && word.into.size != 8 {
			return resolved, fmt.Errorf("the event %q has no field %q of 4 or 8 bytes", event.name, word.name)
		}
	}
	for _, name := range probe.Frames {
		if event.fields[name].size != 8 {
			return resolved, fmt.Errorf("the event %q has no field %q of 8 bytes", event.name, name)
		}
		resolved.frames = append(resolved.frames, event.fields[name])
	}
	if guard := probe.Guard; guard != nil && (probe.GuardField == "" || len(guard.Bits) > maxGuardBits) {
		return resolved, fmt.Errorf("its guard needs a field, and at most %d bits", maxGuardBits)
	}
	for i, name := range probe.Fields {
		f, ok := event.fields[name]
		if !ok && !isCaptured(probe, i) {
			return resolved, fmt.Errorf("the event %q has no field %q", event.name, name)
		}
		resolved.reads = append(resolved.reads, f.offset)
	}
	return resolved, checkValues(probe, len(probe.Fields))
}
