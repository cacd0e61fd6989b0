package ebpfx

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ProgramType is the kernel's enum bpf_prog_type. Values without a constant here are valid too.
type ProgramType uint32

const (
	// Kprobe programs run at kprobe and uprobe events, and get a pointer to the thread's registers.
	Kprobe ProgramType = unix.BPF_PROG_TYPE_KPROBE
	// Tracepoint programs get a pointer to the event's record, as its format file lays it out.
	Tracepoint ProgramType = unix.BPF_PROG_TYPE_TRACEPOINT
	// RawTracepoint programs get a pointer to the tracepoint's arguments, 8 bytes each.
	RawTracepoint ProgramType = unix.BPF_PROG_TYPE_RAW_TRACEPOINT
)

// MapType is the kernel's enum bpf_map_type. Values without a constant here are valid too.
type MapType uint32

// Common types of map.
const (
	Hash        MapType = unix.BPF_MAP_TYPE_HASH
	Array       MapType = unix.BPF_MAP_TYPE_ARRAY
	PerCPUHash  MapType = unix.BPF_MAP_TYPE_PERCPU_HASH
	PerCPUArray MapType = unix.BPF_MAP_TYPE_PERCPU_ARRAY
	LRUHash     MapType = unix.BPF_MAP_TYPE_LRU_HASH
	Ringbuf     MapType = unix.BPF_MAP_TYPE_RINGBUF
)

// LinkType is the kernel's enum bpf_link_type.
type LinkType uint32

// AttachType is the kernel's enum bpf_attach_type.
type AttachType uint32

// The names of each enum's values, in order.
const (
	programTypeNames = `unspec socket_filter kprobe sched_cls sched_act tracepoint xdp perf_event cgroup_skb cgroup_sock
		lwt_in lwt_out lwt_xmit sock_ops sk_skb cgroup_device sk_msg raw_tracepoint cgroup_sock_addr lwt_seg6local
		lirc_mode2 sk_reuseport flow_dissector cgroup_sysctl raw_tracepoint_writable cgroup_sockopt tracing struct_ops ext lsm
		sk_lookup syscall netfilter`
	mapTypeNames = `unspec hash array prog_array perf_event_array percpu_hash percpu_array stack_trace cgroup_array lru_hash
		lru_percpu_hash lpm_trie array_of_maps hash_of_maps devmap sockmap cpumap xskmap sockhash cgroup_storage
		reuseport_sockarray percpu_cgroup_storage queue stack sk_storage devmap_hash struct_ops ringbuf inode_storage task_storage
		bloom_filter user_ringbuf cgrp_storage arena`
	linkTypeNames = `unspec raw_tracepoint tracing cgroup iter netns xdp perf_event kprobe_multi struct_ops
		netfilter tcx uprobe_multi netkit sockmap`
	attachTypeNames = `cgroup_inet_ingress cgroup_inet_egress cgroup_inet_sock_create cgroup_sock_ops sk_skb_stream_parser
		sk_skb_stream_verdict cgroup_device sk_msg_verdict cgroup_inet4_bind cgroup_inet6_bind
		cgroup_inet4_connect cgroup_inet6_connect cgroup_inet4_post_bind cgroup_inet6_post_bind cgroup_udp4_sendmsg
		cgroup_udp6_sendmsg lirc_mode2 flow_dissector cgroup_sysctl cgroup_udp4_recvmsg
		cgroup_udp6_recvmsg cgroup_getsockopt cgroup_setsockopt trace_raw_tp trace_fentry
		trace_fexit modify_return lsm_mac trace_iter cgroup_inet4_getpeername
		cgroup_inet6_getpeername cgroup_inet4_getsockname cgroup_inet6_getsockname xdp_devmap cgroup_inet_sock_release
		xdp_cpumap sk_lookup xdp sk_skb_verdict sk_reuseport_select
		sk_reuseport_select_or_migrate perf_event trace_kprobe_multi lsm_cgroup`
)

func enumName(names string, value uint32) string {
	if list := strings.Fields(names); value < uint32(len(list)) {
		return list[value]
	}
	return strconv.FormatUint(uint64(value), 10)
}

// String returns bpftool's name for the type, or its number if it is unknown.
func (t ProgramType) String() string { return enumName(programTypeNames, uint32(t)) }

// String returns bpftool's name for the type, or its number if it is unknown.
func (t MapType) String() string { return enumName(mapTypeNames, uint32(t)) }

// String returns bpftool's name for the type, or its number if it is unknown.
func (t LinkType) String() string { return enumName(linkTypeNames, uint32(t)) }

// String returns bpftool's name for the type, or its number if it is unknown.
func (t AttachType) String() string { return enumName(attachTypeNames, uint32(t)) }

// PerCPU reports whether each key has a value for every possible CPU.
func (t MapType) PerCPU() bool {
	switch t {
	case PerCPUHash, PerCPUArray, unix.BPF_MAP_TYPE_LRU_PERCPU_HASH, unix.BPF_MAP_TYPE_PERCPU_CGROUP_STORAGE:
		return true
	default:
		return false
	}
}
