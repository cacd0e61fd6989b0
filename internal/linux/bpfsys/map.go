package bpfsys

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// MapSpec is what BPF_MAP_CREATE takes.
type MapSpec struct {
	Type, KeySize, ValueSize, MaxEntries, Flags uint32
	// InnerFD is the template of a map of maps.
	InnerFD uint32
}

// CreateMap returns a new map's descriptor.
func CreateMap(name string, spec MapSpec) (int, error) {
	return callCharged(unix.BPF_MAP_CREATE, &struct {
		MapSpec
		numaNode uint32
		name     [unix.BPF_OBJ_NAME_LEN]byte
	}{MapSpec: spec, name: objectName(name)})
}

// Element makes one of the calls that take a key and perhaps a value or a next key.
// The kernel is told no lengths: the caller must get them right.
func Element(command, fd int, key, value []byte) error {
	_, err := Call(command, &struct {
		fd, _      uint32
		key, value pointer
		flags      uint64
	}{fd: uint32(fd), key: pointerTo(key), value: pointerTo(value)})
	return err
}

// Batch reads up to count entries after the position from, which is nil at first, and
// stores the position reached in to. The ENOENT that ends a walk comes with entries.
func Batch(command, fd int, from, to, keys, values []byte, count int) (int, error) {
	attr := struct {
		from, to, keys, values pointer
		count, fd              uint32
		elementFlags, flags    uint64
	}{
		from: pointerTo(from), to: pointerTo(to), keys: pointerTo(keys),
		values: pointerTo(values), count: uint32(count), fd: uint32(fd),
	}
	_, err := Call(command, &attr)
	return int(attr.count), err
}

// PossibleCPUs returns the CPUs that a per-CPU map holds values for, offline ones included.
func PossibleCPUs() ([]int, error) { return possibleCPUs() }

var possibleCPUs = sync.OnceValues(func() ([]int, error) {
	list, err := os.ReadFile("/sys/devices/system/cpu/possible")
	if err != nil {
		return nil, fmt.Errorf("cannot size per-CPU values: %w; mount sysfs on /sys", err)
	}
	return parseCPUList(strings.TrimSpace(string(list)))
})

func parseCPUList(list string) ([]int, error) {
	var cpus []int
	for span := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("cannot size per-CPU values: %q is not a list of CPUs", list)
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, int(cpu))
		}
	}
	return cpus, nil
}
