package ebpfx

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLookupDoesNotAskABloomFilter(t *testing.T) {
	m := &Map{object: descriptor{-1}, spec: MapSpec{Type: unix.BPF_MAP_TYPE_BLOOM_FILTER, ValueSize: 4}, values: 1, stride: 4}
	if _, err := m.Lookup(nil); !errors.Is(err, errors.ErrUnsupported) {
		t.Error(err)
	}
}
