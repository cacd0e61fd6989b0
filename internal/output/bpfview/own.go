package bpfview

import (
	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/output/maplayout"
)

// ownMap describes a map that package ebpfx makes.
type ownMap struct {
	mapType    ebpfx.MapType
	key, value string
}

func ownMaps() map[string]ownMap {
	const hitsOnly, transmit = "hits=u64,pad24", "batches=u64,sent=u64,drops=u64,errors=u64"
	return map[string]ownMap{
		"tracepoint_hits": {ebpfx.PerCPUArray, "u32", "u64"},

		"xdp_redirect":    {ebpfx.PerCPUArray, "u32", hitsOnly},
		"xdp_redirect_er": {ebpfx.PerCPUHash, "errno", hitsOnly},
		"xdp_exception":   {ebpfx.PerCPUArray, "action=u32", hitsOnly},
		"xdp_cpumap_enqu": {ebpfx.PerCPUArray, "to_cpu=u32", "batches=u64,processed=u64,drops=u64,non_empty=u64"},
		"xdp_cpumap_kthr": {ebpfx.PerCPUArray, "u32", "batches=u64,processed=u64,drops=u64,sleeps=u64"},
		"xdp_devmap_xmit": {ebpfx.PerCPUArray, "u32", transmit},
		"xdp_bulk_tx":     {ebpfx.PerCPUArray, "u32", transmit},

		"runq_enqueued":   {ebpfx.Hash, "task=x64", "ktime"},
		"cgroup_id_to_la": {ebpfx.PerCPUHash, "cgroup", "ktime"},
		"runq_totals": {
			ebpfx.Hash, "cgroup=cgroup,behind_cgroup=cgroup,pid=pid,behind_pid=pid",
			"total=duration,max=duration,last=ktime,pad8,comm=str16,pad864",
		},
		"runq_cpu": {
			ebpfx.PerCPUArray, "u32",
			"last_switch=ktime,switches=u64,waiter=x64,wait=duration,pad8,untracked=u64,dropped=u64,slow_limited=u64,slow_dropped=u64,pad896",
		},
	}
}

// ownLayouts returns nil layouts unless the map has the name, type and sizes of one of ours.
func ownLayouts(info ebpfx.MapInfo) (key, value *maplayout.Schema) {
	own := ownMaps()[info.Name]
	if own.mapType != info.Type {
		return nil, nil
	}
	key, value = fitOrNil(own.key, info.KeySize), fitOrNil(own.value, info.ValueSize)
	if key == nil || value == nil {
		return nil, nil
	}
	return key, value
}

func fitOrNil(layout string, size uint32) *maplayout.Schema {
	spec, err := maplayout.Parse(layout)
	if err != nil {
		return nil
	}
	fitted, _ := spec.Fit("", int(size))
	return fitted
}
