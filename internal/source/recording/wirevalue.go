package recording

import (
	"cmp"

	"github.com/uprobe/uprobe/internal/model/value"
)

// How a probe's values are shown and tested, as the file format has it. See wire.go.

type wireValue struct {
	Name     string      `json:"name,omitempty"`
	Kind     string      `json:"kind"`
	Through  []wireField `json:"through,omitempty"`
	Within   []wireBound `json:"within,omitempty"`
	At       wireField   `json:"at,omitzero"`
	More     []wireField `json:"more,omitempty"`
	Length   *wireField  `json:"length,omitempty"`
	Data     *wireField  `json:"data,omitempty"`
	Origin   *wireField  `json:"origin,omitempty"`
	Raw      bool        `json:"raw,omitempty"`
	Integer  bool        `json:"integer,omitempty"`
	Untyped  bool        `json:"untyped,omitempty"`
	Absolute bool        `json:"absolute,omitempty"`
	Count    int         `json:"count,omitempty"`
	Members  []wireValue `json:"members,omitempty"`
	Labels   []wireLabel `json:"labels,omitempty"`
	Null     string      `json:"null,omitempty"`
	Reason   string      `json:"reason,omitempty"`

	Rich        *wireValue     `json:"rich,omitempty"`
	Asserts     []wireValue    `json:"asserts,omitempty"`
	Otherwise   *wireValue     `json:"otherwise,omitempty"`
	ZeroIfNull  bool           `json:"zero_if_null,omitempty"`
	Text        string         `json:"text,omitempty"`
	Types       *wireTypeNames `json:"types,omitempty"`
	Indirection string         `json:"indirection,omitempty"`
	// SameTypes and SameRich stand for what an earlier value has. See wireshared.go.
	SameTypes  int `json:"same_types,omitempty"`
	SameRich   int `json:"same_rich,omitempty"`
	sharedRich *value.Value
}

type wireField struct {
	Read   int    `json:"read,omitempty"`
	Offset int    `json:"offset,omitempty"`
	Size   int    `json:"size,omitempty"`
	Shift  uint8  `json:"shift,omitempty"`
	Add    uint64 `json:"add,omitempty"`
	Bits   uint8  `json:"bits,omitempty"`
	Signed bool   `json:"signed,omitempty"`

	Stride      uint64 `json:"stride,omitempty"`
	StartRead   int    `json:"start_read,omitempty"`
	StartOffset int    `json:"start_offset,omitempty"`
}

type wireBound struct {
	Length wireField `json:"length"`
	Index  uint64    `json:"index"`
}

type wireLabel struct {
	Number uint64 `json:"number"`
	Name   string `json:"name,omitempty"`
}

type wireFilter struct {
	Op      string       `json:"op"`
	Terms   []wireFilter `json:"terms,omitempty"`
	Left    *wireValue   `json:"left,omitempty"`
	Right   *wireValue   `json:"right,omitempty"`
	Text    []byte       `json:"text,omitempty"`
	Untyped bool         `json:"untyped,omitempty"`
}

type wireMemory struct {
	Sources     []wireOrigin `json:"sources"`
	Mark        int          `json:"mark"`
	Canary      int          `json:"canary"`
	PointerSize int          `json:"pointer_size"`
}

type wireOrigin struct {
	Pointer  int   `json:"pointer,omitempty"`
	Offset   int64 `json:"offset,omitempty"`
	Size     int   `json:"size,omitempty"`
	Witness  bool  `json:"witness,omitempty"`
	Captured int   `json:"captured,omitempty"`
}

func fieldToWire(f value.Field) wireField { return wireField(f) }

func valueToWire(v value.Value) wireValue {
	within := convert(v.Within, func(b value.Bound) wireBound {
		return wireBound{Length: fieldToWire(b.Length), Index: b.Index}
	})
	return wireValue{
		Name: v.Name, Kind: string(v.Kind), Through: convert(v.Through, fieldToWire), Within: within,
		At: fieldToWire(v.At), More: convert(v.More, fieldToWire),
		Length: (*wireField)(v.Length), Data: (*wireField)(v.Data), Origin: (*wireField)(v.Origin),
		Raw: v.Raw, Integer: v.Integer, Absolute: v.Absolute, Count: v.Count, Null: v.Null, Reason: v.Reason,
		Untyped: v.Untyped, Indirection: string(v.Indirection),
		Rich: optional(v.Rich, valueToWire), Asserts: convert(v.Asserts, valueToWire),
		ZeroIfNull: v.ZeroIfNull, Text: v.Text, Types: (*wireTypeNames)(v.Types),
		Members: convert(v.Members, valueToWire), Otherwise: optional(v.Otherwise, valueToWire),
		Labels: convert(v.Labels, func(l value.Label) wireLabel { return wireLabel(l) }),
	}
}

func filterToWire(f value.Filter) wireFilter {
	return wireFilter{
		Op: string(f.Op), Terms: convert(f.Terms, filterToWire), Text: f.Text, Untyped: f.Untyped,
		Left: optional(f.Left, valueToWire), Right: optional(f.Right, valueToWire),
	}
}

func memoryToWire(m value.Memory) wireMemory {
	sources := convert(m.Sources, func(o value.Origin) wireOrigin { return wireOrigin(o) })
	return wireMemory{Sources: sources, Mark: m.Mark, Canary: m.Canary, PointerSize: m.PointerSize}
}

func fieldFromWire(f wireField) value.Field { return value.Field(f) }

func valueFromWire(v wireValue) value.Value {
	within := convert(v.Within, func(b wireBound) value.Bound {
		return value.Bound{Length: fieldFromWire(b.Length), Index: b.Index}
	})
	return value.Value{
		Name: v.Name, Kind: value.Kind(v.Kind), Through: convert(v.Through, fieldFromWire), Within: within,
		At: fieldFromWire(v.At), More: convert(v.More, fieldFromWire),
		Length: (*value.Field)(v.Length), Data: (*value.Field)(v.Data), Origin: (*value.Field)(v.Origin),
		Raw: v.Raw, Integer: v.Integer, Absolute: v.Absolute, Count: v.Count, Null: v.Null, Reason: v.Reason,
		Untyped: v.Untyped, Indirection: value.Indirection(v.Indirection),
		Rich: cmp.Or(v.sharedRich, optional(v.Rich, valueFromWire)), Asserts: convert(v.Asserts, valueFromWire),
		ZeroIfNull: v.ZeroIfNull, Text: v.Text, Types: (*value.TypeNames)(v.Types),
		Members: convert(v.Members, valueFromWire), Otherwise: optional(v.Otherwise, valueFromWire),
		Labels: convert(v.Labels, func(l wireLabel) value.Label { return value.Label(l) }),
	}
}

func filterFromWire(f wireFilter) value.Filter {
	return value.Filter{
		Op: value.Op(f.Op), Terms: convert(f.Terms, filterFromWire), Text: f.Text, Untyped: f.Untyped,
		Left: optional(f.Left, valueFromWire), Right: optional(f.Right, valueFromWire),
	}
}

func memoryFromWire(m wireMemory) value.Memory {
	sources := convert(m.Sources, func(o wireOrigin) value.Origin { return value.Origin(o) })
	return value.Memory{Sources: sources, Mark: m.Mark, Canary: m.Canary, PointerSize: m.PointerSize}
}
