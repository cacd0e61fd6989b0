// Package bpfview prints what package ebpfx finds. Objects and map entries are in bpftool's formats.
package bpfview

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

// Object is a program, map or link, ready to print. It marshals with bpftool's keys.
type Object interface{ plain() string }

// WriteObjects prints objects as text, or as a JSON array.
func WriteObjects(w io.Writer, objects []Object, asJSON bool) error {
	if asJSON {
		return envelope.WriteLines(w, append([]Object{}, objects...))
	}
	for _, object := range objects {
		if _, err := fmt.Fprintln(w, object.plain()); err != nil {
			return err
		}
	}
	return nil
}

// WriteSelected is WriteObjects for objects that the user chose: in JSON a lone one is not put in an array.
func WriteSelected(w io.Writer, objects []Object, asJSON bool) error {
	if asJSON && len(objects) == 1 {
		return envelope.WriteLines(w, objects[0])
	}
	return WriteObjects(w, objects, asJSON)
}

// enum is the name of a kernel constant, or the number of one that has no name here.
type enum string

func (e enum) known() bool { return e[0] > '9' }

func (e enum) MarshalJSON() ([]byte, error) {
	if e.known() {
		return text.AppendJSON(nil, string(e)), nil
	}
	return []byte(e), nil
}

func heading(id uint32, kind enum, name string) string {
	if !kind.known() {
		kind = "type " + kind
	}
	return fmt.Sprintf("%d: %s  %s", id, kind, when(name != "", "name %s  ", text.Escape(name)))
}

