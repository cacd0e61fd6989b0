package model

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/uprobe/uprobe/events"
)

const (
	// Every record starts with a u16 event id, two bytes of flags and an s32 thread id.
	commonSize   = 8
	threadOffset = 4
	// maxRecordSize is as far as a string's offset reaches.
	maxRecordSize = 1 << 16

	stackEvent = "user_stack"
	// maxThen is the most sites that one record may hit.
	maxThen = 64
	// maxGuardBits fills the 64 bits of a guard's truth table.
	maxGuardBits = 6
)

// layout is a table with every name resolved to a place in a record.
type layout struct {
	bigEndian bool
	order     binary.ByteOrder
	events    []*eventLayout // by id
	sites     []siteLayout
	stack     *eventLayout
}

type eventLayout struct {
	name   string
	fields map[string]field
	// size is the length of the fixed part.
	size               int
	site, ip, returnIP field
	// probed holds the probe's address in the process. It is ip, except in a kernel return probe.
	probed field
	// strings is nil unless the event has a [SentinelField].
	strings []field
	// only is the site of an event without a site field, or -1.
	only int
}

type siteLayout struct {
	event                                        *eventLayout
	sp, goroutine, stackTop, caller, comm, guard field
	returnAddress, jumpTarget                    field
	frames                                       []field
	reads                                        []int
	addressMask                                  uint64
}

// field has size 0 when absent.
type field struct{ offset, size int }

func (l *layout) read(data []byte, f field) uint64 {
	b := data[f.offset:]
	switch {
	case f.size == 8 && !l.bigEndian:
		return binary.LittleEndian.Uint64(b)
	case f.size == 4 && !l.bigEndian:
		return uint64(binary.LittleEndian.Uint32(b))
	case f.size == 2 && !l.bigEndian:
		return uint64(binary.LittleEndian.Uint16(b))
	case f.size == 8:
		return binary.BigEndian.Uint64(b)
	case f.size == 4:
		return uint64(binary.BigEndian.Uint32(b))
	case f.size == 2:
		return uint64(binary.BigEndian.Uint16(b))
	}
	return 0
}

// event returns nil for a record that is of no known event, or of no possible size.
func (l *layout) event(data []byte) *eventLayout {
	if len(data) < commonSize || len(data) > maxRecordSize {
		return nil
	}
	if id := int(l.read(data, field{0, 2})); id < len(l.events) {
		return l.events[id]
	}
	return nil
}

func (l *layout) thread(data []byte) int {
	return int(int32(l.read(data, field{threadOffset, 4})))
}

