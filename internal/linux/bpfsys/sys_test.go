package bpfsys

import (
	"slices"
	"testing"
	"unsafe"
)

// The figures are offsetof's, from linux/bpf.h.
func TestLayouts(t *testing.T) {
	var p ProgramInfo
	var m MapInfo
	got := []uintptr{unsafe.Offsetof(p.LoadTime), unsafe.Offsetof(p.Name), unsafe.Offsetof(p.BTFID), unsafe.Offsetof(p.RunTime), unsafe.Offsetof(m.BTFID)}
	if want := []uintptr{40, 64, 128, 192, 64}; !slices.Equal(got, want) {
		t.Errorf("got %d, want %d", got, want)
	}
}

func TestParseCPUList(t *testing.T) {
	if got, err := parseCPUList("0-2,5,7-7"); err != nil || !slices.Equal(got, []int{0, 1, 2, 5, 7}) {
		t.Error(got, err)
	}
	for _, bad := range []string{"", "3-1", "0-", "0-99999999"} {
		if got, err := parseCPUList(bad); err == nil {
			t.Errorf("%q gave %d", bad, got)
		}
	}
}
