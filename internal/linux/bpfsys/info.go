package bpfsys

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// getInfo fills as much of info as the kernel knows, and leaves the rest alone.
func getInfo[Info any](fd int, info *Info) error {
	_, err := Call(unix.BPF_OBJ_GET_INFO_BY_FD, &struct {
		fd, size uint32
		info     pointer
	}{uint32(fd), uint32(unsafe.Sizeof(*info)), pointerTo(unsafe.Slice(info, 1))})
	return err
}

// ProgramInfo is struct bpf_prog_info.
type ProgramInfo struct {
	Type, ID                           uint32
	Tag                                [8]byte
	JitedSize, XlatedSize              uint32
	_                                  uint64
	xlated                             pointer
	LoadTime                           uint64
	UID, MapCount                      uint32
	mapIDs                             pointer
	Name                               [unix.BPF_OBJ_NAME_LEN]byte
	_                                  uint32
	bits                               [4]byte
	_                                  [5]uint64
	BTFID, funcInfoSize                uint32
	funcInfo                           pointer
	funcInfoCount, _                   uint32
	_                                  [5]uint64
	RunTime, RunCount, RecursionMisses uint64
}

// GPLCompatible reads a bit field, which is the byte's lowest or highest bit by byte order.
func (p *ProgramInfo) GPLCompatible() bool { return p.bits[0]&0x81 != 0 }

// GetProgramInfo describes a program.
func GetProgramInfo(fd int) (info ProgramInfo, err error) {
	err = getInfo(fd, &info)
	return info, err
}

// ProgramMaps returns the ids of up to count maps that a program uses.
func ProgramMaps(fd int, count uint32) ([]uint32, error) {
	if count == 0 {
		return nil, nil
	}
	ids := make([]uint32, count)
	info := ProgramInfo{MapCount: count, mapIDs: pointerTo(ids)}
	err := getInfo(fd, &info)
	return ids[:min(count, info.MapCount)], err
}

// ProgramCode returns the instructions as the verifier left them, or nil if the kernel withholds them.
func ProgramCode(fd int, size uint32) ([]byte, error) {
	code := make([]byte, size)
	info := ProgramInfo{XlatedSize: size, xlated: pointerTo(code)}
	if err := getInfo(fd, &info); err != nil || info.xlated == (pointer{}) {
		return nil, err
	}
	return code[:min(size, info.XlatedSize)], nil
}

// MapInfo is the start of struct bpf_map_info.
type MapInfo struct {
	Type, ID, KeySize, ValueSize, MaxEntries, Flags uint32
	Name                                            [unix.BPF_OBJ_NAME_LEN]byte
	_                                               [3]uint64
	BTFID, _                                        uint32
}

// GetMapInfo describes a map.
func GetMapInfo(fd int) (info MapInfo, err error) {
	err = getInfo(fd, &info)
	return info, err
}

// LinkInfo is the start of struct bpf_link_info.
type LinkInfo struct {
	Type, ID, ProgramID, _ uint32
	// Details is a union, by Type.
	Details [16]byte
}

// GetLinkInfo describes a link.
func GetLinkInfo(fd int) (info LinkInfo, err error) {
	err = getInfo(fd, &info)
	return info, err
}

// LinkTarget returns the name in a raw tracepoint's or an iterator's link.
func LinkTarget(fd int) (string, error) {
	name := make([]byte, 256)
	err := getInfo(fd, &struct {
		_       [4]uint32
		name    pointer
		size, _ uint32
	}{name: pointerTo(name), size: uint32(len(name))})
	return unix.ByteSliceToString(name), err
}
