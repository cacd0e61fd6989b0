package bpfsys

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// ProgramName returns a program's name. The kernel cuts it short, but a program
// that was loaded with BTF of its own has the whole name there.
func ProgramName(fd int, info *ProgramInfo) string {
	short := unix.ByteSliceToString(info.Name[:])
	if len(short) < NameLength || info.BTFID == 0 || info.funcInfoCount == 0 {
		return short
	}
	function := make([]struct{ instruction, typeID uint32 }, 1)
	if getInfo(fd, &ProgramInfo{funcInfoCount: 1, funcInfoSize: 8, funcInfo: pointerTo(function)}) != nil {
		return short
	}
	if name := typeName(readBTF(info.BTFID), function[0].typeID); name != "" {
		return name
	}
	return short
}

func readBTF(id uint32) []byte {
	fd, err := Call(unix.BPF_BTF_GET_FD_BY_ID, &idAttr{id: id})
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	var info struct {
		data    pointer
		size, _ uint32
	}
	if getInfo(fd, &info) != nil {
		return nil
	}
	blob := make([]byte, info.size)
	info.data = pointerTo(blob)
	if getInfo(fd, &info) != nil {
		return nil
	}
	return blob
}

// btfTails gives, by kind, the bytes that follow a type's header: once, and for each member.
var btfTails = [...]struct{ fixed, each uint64 }{
	1: {fixed: 4}, 3: {fixed: 12}, 4: {each: 12}, 5: {each: 12}, 6: {each: 8},
	13: {each: 8}, 14: {fixed: 4}, 15: {each: 12}, 17: {fixed: 4}, 19: {each: 12},
}

// typeName returns the name of a type in a BTF blob, or "" if it cannot be found.
func typeName(blob []byte, id uint32) string {
	const typeHeader = 12
	word := func(at uint64) uint64 {
		if at+4 > uint64(len(blob)) {
			return 0
		}
		return uint64(binary.NativeEndian.Uint32(blob[at:]))
	}
	header := word(4)
	at, names := header+word(8), header+word(16)
	end := min(at+word(12), uint64(len(blob)))
	for current := uint32(1); at+typeHeader <= end; current++ {
		if current == id {
			return unix.ByteSliceToString(blob[min(names+word(at), uint64(len(blob))):])
		}
		kind, members := word(at+4)>>24&0x1f, word(at+4)&0xffff
		if kind >= uint64(len(btfTails)) {
			break
		}
		at += typeHeader + btfTails[kind].fixed + btfTails[kind].each*members
	}
	return ""
}
