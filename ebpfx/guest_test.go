package ebpfx

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/linux/bpfsys"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustMap(t *testing.T, spec MapSpec) *Map {
	t.Helper()
	m, err := NewMap(spec)
	check(t, err)
	t.Cleanup(func() { m.Close() })
	return m
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one with %q", err, words)
	}
}

func TestGuestFeaturesLoadNothing(t *testing.T) {
	testkit.NeedGuest(t)
	// Ids rise by one with each program loaded.
	nextID := func() uint32 {
		p, err := Load(ProgramSpec{Type: RawTracepoint, Code: finish(0)})
		check(t, err)
		defer p.Close()
		info, err := p.Info()
		check(t, err)
		return info.ID
	}
	before := nextID()
	for _, feature := range Features() {
		if feature.Missing != "" {
			t.Errorf("%+v", feature)
		}
	}
	if after := nextID(); after != before+1 {
		t.Errorf("program ids went from %d to %d", before, after)
	}
	if got := verifierObstacle(9999, noRingBuffers); got != noRingBuffers {
		t.Errorf("an unknown helper gave %+v", got)
	}
	if got := tracepointObstacle("xdp/no_such_event", "/", noXDP); got != noXDP {
		t.Errorf("an unknown tracepoint gave %+v", got)
	}
	if !hasArgument("xdp_devmap_xmit", 4) || hasArgument("xdp_devmap_xmit", 5) {
		t.Error("xdp_devmap_xmit should have five arguments")
	}
}

func TestGuestRefusalsAreExplained(t *testing.T) {
	testkit.NeedGuest(t)
	// The log of the long program does not fit the first buffer.
	for _, padding := range []int{0, 3000} {
		code := append(slices.Repeat(asm.Program{asm.Mov(asm.R1, 1)}, padding), asm.Mov(asm.R0, asm.R7), asm.Exit())
		_, err := Load(ProgramSpec{Name: "faulty", Type: RawTracepoint, Code: code})
		if wantError(t, err, "R7 !read_ok"); !errors.As(err, new(*VerifierError)) {
			t.Errorf("got a %T", err)
		}
	}
	_, err := CountTracepoints("sched_switch", "sched_swich")
	if wantError(t, err, "did you mean sched_switch"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%v is not ErrNotExist", err)
	}
	for words, spec := range map[string]MapSpec{
		"stream without keys": {Type: unix.BPF_MAP_TYPE_RINGBUF, MaxEntries: 64 << 10},
		"a lookup shows":      {Type: unix.BPF_MAP_TYPE_QUEUE, ValueSize: 4, MaxEntries: 1},
	} {
		var last error
		for _, last = range mustMap(t, spec).Entries() {
		}
		wantError(t, last, words)
	}
	m := mustMap(t, MapSpec{Type: Hash, KeySize: 4, ValueSize: 8, MaxEntries: 1})
	_, err = m.Lookup([]byte{1})
	wantError(t, err, "keys have 4 bytes, but this one has 1")
	wantError(t, m.Update(u32Bytes(1), nil), "values have 8 bytes")
	info, err := m.Info()
	check(t, err)
	readOnly, err := OpenMap(info.ID)
	check(t, err)
	defer readOnly.Close()
	if err := readOnly.Update(u32Bytes(1), make([]byte, 8)); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("an opened map took an update: %v", err)
	}
}

func TestGuestLockedMemoryLimitIsRaised(t *testing.T) {
	testkit.NeedGuest(t)
	check(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: 64 << 10, Max: 64 << 10}))
	mustMap(t, MapSpec{Type: Hash, KeySize: 8, ValueSize: 8, MaxEntries: 20000})
}

func TestGuestEveryWalkFindsEveryEntry(t *testing.T) {
	testkit.NeedGuest(t)
	const entries = 500
	for _, mapType := range []MapType{Hash, Array, PerCPUHash, PerCPUArray} {
		m := mustMap(t, MapSpec{Type: mapType, KeySize: 4, ValueSize: 4, MaxEntries: entries})
		for i := range entries {
			check(t, m.Update(u32Bytes(i), u32Bytes(7*i)))
		}
		for name, walk := range map[string]func(func(Entry) bool) error{
			"keys": m.walkKeys,
			// A batch of one is too small for some buckets.
			"small batches": func(visit func(Entry) bool) error { return m.walkBatches(unix.BPF_MAP_LOOKUP_BATCH, 1, visit) },
			"Entries": func(visit func(Entry) bool) (err error) {
				for entry, err := range m.Entries() {
					if err != nil || !visit(entry) {
						return err
					}
				}
				return nil
			},
		} {
			seen, visits := map[uint32]bool{}, 0
			err := walk(func(e Entry) bool {
				visits++
				key := u32At(e.Key, 0)
				wrong := slices.ContainsFunc(e.Values, func(value []byte) bool { return len(value) != 4 || u32At(value, 0) != 7*key })
				if !wrong && len(e.Values) > 0 && mapType.PerCPU() == (len(e.Values) > 1) {
					seen[key] = true
				}
				return true
			})
			if errors.Is(err, errNoBatches) && name == "small batches" && mapType == PerCPUArray {
				continue // not on 5.10
			}
			if err != nil || len(seen) != entries || visits != entries {
				t.Errorf("%s by %s: %d right in %d visits, %v", mapType, name, len(seen), visits, err)
			}
		}
	}
}

