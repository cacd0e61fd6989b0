package asm

import "strconv"

// Helper is the number of a kernel function that programs may call. bpf-helpers(7)
// describes them; one that has no constant here can be called by its number.
type Helper int32

// Common helpers.
const (
	MapLookupElem          Helper = 1
	MapUpdateElem          Helper = 2
	MapDeleteElem          Helper = 3
	KtimeGetNs             Helper = 5
	GetSmpProcessorID      Helper = 8
	GetCurrentPidTgid      Helper = 14
	GetCurrentComm         Helper = 16
	GetCurrentTask         Helper = 35
	CurrentTaskUnderCgroup Helper = 37
	GetCurrentCgroupID     Helper = 80
	ProbeReadUser          Helper = 112
	ProbeReadKernel        Helper = 113
	GetNsCurrentPidTgid    Helper = 120
	RingbufOutput          Helper = 130
	RingbufReserve         Helper = 131
	RingbufSubmit          Helper = 132
	RingbufQuery           Helper = 134
)

var helperNames = [...]string{
	MapLookupElem: "map_lookup_elem", MapUpdateElem: "map_update_elem", MapDeleteElem: "map_delete_elem",
	KtimeGetNs: "ktime_get_ns", GetSmpProcessorID: "get_smp_processor_id", GetCurrentPidTgid: "get_current_pid_tgid",
	GetCurrentComm: "get_current_comm", GetCurrentCgroupID: "get_current_cgroup_id",
	GetNsCurrentPidTgid: "get_ns_current_pid_tgid", RingbufOutput: "ringbuf_output",
	GetCurrentTask: "get_current_task", ProbeReadUser: "probe_read_user", ProbeReadKernel: "probe_read_kernel",
	RingbufReserve: "ringbuf_reserve", RingbufSubmit: "ringbuf_submit", RingbufQuery: "ringbuf_query",
	CurrentTaskUnderCgroup: "current_task_under_cgroup",
}

// String returns the helper's name in C, or "#" and its number.
func (h Helper) String() string {
	if h >= 0 && int(h) < len(helperNames) && helperNames[h] != "" {
		return "bpf_" + helperNames[h]
	}
	return "#" + strconv.Itoa(int(h))
}
