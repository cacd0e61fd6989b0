package recording

import (
	"slices"
	"strings"
	"time"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/model"
)

// The types in this file and wirevalue.go are the JSON of the file format, which docs/format.md describes.
// Add keys to them; any other change takes a new version. The model's own types are free to change.

// wireHead is the payload of a HEAD chunk.
type wireHead struct {
	ProbeCostNS int64             `json:"probe_cost_ns,omitempty"`
	Started     time.Time         `json:"started,omitzero"`
	Table       *wireTable        `json:"table"`
	ValueNames  map[string]string `json:"value_names,omitempty"`
}

type wireTable struct {
	BigEndian      bool        `json:"big_endian,omitempty"`
	Formats        []string    `json:"formats"`
	Funcs          []wireFunc  `json:"funcs"`
	Probes         []wireProbe `json:"probes"`
	Filtered       bool        `json:"filtered,omitempty"`
	FiltersResults bool        `json:"filters_results,omitempty"`
	Calls          bool        `json:"calls,omitempty"`
	Stacks         bool        `json:"stacks,omitempty"`
	Heap           bool        `json:"heap,omitempty"`
	MinNS          int64       `json:"min_ns,omitempty"`
	CallFilter     *wireFilter `json:"call_filter,omitempty"`
	States         string      `json:"states,omitempty"`
	WallOffsetNS   int64       `json:"wall_offset_ns,omitempty"`
	WithoutBPF     bool        `json:"without_bpf,omitempty"`
	// Sites is what version 1 calls the probes.
	Sites []wireProbe `json:"sites,omitempty"`
}

type wireFunc struct {
	Name        string `json:"name"`
	Path        string `json:"path"`
	Approximate bool   `json:"approximate,omitempty"`
}

type wireProbe struct {
	Func          int         `json:"func"`
	Event         string      `json:"event"`
	Role          string      `json:"role"`
	Then          *int        `json:"then,omitempty"`
	WalkHasCaller bool        `json:"walk_has_caller,omitempty"`
	Tail          bool        `json:"tail,omitempty"`
	KernelReturn  bool        `json:"kernel_return,omitempty"`
	Fallback      bool        `json:"fallback,omitempty"`
	Address       uint64      `json:"address"`
	Offset        uint64      `json:"offset"`
	WordSize      int         `json:"word_size,omitempty"`
	File          int         `json:"file,omitempty"`
	Body          uint64      `json:"body,omitempty"`
	Result        int         `json:"result,omitempty"`
	NoResult      int         `json:"no_result,omitempty"`
	Borrows       bool        `json:"borrows,omitempty"`
	SharedReads   []int       `json:"shared_reads,omitempty"`
	Jump          *wireJump   `json:"jump,omitempty"`
	HeadsLoop     bool        `json:"heads_loop,omitempty"`
	Head          int         `json:"head,omitempty"`
	SP            string      `json:"sp,omitempty"`
	Goroutine     string      `json:"goroutine,omitempty"`
	StackTop      string      `json:"stack_top,omitempty"`
	Caller        string      `json:"caller,omitempty"`
	Comm          string      `json:"comm,omitempty"`
	GuardField    string      `json:"guard_field,omitempty"`
	ReturnAddress string      `json:"return_address,omitempty"`
	Frames        []string    `json:"frames,omitempty"`
	StackShift    int64       `json:"stack_shift,omitempty"`
	Guard         *wireGuard  `json:"guard,omitempty"`
	Fields        []string    `json:"fields,omitempty"`
	Values        []wireValue `json:"values,omitempty"`
	Numbered      []wireValue `json:"numbered,omitempty"`
	After         []wireAfter `json:"after,omitempty"`
	Capture       int         `json:"capture,omitempty"`
	Filter        *wireFilter `json:"filter,omitempty"`
	Memory        *wireMemory `json:"memory,omitempty"`
	ArgsUnknown   bool        `json:"args_unknown,omitempty"`
	Span          *wireSpan   `json:"span,omitempty"`
	Within        bool        `json:"within,omitempty"`
	Hidden        bool        `json:"hidden,omitempty"`
	Callee        bool        `json:"callee,omitempty"`
}

type wireSpan struct {
	Key      *wireValue `json:"key,omitempty"`
	InFrame  bool       `json:"in_frame,omitempty"`
	Reenters bool       `json:"reenters,omitempty"`
}

