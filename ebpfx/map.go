package ebpfx

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/linux/bpfsys"
)

// MapSpec describes a map to create.
type MapSpec struct {
	// Name may hold letters, digits, "_" and ".". The kernel keeps 15 bytes of it.
	Name                           string
	Type                           MapType
	KeySize, ValueSize, MaxEntries uint32
	// Flags are the kernel's BPF_F_ flags.
	Flags uint32
}

// Map is an open map. Keys and values are bytes in this machine's byte order.
type Map struct {
	object descriptor
	spec   MapSpec
	// A key has this many values, which the kernel lays out stride bytes apart.
	values, stride int
}

// Entry is a key and what it holds.
type Entry struct {
	Key []byte
	// Values has one value, or in a per-CPU map one for each possible CPU.
	Values [][]byte
	// Err is set, and Values nil, for an empty slot or a value that the kernel does not show.
	Err error
}

// NewMap creates a map. On kernels that charge maps to RLIMIT_MEMLOCK, it raises that limit if need be.
func NewMap(spec MapSpec) (*Map, error) { return newMapOf(spec, 0) }

// newMapOf takes the descriptor of a map of maps' template.
func newMapOf(spec MapSpec, inner int) (*Map, error) {
	fd, err := bpfsys.CreateMap(spec.Name, bpfsys.MapSpec{
		Type: uint32(spec.Type), KeySize: spec.KeySize, ValueSize: spec.ValueSize,
		MaxEntries: spec.MaxEntries, Flags: spec.Flags, InnerFD: uint32(inner),
	})
	if err != nil {
		return nil, failed(fmt.Sprintf("create the %s map %s", spec.Type, spec.Name), err, toTrace)
	}
	return wrapMap(fd, spec)
}

// wrapMap takes ownership of fd.
func wrapMap(fd int, spec MapSpec) (*Map, error) {
	m := &Map{object: descriptor{fd}, spec: spec, values: 1, stride: int(spec.ValueSize)}
	if spec.Type.PerCPU() {
		cpus, err := bpfsys.PossibleCPUs()
		if err != nil {
			return nil, errors.Join(err, m.Close())
		}
		m.values, m.stride = len(cpus), (m.stride+7)&^7
	}
	return m, nil
}

// Name returns the map's name.
func (m *Map) Name() string { return m.spec.Name }

// FD returns the map's descriptor, which is valid until Close.
func (m *Map) FD() int { return m.object.fd }

// Close lets go of the map. The kernel keeps it for as long as a program uses it.
func (m *Map) Close() error { return m.object.Close() }

// Lookup returns the entry for a key. On a queue or a stack, which have no keys, it peeks.
func (m *Map) Lookup(key []byte) (Entry, error) {
	if m.spec.Type == unix.BPF_MAP_TYPE_BLOOM_FILTER { // the kernel would test our empty buffer for membership
		return Entry{}, m.unreadable(unix.EOPNOTSUPP)
	}
	if err := checkSize("key", key, m.spec.KeySize); err != nil {
		return Entry{}, err
	}
	buffer := make([]byte, m.values*m.stride)
	err := bpfsys.Element(unix.BPF_MAP_LOOKUP_ELEM, m.FD(), key, buffer)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Entry{}, explain(err, "the map has no such entry")
	case err != nil:
		return Entry{}, m.unreadable(err)
	}
	return Entry{Key: key, Values: m.split(nil, buffer)}, nil
}

// Update sets the value of a key. In a per-CPU map every CPU gets that value.
func (m *Map) Update(key, value []byte) error {
	if err := errors.Join(checkSize("key", key, m.spec.KeySize), checkSize("value", value, m.spec.ValueSize)); err != nil {
		return err
	}
	padded := make([]byte, m.stride)
	copy(padded, value)
	if err := bpfsys.Element(unix.BPF_MAP_UPDATE_ELEM, m.FD(), key, slices.Repeat(padded, m.values)); err != nil {
		return fmt.Errorf("cannot update the map %s: %w", m.Name(), err)
	}
	return nil
}

// Delete removes a key.
func (m *Map) Delete(key []byte) error {
	if err := checkSize("key", key, m.spec.KeySize); err != nil {
		return err
	}
	if err := bpfsys.Element(unix.BPF_MAP_DELETE_ELEM, m.FD(), key, nil); err != nil {
		return fmt.Errorf("cannot delete from the map %s: %w", m.Name(), err)
	}
	return nil
}

// checkSize guards memory: bpf(2) takes no lengths.
func checkSize(what string, data []byte, size uint32) error {
	if len(data) != int(size) {
		return fmt.Errorf("the map's %ss have %d bytes, but this one has %d", what, size, len(data))
	}
	return nil
}

// split appends each value in a buffer that the kernel filled.
func (m *Map) split(values [][]byte, buffer []byte) [][]byte {
	for i := range m.values {
		values = append(values, buffer[i*m.stride:][:m.spec.ValueSize:m.spec.ValueSize])
	}
	return values
}

// unreadable says why the kernel refused to read the map.
func (m *Map) unreadable(err error) error {
	var why string
	switch m.spec.Type {
	case unix.BPF_MAP_TYPE_RINGBUF, unix.BPF_MAP_TYPE_USER_RINGBUF:
		why = "it is a stream without keys, and reading it would take records from its owner"
	case unix.BPF_MAP_TYPE_QUEUE, unix.BPF_MAP_TYPE_STACK:
		why = "it has no keys, and only its next element can be seen without removing any; a lookup shows that one"
	case unix.BPF_MAP_TYPE_BLOOM_FILTER:
		why = "it keeps only hashes of its members"
	case unix.BPF_MAP_TYPE_SK_STORAGE, unix.BPF_MAP_TYPE_INODE_STORAGE,
		unix.BPF_MAP_TYPE_TASK_STORAGE, unix.BPF_MAP_TYPE_CGRP_STORAGE:
		why = "its values are kept in the objects that they belong to, and the kernel has no list of those"
	case unix.BPF_MAP_TYPE_PERF_EVENT_ARRAY, unix.BPF_MAP_TYPE_CGROUP_ARRAY, unix.BPF_MAP_TYPE_XSKMAP,
		unix.BPF_MAP_TYPE_SOCKMAP, unix.BPF_MAP_TYPE_SOCKHASH, unix.BPF_MAP_TYPE_REUSEPORT_SOCKARRAY:
		why = "its values are open files, which the kernel does not hand back"
	default:
		why = err.Error()
	}
	return explain(err, "this %s map cannot be read: %s", m.spec.Type, why)
}
