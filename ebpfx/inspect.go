package ebpfx

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/linux/bpfsys"
	"github.com/uprobe/uprobe/internal/linux/kernelclock"
)

// ProgramInfo describes a loaded program. What the kernel is too old to tell is zero.
type ProgramInfo struct {
	ID   uint32
	Type ProgramType
	Name string
	// Tag is a hash of the instructions, in hexadecimal.
	Tag           string
	GPLCompatible bool
	LoadedAt      time.Time
	UID           uint32
	// XlatedSize is the size of the instructions after verification, and JitedSize that of the machine code, if any.
	XlatedSize, JitedSize uint32
	Memlock               uint64
	MapIDs                []uint32
	BTFID                 uint32
	// RunTime and RunCount grow only while the sysctl kernel.bpf_stats_enabled is on.
	RunTime  time.Duration
	RunCount uint64
	// RecursionMisses counts the times the kernel skipped the program because BPF was already busy on that CPU.
	RecursionMisses uint64
}

// MapInfo describes a map.
type MapInfo struct {
	MapSpec
	ID      uint32
	Memlock uint64
	Frozen  bool
	BTFID   uint32
	// OwnerType is the type of the programs in a prog_array, once that is settled.
	// OwnerJited says whether they are machine code.
	OwnerType  ProgramType
	OwnerJited bool
}

// LinkInfo describes the attachment of a program. Which fields after ProgramID apply depends on Type.
type LinkInfo struct {
	ID        uint32
	Type      LinkType
	ProgramID uint32
	// Target is the name of a raw tracepoint, or what an iterator walks.
	Target string
	// AttachType is for tracing, cgroup and netns links.
	AttachType AttachType
	CgroupID   uint64
	NetnsInode uint32
	// Ifindex is for XDP links.
	Ifindex uint32
	// MapID is for iterators over a map.
	MapID uint32
}

// Programs describes every loaded program, in order of id.
func Programs() ([]ProgramInfo, error) { return list(bpfsys.Programs, programInfo) }

// Maps describes every map, in order of id.
func Maps() ([]MapInfo, error) { return list(bpfsys.Maps, mapInfo) }

// Links describes every link, in order of id. A program attached through a perf event's ioctl has none.
func Links() ([]LinkInfo, error) { return list(bpfsys.Links, linkInfo) }

func list[Info any](kind bpfsys.Kind, describe func(fd int) (Info, error)) ([]Info, error) {
	var infos []Info
	for id, err := kind.NextID(0); !errors.Is(err, unix.ENOENT); id, err = kind.NextID(id) {
		if err != nil {
			return nil, failed("list BPF "+kind.Noun+"s", err, toInspect)
		}
		fd, err := openID(kind, id)
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EAGAIN) { // gone, or a link that is still being made
			continue
		} else if err != nil {
			return nil, err
		}
		info, err := describe(fd)
		_ = unix.Close(fd)
		if errors.Is(err, unix.ENODEV) { // offloaded to a device that has gone
			continue
		} else if err != nil {
			return nil, err
		}
		infos = append(infos, info)
	}
	return infos, nil
}

// Info describes the program.
func (p *Program) Info() (ProgramInfo, error) { return programInfo(p.FD()) }

// Info describes the map.
func (m *Map) Info() (MapInfo, error) { return mapInfo(m.FD()) }

// Instructions returns the program as the verifier rewrote it. Maps appear by id, and
// most calls by an offset in the kernel, or as 0 if kernel addresses are hidden.
func (p *Program) Instructions() (asm.Program, error) {
	info, err := bpfsys.GetProgramInfo(p.FD())
	if err != nil {
		return nil, fmt.Errorf("cannot describe the program: %w", err)
	}
	code, err := bpfsys.ProgramCode(p.FD(), info.XlatedSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read the program: %w", err)
	}
	if len(code) == 0 {
		return nil, explain(unix.EPERM, "the kernel withholds the program's instructions; "+
			"run as root, with kernel.kptr_restrict below 2")
	}
	return asm.Disassemble(code)
}

func programInfo(fd int) (ProgramInfo, error) {
	raw, err := bpfsys.GetProgramInfo(fd)
	var maps []uint32
	if err == nil {
		maps, err = bpfsys.ProgramMaps(fd, raw.MapCount)
	}
	if err != nil {
		return ProgramInfo{}, fmt.Errorf("cannot describe a program: %w", err)
	}
	age := kernelclock.Boottime() - time.Duration(raw.LoadTime)
	return ProgramInfo{
		ID: raw.ID, Type: ProgramType(raw.Type), Name: bpfsys.ProgramName(fd, &raw), Tag: hex.EncodeToString(raw.Tag[:]),
		GPLCompatible: raw.GPLCompatible(), LoadedAt: time.Now().Add(-age).Round(0), UID: raw.UID,
		XlatedSize: raw.XlatedSize, JitedSize: raw.JitedSize,
		Memlock: bpfsys.FDInfo(fd)["memlock"], MapIDs: maps, BTFID: raw.BTFID,
		RunTime: time.Duration(raw.RunTime), RunCount: raw.RunCount, RecursionMisses: raw.RecursionMisses,
	}, nil
}

func mapInfo(fd int) (MapInfo, error) {
	raw, err := bpfsys.GetMapInfo(fd)
	if err != nil {
		return MapInfo{}, fmt.Errorf("cannot describe a map: %w", err)
	}
	extra := bpfsys.FDInfo(fd)
	return MapInfo{
		MapSpec: MapSpec{
			Name: unix.ByteSliceToString(raw.Name[:]), Type: MapType(raw.Type),
			KeySize: raw.KeySize, ValueSize: raw.ValueSize, MaxEntries: raw.MaxEntries, Flags: raw.Flags,
		},
		ID: raw.ID, Memlock: extra["memlock"], Frozen: extra["frozen"] != 0, BTFID: raw.BTFID,
		OwnerType: ProgramType(extra["owner_prog_type"]), OwnerJited: extra["owner_jited"] != 0,
	}, nil
}

func linkInfo(fd int) (LinkInfo, error) {
	raw, err := bpfsys.GetLinkInfo(fd)
	info := LinkInfo{ID: raw.ID, Type: LinkType(raw.Type), ProgramID: raw.ProgramID}
	word := func(i int) uint32 { return binary.NativeEndian.Uint32(raw.Details[4*i:]) }
	switch raw.Type {
	case unix.BPF_LINK_TYPE_RAW_TRACEPOINT:
		info.Target, err = bpfsys.LinkTarget(fd)
	case unix.BPF_LINK_TYPE_ITER:
		info.Target, err = bpfsys.LinkTarget(fd)
		info.MapID = word(3)
	case unix.BPF_LINK_TYPE_TRACING:
		info.AttachType = AttachType(word(0))
	case unix.BPF_LINK_TYPE_CGROUP:
		info.CgroupID, info.AttachType = binary.NativeEndian.Uint64(raw.Details[:]), AttachType(word(2))
	case unix.BPF_LINK_TYPE_NETNS:
		info.NetnsInode, info.AttachType = word(0), AttachType(word(1))
	case unix.BPF_LINK_TYPE_XDP:
		info.Ifindex = word(0)
	}
	if err != nil {
		return LinkInfo{}, fmt.Errorf("cannot describe a link: %w", err)
	}
	return info, nil
}