func newLayout(t *Table) (*layout, error) {
	l := &layout{bigEndian: t.BigEndian, order: binary.LittleEndian, sites: make([]siteLayout, len(t.Probes))}
	if t.BigEndian {
		l.order = binary.BigEndian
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
		if l.stack = byName[stackEvent]; l.stack == nil || l.stack.fields["caller"].offset < commonSize {
			return nil, errors.New("stacks are on, but the format of user_stack is missing")
		}
	}
	follows, err := followers(t.Probes)
	if err != nil {
		return nil, err
	}
	for i := range t.Probes {
		site := &t.Probes[i]
		if err := checkReferences(t, site); err != nil {
			return nil, fmt.Errorf("site %d: %w", i, err)
		}
		if site.Borrows {
			if err := checkValues(site, len(site.SharedReads)); err != nil {
				return nil, fmt.Errorf("site %d (%s): %w", i, t.Funcs[site.Func].Name, err)
			}
			continue
		}
		event := byName[site.Event]
		switch {
		case event == nil || event == l.stack:
			return nil, fmt.Errorf("site %d: there is no format for the event %q", i, site.Event)
		case event.site.size > 0 || follows[i]:
		case event.only >= 0:
			return nil, fmt.Errorf("sites %d and %d share the event %q, which has no site field", event.only, i, site.Event)
		default:
			event.only = i
		}
		if l.sites[i], err = resolveSite(site, event, t.Calls); err != nil {
			return nil, fmt.Errorf("site %d (%s): %w", i, t.Funcs[site.Func].Name, err)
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
		event.fields[f.Name] = field{f.Offset, f.Size}
		event.size = max(event.size, f.Offset+f.Size)
	}
	if site := event.fields[ProbeField]; site.size == 2 {
		event.site = site
	}
	event.ip, event.returnIP = event.fields["__probe_ip"], event.fields["__probe_ret_ip"]
	event.probed = cmp.Or(event.ip, event.fields["__probe_func"])
	event.strings = stringsBeforeSentinel(format)
	if id >= len(l.events) {
		l.events = append(l.events, make([]*eventLayout, id+1-len(l.events))...)
	}
	l.events[id] = event
	return event, nil
}

// followers marks the sites that are reached through another's Then.
func followers(sites []Probe) ([]bool, error) {
	follows := make([]bool, len(sites))
	for i := range sites {
		for then, steps := sites[i].Then, 1; then != nil; then, steps = sites[*then].Then, steps+1 {
			next := *then
			if next < 0 || next >= len(sites) || sites[next].Event != sites[i].Event || sites[next].Borrows || steps == maxThen {
				return nil, fmt.Errorf("site %d: the sites that follow it must be of its event, and fewer than %d", i, maxThen)
			}
			follows[next] = true
		}
	}
	return follows, nil
}

func resolveSite(site *Probe, event *eventLayout, calls bool) (siteLayout, error) {
	resolved := siteLayout{event: event, addressMask: math.MaxUint64}
	if site.WordSize == 4 {
		resolved.addressMask = math.MaxUint32
	}
	switch site.Role {
	case RoleHit, RoleReturn, RoleStart, RoleJump, RoleRet, RoleBody, RoleLoop:
	case RoleEntry, RoleExit:
		if !calls {
			return resolved, fmt.Errorf("it is an %s, but calls are not followed", site.Role)
		}
	default:
		return resolved, fmt.Errorf("the role %q is unknown", site.Role)
	}
	var jumpField string
	if site.Jump != nil {
		jumpField = site.Jump.Field
	}
	for _, word := range []struct {
		name string
		into *field
	}{
		{site.SP, &resolved.sp}, {site.Goroutine, &resolved.goroutine}, {site.StackTop, &resolved.stackTop},
		{site.Caller, &resolved.caller}, {site.Comm, &resolved.comm}, {site.GuardField, &resolved.guard},
		{site.ReturnAddress, &resolved.returnAddress}, {jumpField, &resolved.jumpTarget},
	} {
		if word.name == "" {
			continue
		}
		if *word.into = event.fields[word.name]; word.into.size != 4 && word.into.size != 8 {
			return resolved, fmt.Errorf("the event %q has no field %q of 4 or 8 bytes", event.name, word.name)
		}
	}
	for _, name := range site.Frames {
		if event.fields[name].size != 8 {
			return resolved, fmt.Errorf("the event %q has no field %q of 8 bytes", event.name, name)
		}
		resolved.frames = append(resolved.frames, event.fields[name])
	}
	if guard := site.Guard; guard != nil && (site.GuardField == "" || len(guard.Bits) > maxGuardBits) {
		return resolved, fmt.Errorf("its guard needs a field, and at most %d bits", maxGuardBits)
	}
	for _, name := range site.Fields {
		f, ok := event.fields[name]
		if !ok {
			return resolved, fmt.Errorf("the event %q has no field %q", event.name, name)
		}
		resolved.reads = append(resolved.reads, f.offset)
	}
	return resolved, checkValues(site, len(site.Fields))
}

// checkValues makes sure that the site's values and filter use only the reads that there are.
func checkValues(site *Probe, reads int) error {
	for i := range site.Values {
		if err := site.Values[i].Validate(reads); err != nil {
			return err
		}
	}
	return errors.Join(site.Memory.Validate(reads), site.Filter.Validate(reads))
}

// checkReferences makes sure that what a site says of functions and other sites holds.
func checkReferences(t *Table, site *Probe) error {
	isResult := func(id int) bool { return id > 0 && id < len(t.Probes) && t.Probes[id].Borrows }
	switch {
	case site.Func < 0 || site.Func >= len(t.Funcs):
		return fmt.Errorf("there is no function %d", site.Func)
	case site.Borrows && site.Role != RoleReturn && (site.Role != RoleExit || !t.Calls):
		return errors.New("it has no probe, and is no call's end")
	case site.Result != 0 && !isResult(site.Result):
		return fmt.Errorf("site %d is no result site", site.Result)
	case site.Role == RoleStart && (!isResult(site.Result) || !isResult(site.NoResult)):
		return errors.New("it starts a call that has no result sites")
	case site.Role == RoleJump && site.Jump == nil:
		return errors.New("it is a jump with no destination")
	case !site.Borrows && len(site.SharedReads) > len(site.Fields):
		return errors.New("it shares more reads than it makes")
	}
	return nil
}