func when(condition bool, format string, args ...any) string {
	if !condition {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

// pins is the paths of one object.
type pins []text.JSONString

// pinsOf is nil when nothing of the kind is pinned, and then JSON has no such key.
func pinsOf(all map[uint32][]string, id uint32) (p pins) {
	if len(all) > 0 {
		p = pins{}
	}
	for _, path := range all[id] {
		p = append(p, text.JSONString(path))
	}
	return p
}

func (p pins) plain() string {
	var b strings.Builder
	for _, path := range p {
		b.WriteString("\n\tpinned " + text.Escape(string(path)))
	}
	return b.String()
}

type program struct {
	ID              uint32   `json:"id"`
	Type            enum     `json:"type"`
	Name            string   `json:"name,omitempty"`
	Tag             string   `json:"tag"`
	GPL             bool     `json:"gpl_compatible"`
	RunTime         int64    `json:"run_time_ns,omitempty"`
	RunCount        uint64   `json:"run_cnt,omitempty"`
	RecursionMisses uint64   `json:"recursion_misses,omitempty"`
	LoadedAt        int64    `json:"loaded_at"`
	UID             uint32   `json:"uid"`
	XlatedSize      uint32   `json:"bytes_xlated"`
	Jited           bool     `json:"jited"`
	JitedSize       uint32   `json:"bytes_jited,omitempty"`
	Memlock         uint64   `json:"bytes_memlock"`
	MapIDs          []uint32 `json:"map_ids,omitempty"`
	BTFID           uint32   `json:"btf_id,omitempty"`
	Pinned          pins     `json:"pinned,omitzero"`
	localLoadTime   string
}

// Program prepares a program for printing.
func Program(p ebpfx.ProgramInfo, pinned ebpfx.Pins) Object {
	return program{
		ID: p.ID, Type: enum(p.Type.String()), Name: p.Name, Tag: p.Tag, GPL: p.GPLCompatible,
		RunTime: int64(p.RunTime), RunCount: p.RunCount, RecursionMisses: p.RecursionMisses,
		LoadedAt: p.LoadedAt.Unix(), localLoadTime: p.LoadedAt.Format("2006-01-02T15:04:05-0700"), UID: p.UID,
		XlatedSize: p.XlatedSize, Jited: p.JitedSize != 0, JitedSize: p.JitedSize, Memlock: p.Memlock,
		MapIDs: p.MapIDs, BTFID: p.BTFID, Pinned: pinsOf(pinned.Programs, p.ID),
	}
}

func (p program) plain() string {
	var maps []string
	for _, id := range p.MapIDs {
		maps = append(maps, strconv.FormatUint(uint64(id), 10))
	}
	return heading(p.ID, p.Type, p.Name) + "tag " + p.Tag + when(p.GPL, "  gpl") +
		when(p.RunTime != 0, " run_time_ns %d run_cnt %d", p.RunTime, p.RunCount) +
		when(p.RecursionMisses != 0, " recursion_misses %d", p.RecursionMisses) +
		fmt.Sprintf("\n\tloaded_at %s  uid %d\n\txlated %dB  ", p.localLoadTime, p.UID, p.XlatedSize) +
		cmp.Or(when(p.Jited, "jited %dB", p.JitedSize), "not jited") +
		fmt.Sprintf("  memlock %dB", p.Memlock) + when(maps != nil, "  map_ids %s", strings.Join(maps, ",")) +
		p.Pinned.plain() + when(p.BTFID != 0, "\n\tbtf_id %d", p.BTFID)
}

type mapHeading struct {
	ID    uint32 `json:"id"`
	Type  enum   `json:"type"`
	Name  string `json:"name,omitempty"`
	Flags uint32 `json:"flags"`
}

func headingOf(m ebpfx.MapInfo) mapHeading {
	return mapHeading{m.ID, enum(m.Type.String()), m.Name, m.Flags}
}

func (m mapHeading) plain() string {
	return fmt.Sprintf("%sflags %#x", heading(m.ID, m.Type, m.Name), m.Flags)
}

type mapObject struct {
	mapHeading
	KeySize    uint32 `json:"bytes_key"`
	ValueSize  uint32 `json:"bytes_value"`
	MaxEntries uint32 `json:"max_entries"`
	Memlock    uint64 `json:"bytes_memlock"`
	OwnerType  enum   `json:"owner_prog_type,omitempty"`
	OwnerJited *bool  `json:"owner_jited,omitempty"`
	Frozen     int    `json:"frozen"`
	BTFID      uint32 `json:"btf_id,omitempty"`
	Pinned     pins   `json:"pinned,omitzero"`
}

// Map prepares a map for printing.
func Map(m ebpfx.MapInfo, pinned ebpfx.Pins) Object {
	object := mapObject{
		mapHeading: headingOf(m), KeySize: m.KeySize, ValueSize: m.ValueSize, MaxEntries: m.MaxEntries,
		Memlock: m.Memlock, BTFID: m.BTFID, Pinned: pinsOf(pinned.Maps, m.ID),
	}
	if m.Frozen {
		object.Frozen = 1
	}
	if m.OwnerType != 0 {
		object.OwnerType, object.OwnerJited = enum(m.OwnerType.String()), &m.OwnerJited
	}
	return object
}

func (m mapObject) plain() string {
	s := fmt.Sprintf("%s\n\tkey %dB  value %dB  max_entries %d  memlock %dB",
		m.mapHeading.plain(), m.KeySize, m.ValueSize, m.MaxEntries, m.Memlock)
	if m.OwnerJited != nil {
		s += fmt.Sprintf("\n\towner_prog_type %s  owner%s jited", m.OwnerType, when(!*m.OwnerJited, " not"))
	}
	last := strings.TrimSpace(when(m.BTFID != 0, "btf_id %d", m.BTFID) + when(m.Frozen != 0, "  frozen"))
	return s + m.Pinned.plain() + when(last != "", "\n\t%s", last)
}

type link struct {
	ID         uint32 `json:"id"`
	Type       enum   `json:"type"`
	ProgramID  uint32 `json:"prog_id"`
	Tracepoint string `json:"tp_name,omitempty"`
	Program    enum   `json:"prog_type,omitempty"`
	CgroupID   uint64 `json:"cgroup_id,omitempty"`
	NetnsInode uint32 `json:"netns_ino,omitempty"`
	AttachType enum   `json:"attach_type,omitempty"`
	Target     string `json:"target_name,omitempty"`
	MapID      uint32 `json:"map_id,omitempty"`
	Ifindex    uint32 `json:"ifindex,omitempty"`
	Pinned     pins   `json:"pinned,omitzero"`
	details    string
}

// Link prepares a link for printing. programs supplies the type of its program.
func Link(l ebpfx.LinkInfo, programs []ebpfx.ProgramInfo, pinned ebpfx.Pins) Object {
	object := link{
		ID: l.ID, Type: enum(l.Type.String()), ProgramID: l.ProgramID, CgroupID: l.CgroupID,
		NetnsInode: l.NetnsInode, Ifindex: l.Ifindex, Pinned: pinsOf(pinned.Links, l.ID),
	}
	attachedTo := func(subject string) {
		object.AttachType = enum(l.AttachType.String())
		object.details = fmt.Sprintf("\n\t%sattach_type %s  ", subject, object.AttachType)
	}
	switch l.Type {
	case unix.BPF_LINK_TYPE_RAW_TRACEPOINT:
		object.Tracepoint, object.details = l.Target, fmt.Sprintf("\n\ttp '%s'  ", l.Target)
	case unix.BPF_LINK_TYPE_TRACING:
		for _, p := range programs {
			if p.ID == l.ProgramID {
				object.Program = enum(p.Type.String())
			}
		}
		attachedTo(when(object.Program != "", "prog_type %s  ", object.Program))
	case unix.BPF_LINK_TYPE_CGROUP:
		attachedTo(fmt.Sprintf("cgroup_id %d  ", l.CgroupID))
	case unix.BPF_LINK_TYPE_NETNS:
		attachedTo(fmt.Sprintf("netns_ino %d  ", l.NetnsInode))
	case unix.BPF_LINK_TYPE_ITER:
		object.Target = l.Target
		if strings.Contains(l.Target, "map") {
			object.MapID = l.MapID
		}
		object.details = fmt.Sprintf("target_name %s  %s", l.Target, when(object.MapID != 0, "map_id %d  ", l.MapID))
	}
	return object
}

func (l link) plain() string {
	return fmt.Sprintf("%sprog %d  %s%s", heading(l.ID, l.Type, ""), l.ProgramID, l.details, l.Pinned.plain())
}