func TestGuestWalkSurvivesDeletionOfItsKey(t *testing.T) {
	testkit.NeedGuest(t)
	const entries = 50
	m := mustMap(t, MapSpec{Type: Hash, KeySize: 4, ValueSize: 4, MaxEntries: entries})
	for i := range entries {
		check(t, m.Update(u32Bytes(i), u32Bytes(i)))
	}
	visits := 0
	check(t, m.walkKeys(func(e Entry) bool {
		if visits++; visits%2 == 0 {
			check(t, m.Delete(e.Key))
		}
		return true
	}))
	if visits != entries {
		t.Errorf("%d visits to %d entries", visits, entries)
	}
}

func TestGuestListSkipsWhatVanishes(t *testing.T) {
	testkit.NeedGuest(t)
	spec := MapSpec{Name: "stays", Type: Array, KeySize: 4, ValueSize: 4, MaxEntries: 1}
	mustMap(t, spec)
	var done atomic.Bool
	var churn sync.WaitGroup
	defer churn.Wait()
	defer done.Store(true)
	churn.Go(func() {
		for brief := (MapSpec{Type: Array, KeySize: 4, ValueSize: 4, MaxEntries: 1}); !done.Load(); {
			if m, err := NewMap(brief); err == nil {
				m.Close()
			}
		}
	})
	for range 50 {
		infos, err := Maps()
		check(t, err)
		if !slices.ContainsFunc(infos, func(info MapInfo) bool { return info.MapSpec == spec }) {
			t.Fatalf("%+v", infos)
		}
	}
}

func TestGuestRingWrapsAround(t *testing.T) {
	testkit.NeedGuest(t)
	const size, record, rounds, each = 64 << 10, 100, 5, 400
	var o objects
	defer o.close()
	ring := o.newMap(MapSpec{Type: unix.BPF_MAP_TYPE_RINGBUF, MaxEntries: size})
	code := asm.Program{
		asm.Load(asm.U64, asm.R2, asm.R1, argument(1)),
		asm.If(asm.R2, asm.Ne, unix.SYS_GETPRIORITY, "done"),
	}
	for at := -104; at < 0; at += 4 {
		code = append(code, asm.Store(asm.U32, asm.FP, at, at))
	}
	o.attach(o.load("fill", RawTracepoint, slices.Concat(code, withKey(ring, -record),
		asm.Program{asm.Mov(asm.R3, record), asm.Mov(asm.R4, 0), asm.Call(asm.RingbufOutput)}, finish(0))), "sys_enter")
	check(t, o.err)
	reader, err := bpfsys.OpenRing(ring.FD(), size)
	check(t, err)
	defer reader.Close()
	whole := 0
	for range rounds {
		for range each {
			_, _ = unix.Getpriority(unix.PRIO_PROCESS, 0)
		}
		reader.Read(func(data []byte) {
			if len(data) == record && int32(u32At(data, 0)) == -record && int32(u32At(data, record-4)) == -4 {
				whole++
			}
		})
	}
	if whole != rounds*each {
		t.Errorf("read %d whole records of %d", whole, rounds*each)
	}
}

func TestGuestBucketsMatchTheProgram(t *testing.T) {
	testkit.NeedGuest(t)
	p, err := Load(ProgramSpec{Type: RawTracepoint, Code: slices.Concat(
		asm.Program{asm.Load(asm.U64, asm.R2, asm.R1, argument(0))}, bucketOf(), asm.Program{asm.Mov(asm.R0, asm.R2), asm.Exit()})})
	check(t, err)
	defer p.Close()
	run := func(wait time.Duration) int {
		attr := struct {
			program, result uint32
			_               [8]uint32
			contextSize, _  uint32
			context         *time.Duration // the guests are 64-bit
		}{program: uint32(p.FD()), contextSize: 8, context: &wait}
		_, err := bpfsys.Call(unix.BPF_PROG_TEST_RUN, &attr)
		check(t, err)
		return int(attr.result)
	}
	for bucket := range bucketCount {
		if first, last := run(bucketStart(bucket)), run(bucketStart(bucket+1)-1); first != bucket || last != bucket {
			t.Fatalf("the ends of bucket %d went to %d and %d", bucket, first, last)
		}
	}
	if got := run(1<<63 - 1); got != bucketCount-1 {
		t.Errorf("the longest wait went to bucket %d", got)
	}
}