type wireJump struct {
	To      uint64   `json:"to,omitempty"`
	Middle  bool     `json:"middle,omitempty"`
	Pushed  bool     `json:"pushed,omitempty"`
	Field   string   `json:"field,omitempty"`
	Abroad  []uint64 `json:"abroad,omitempty"`
	Unbound uint64   `json:"unbound,omitempty"`
}

type wireGuard struct {
	Bits    []uint8     `json:"bits,omitempty"`
	Truth   uint64      `json:"truth,omitempty"`
	NonZero uint64      `json:"non_zero,omitempty"`
	Inside  [][2]uint64 `json:"inside,omitempty"`
}

// wireProcess is the payload of a PROC chunk.
type wireProcess struct {
	Kind   string `json:"kind"`
	Time   uint64 `json:"time"`
	Pid    int    `json:"pid,omitempty"`
	RawTid int    `json:"raw_tid,omitempty"`

	Goroutine    uint64 `json:"goroutine,omitempty"`
	Entered      uint64 `json:"entered,omitempty"`
	WallOffsetNS int64  `json:"wall_offset_ns,omitempty"`
}

// wireTail is the payload of a TAIL chunk.
type wireTail struct {
	Start   uint64        `json:"start"`
	Time    uint64        `json:"time"`
	Unseen  uint64        `json:"unseen"`
	Changed []wireChanged `json:"changed,omitempty"`
}

type wireChanged struct {
	Path   string `json:"path"`
	Change string `json:"change"`
	Unheld bool   `json:"unheld,omitempty"`
}

// convert converts each element of a slice. Nil stays nil.
func convert[From, To any](all []From, each func(From) To) []To {
	if all == nil {
		return nil
	}
	converted := make([]To, len(all))
	for i := range all {
		converted[i] = each(all[i])
	}
	return converted
}

// optional converts what a pointer points to. Nil stays nil.
func optional[From, To any](pointer *From, convert func(From) To) *To {
	if pointer == nil {
		return nil
	}
	return new(convert(*pointer))
}

func tableToWire(t *model.Table) *wireTable {
	return &wireTable{
		BigEndian: t.BigEndian, WithoutBPF: t.WithoutBPF,
		Formats:      slices.DeleteFunc(slices.Clone(t.Formats), describesStacks),
		Funcs:        convert(t.Funcs, func(f model.Func) wireFunc { return wireFunc(f) }),
		Probes:       convert(t.Probes, probeToWire),
		WallOffsetNS: int64(t.WallOffset),
		MinNS:        int64(t.Selection.Min), CallFilter: optional(t.Selection.Filter, filterToWire),
		Filtered: t.Filtered, FiltersResults: t.FiltersResults, Calls: t.Calls, Stacks: t.Stacks, Heap: t.Heap,
		States: string(t.States),
	}
}

// describesStacks reports the format of the kernel's records of stacks. They are not stored: their stacks are.
func describesStacks(source string) bool {
	format, err := events.ParseFormat(strings.NewReader(source))
	return err == nil && format.Name == model.StackEvent
}

func tableFromWire(t *wireTable) *model.Table {
	return &model.Table{
		BigEndian: t.BigEndian, WithoutBPF: t.WithoutBPF,
		Formats:    t.Formats,
		Funcs:      convert(t.Funcs, func(f wireFunc) model.Func { return model.Func(f) }),
		Probes:     convert(t.Probes, probeFromWire),
		WallOffset: time.Duration(t.WallOffsetNS),
		Selection:  model.Selection{Min: time.Duration(t.MinNS), Filter: optional(t.CallFilter, filterFromWire)},
		Filtered:   t.Filtered, FiltersResults: t.FiltersResults, Calls: t.Calls, Stacks: t.Stacks, Heap: t.Heap,
		States: model.Coverage(t.States),
	}
}

