package e2e

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/linux/bpfsys"
)

func bpfOK(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bpfWord(n int) []byte { return binary.NativeEndian.AppendUint32(nil, uint32(n)) }

func bpfNewMap(t *testing.T, spec ebpfx.MapSpec) *ebpfx.Map {
	t.Helper()
	m, err := ebpfx.NewMap(spec)
	bpfOK(t, err)
	t.Cleanup(func() { m.Close() })
	return m
}

func netlinkAttribute(kind uint16, parts ...[]byte) []byte {
	data := slices.Concat(parts...)
	header := binary.NativeEndian.AppendUint16(binary.NativeEndian.AppendUint16(nil, uint16(4+len(data))), kind)
	return slices.Concat(header, data, make([]byte, -len(data)&3))
}

// linkMessage names an interface and sets its flags.
func linkMessage(name string, flags int) []byte {
	return slices.Concat(make([]byte, 8), bpfWord(flags), bpfWord(flags), netlinkAttribute(unix.IFLA_IFNAME, []byte(name+"\x00")))
}

// changeLink speaks netlink itself, as not every guest has ip.
func changeLink(t *testing.T, kind, flags uint16, body ...[]byte) {
	t.Helper()
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	bpfOK(t, err)
	defer unix.Close(fd)
	data := slices.Concat(body...)
	header, err := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{
		Len: uint32(unix.SizeofNlMsghdr + len(data)), Type: kind, Flags: flags | unix.NLM_F_REQUEST | unix.NLM_F_ACK,
	})
	bpfOK(t, err)
	bpfOK(t, unix.Sendto(fd, append(header, data...), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}))
	reply := make([]byte, 4096)
	_, err = unix.Read(fd, reply)
	bpfOK(t, err)
	if errno := -binary.NativeEndian.Uint32(reply[unix.SizeofNlMsghdr:]); errno != 0 {
		t.Fatal("netlink: ", syscall.Errno(errno))
	}
}

// newVethPair makes NAME0 and NAME1, which send nothing of their own, and returns their indexes.
func newVethPair(t *testing.T, name string) (indexes [2]int) {
	const vethPeer = 1
	ends := []string{name + "0", name + "1"}
	changeLink(t, unix.RTM_NEWLINK, unix.NLM_F_CREATE|unix.NLM_F_EXCL, linkMessage(ends[0], 0),
		netlinkAttribute(unix.IFLA_LINKINFO, netlinkAttribute(unix.IFLA_INFO_KIND, []byte("veth")),
			netlinkAttribute(unix.IFLA_INFO_DATA, netlinkAttribute(vethPeer, linkMessage(ends[1], 0)))))
	t.Cleanup(func() { changeLink(t, unix.RTM_DELLINK, 0, linkMessage(ends[0], 0)) })
	for i, end := range ends {
		if err := os.WriteFile("/proc/sys/net/ipv6/conf/"+end+"/disable_ipv6", []byte("1"), 0); !os.IsNotExist(err) {
			bpfOK(t, err)
		}
		changeLink(t, unix.RTM_NEWLINK, 0, linkMessage(end, unix.IFF_UP))
		device, err := net.InterfaceByName(end)
		bpfOK(t, err)
		indexes[i] = device.Index
	}
	return indexes
}

// attachXDP runs code, in the driver's own mode, until the test ends.
func attachXDP(t *testing.T, ifindex int, code asm.Program) {
	t.Helper()
	program, err := ebpfx.Load(ebpfx.ProgramSpec{Name: "test_xdp", Type: unix.BPF_PROG_TYPE_XDP, Code: append(code, asm.Exit())})
	bpfOK(t, err)
	defer program.Close()
	link := bpfLink(t, program, ifindex, unix.BPF_XDP, unix.XDP_FLAGS_DRV_MODE)
	t.Cleanup(func() { link.Close() })
}

func bpfLink(t *testing.T, program *ebpfx.Program, target int, attachType, flags uint32) io.Closer {
	t.Helper()
	fd, err := bpfsys.Call(unix.BPF_LINK_CREATE, &[4]uint32{uint32(program.FD()), uint32(target), attachType, flags})
	bpfOK(t, err)
	return os.NewFile(uintptr(fd), "link")
}

func sendFrames(t *testing.T, ifindex, count int) {
	t.Helper()
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
	bpfOK(t, err)
	defer unix.Close(fd)
	// A link that has just come up discards frames in its queue, silently, until a kernel thread has activated it.
	bpfOK(t, unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_QDISC_BYPASS, 1))
	frame := make([]byte, 60)
	binary.BigEndian.PutUint16(frame[12:], 0x88b5) // the EtherType for experiments
	for range count {
		bpfOK(t, unix.Sendto(fd, frame, 0, &unix.SockaddrLinklayer{Ifindex: ifindex}))
		time.Sleep(1500 * time.Microsecond)
	}
}
