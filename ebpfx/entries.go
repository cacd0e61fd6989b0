package ebpfx

import (
	"errors"
	"fmt"
	"iter"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/bpfsys"
)

// batchBytes is about how much one system call reads.
const batchBytes = 256 << 10

// Entries walks the map, in batches where the kernel allows. An entry's bytes are valid until the
// next one. Entries that come or go meanwhile may be missed, but a walk always ends. An error,
// which for a type that cannot be walked says why, is the last thing yielded.
func (m *Map) Entries() iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		visit := func(e Entry) bool { return yield(e, nil) }
		err := m.walkBatches(unix.BPF_MAP_LOOKUP_BATCH, batchBytes, visit)
		if errors.Is(err, errNoBatches) {
			err = m.walkKeys(visit)
		}
		if err != nil {
			yield(Entry{}, err)
		}
	}
}

var errNoBatches = errors.New("the kernel cannot read this map in batches")

func (m *Map) walkBatches(command, budget int, visit func(Entry) bool) error {
	switch m.spec.Type {
	case Hash, Array, PerCPUHash, PerCPUArray, unix.BPF_MAP_TYPE_LRU_HASH, unix.BPF_MAP_TYPE_LRU_PERCPU_HASH:
	default: // where other types have batches, an empty slot or a deleted key upsets them
		return errNoBatches
	}
	keySize, valueSize := int(m.spec.KeySize), m.values*m.stride
	count := int(min(uint32(max(1, budget/(keySize+valueSize))), m.spec.MaxEntries))
	keys, values := make([]byte, count*keySize), make([]byte, count*valueSize)
	// A position is a key in an array, and a 4-byte bucket number in a hash.
	var from []byte
	to := make([]byte, max(keySize, 4))
	var entry Entry
	for {
		n, err := bpfsys.Batch(command, m.FD(), from, to, keys, values, count)
		switch {
		case errors.Is(err, unix.ENOSPC): // a whole bucket must fit
			count *= 2
			keys, values = make([]byte, count*keySize), make([]byte, count*valueSize)
			continue
		case from == nil && (errors.Is(err, bpfsys.ENOTSUPP) || errors.Is(err, unix.EINVAL)):
			return errNoBatches
		case err != nil && !errors.Is(err, unix.ENOENT):
			return m.unreadable(err)
		}
		for i := range n {
			entry.Key = keys[i*keySize:][:keySize:keySize]
			entry.Values = m.split(entry.Values[:0], values[i*valueSize:])
			if !visit(entry) {
				return nil
			}
		}
		if err != nil {
			return nil
		}
		from = append(from[:0], to...)
	}
}

func (m *Map) walkKeys(visit func(Entry) bool) error {
	// When the key in hand is deleted a hash starts again from its first, so keys can come twice.
	const maxPasses = 16
	var seen map[string]bool
	if !m.spec.Type.indexed() {
		seen = map[string]bool{}
	}
	var key []byte
	next, buffer := make([]byte, m.spec.KeySize), make([]byte, m.values*m.stride)
	values := m.split(nil, buffer)
	// Cgroup storage has no limit of its own.
	for range maxPasses * uint64(max(m.spec.MaxEntries, 1<<16)) {
		if err := bpfsys.Element(unix.BPF_MAP_GET_NEXT_KEY, m.FD(), key, next); errors.Is(err, unix.ENOENT) {
			return nil
		} else if err != nil {
			return m.unreadable(err)
		}
		key = append(key[:0], next...)
		if seen != nil {
			if seen[string(key)] {
				continue
			}
			seen[string(key)] = true
		}
		entry := Entry{Key: next, Values: values}
		switch err := bpfsys.Element(unix.BPF_MAP_LOOKUP_ELEM, m.FD(), key, buffer); {
		case errors.Is(err, unix.ENOENT) && !m.spec.Type.indexed(): // deleted just now
			continue
		case errors.Is(err, unix.ENOENT):
			entry = Entry{Key: next, Err: err}
		case err != nil:
			entry = Entry{Key: next, Err: m.unreadable(err)}
		}
		if !visit(entry) {
			return nil
		}
	}
	return fmt.Errorf("the map %s changes faster than it can be read; try again when it is quieter", m.Name())
}

// indexed reports whether the keys are the numbers below MaxEntries, whatever the map holds.
func (t MapType) indexed() bool {
	switch t {
	case Array, PerCPUArray, unix.BPF_MAP_TYPE_PROG_ARRAY,
		unix.BPF_MAP_TYPE_PERF_EVENT_ARRAY, unix.BPF_MAP_TYPE_CGROUP_ARRAY,
		unix.BPF_MAP_TYPE_ARRAY_OF_MAPS, unix.BPF_MAP_TYPE_DEVMAP, unix.BPF_MAP_TYPE_SOCKMAP, unix.BPF_MAP_TYPE_CPUMAP,
		unix.BPF_MAP_TYPE_XSKMAP, unix.BPF_MAP_TYPE_REUSEPORT_SOCKARRAY:
		return true
	default:
		return false
	}
}