func probeToWire(p model.Probe) wireProbe {
	return wireProbe{
		Func: p.Func, Event: p.Event, Role: string(p.Role), Then: p.Then, WalkHasCaller: p.WalkHasCaller,
		Tail: p.Tail, KernelReturn: p.KernelReturn, Fallback: p.Fallback, Address: p.Address, Offset: p.Offset,
		WordSize: p.WordSize, File: p.File, Body: p.Body, Result: p.Result, NoResult: p.NoResult,
		Borrows: p.Borrows, SharedReads: p.SharedReads, Jump: (*wireJump)(p.Jump), HeadsLoop: p.HeadsLoop,
		Head: p.Head, SP: p.SP, Goroutine: p.Goroutine, StackTop: p.StackTop, Caller: p.Caller, Comm: p.Comm,
		GuardField: p.GuardField, ReturnAddress: p.ReturnAddress, Frames: p.Frames, StackShift: p.StackShift,
		Guard: (*wireGuard)(p.Guard), Fields: p.Fields, Values: convert(p.Values, valueToWire),
		Filter: optional(p.Filter, filterToWire), Memory: optional(p.Memory, memoryToWire),
		Span: optional(p.Span, spanToWire), Within: p.Within, Hidden: p.Hidden, Callee: p.Callee,
		After: convert(p.After, afterToWire), Capture: p.Capture,
		ArgsUnknown: p.ArgsUnknown, Numbered: convert(p.Numbered, valueToWire),
	}
}

func probeFromWire(p wireProbe) model.Probe {
	return model.Probe{
		Func: p.Func, Event: p.Event, Role: model.Role(p.Role), Then: p.Then, WalkHasCaller: p.WalkHasCaller,
		Tail: p.Tail, KernelReturn: p.KernelReturn, Fallback: p.Fallback, Address: p.Address, Offset: p.Offset,
		WordSize: p.WordSize, File: p.File, Body: p.Body, Result: p.Result, NoResult: p.NoResult,
		Borrows: p.Borrows, SharedReads: p.SharedReads, Jump: (*model.Jump)(p.Jump), HeadsLoop: p.HeadsLoop,
		Head: p.Head, SP: p.SP, Goroutine: p.Goroutine, StackTop: p.StackTop, Caller: p.Caller, Comm: p.Comm,
		GuardField: p.GuardField, ReturnAddress: p.ReturnAddress, Frames: p.Frames, StackShift: p.StackShift,
		Guard: (*model.Guard)(p.Guard), Fields: p.Fields, Values: convert(p.Values, valueFromWire),
		Filter: optional(p.Filter, filterFromWire), Memory: optional(p.Memory, memoryFromWire),
		Span: optional(p.Span, spanFromWire), Within: p.Within, Hidden: p.Hidden, Callee: p.Callee,
		After: convert(p.After, afterFromWire), Capture: p.Capture,
		ArgsUnknown: p.ArgsUnknown, Numbered: convert(p.Numbered, valueFromWire),
	}
}

func spanToWire(s model.SpanEnd) wireSpan {
	return wireSpan{Key: optional(s.Key, valueToWire), InFrame: s.InFrame, Reenters: s.Reenters}
}

func spanFromWire(s wireSpan) model.SpanEnd {
	return model.SpanEnd{Key: optional(s.Key, valueFromWire), InFrame: s.InFrame, Reenters: s.Reenters}
}

func processToWire(e model.ProcessEvent) wireProcess {
	return wireProcess{
		Kind: string(e.Kind), Time: e.Time, Pid: e.Pid, RawTid: e.RawTid, Goroutine: e.Goroutine, Entered: e.Entered,
		WallOffsetNS: int64(e.WallOffset),
	}
}

func processFromWire(e wireProcess) model.ProcessEvent {
	return model.ProcessEvent{
		Kind: model.ProcessEventKind(e.Kind), Time: e.Time, Pid: e.Pid, RawTid: e.RawTid,
		Goroutine: e.Goroutine, Entered: e.Entered, WallOffset: time.Duration(e.WallOffsetNS),
	}
}

func endToWire(end model.End) wireTail {
	changed := convert(end.Changed, func(f model.ChangedFile) wireChanged {
		return wireChanged{Path: f.Path, Change: string(f.Change), Unheld: f.Unheld}
	})
	return wireTail{Start: end.Start, Time: end.Time, Unseen: end.Unseen, Changed: changed}
}

func endFromWire(tail wireTail) model.End {
	changed := convert(tail.Changed, func(f wireChanged) model.ChangedFile {
		return model.ChangedFile{Path: f.Path, Change: model.FileChange(f.Change), Unheld: f.Unheld}
	})
	return model.End{Start: tail.Start, Time: tail.Time, Unseen: tail.Unseen, Changed: changed}
}
