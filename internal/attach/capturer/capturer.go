// Package capturer loads the BPF programs of a [capture.Plan], and gives each record what they read at its hit.
package capturer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/attach/hook"
	"github.com/uprobe/uprobe/internal/linux/bpfsys"
	"github.com/uprobe/uprobe/internal/probe/capture"
)

const (
	// maxOpenCalls bounds the map. Calls that never return are the first to lose their place in it.
	maxOpenCalls = 32 << 10
	// leastRingBytes holds a thousand of the largest buffers, and mostRingBytes bounds what --buffer can ask for.
	leastRingBytes, mostRingBytes = 16 << 20, 256 << 20
	// The reader is woken when 1/wakeFraction of the ring is full.
	wakeFraction = 8
)

// Capturer is the maps and programs of a run.
type Capturer struct {
	*Joiner
	// Programs has one for each of the plan's events.
	Programs []*ebpfx.Program

	ringFD  int
	dropped *ebpfx.Map
	objects hook.Objects
}

// Load loads a plan's programs without attaching them. The ring is at least as large as bufferKB, which may be 0.
func Load(plan *capture.Plan, bufferKB int) (*Capturer, error) {
	c := &Capturer{}
	if err := c.load(plan, bufferKB); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Capturer) load(plan *capture.Plan, bufferKB int) error {
	wanted := max(min(bufferKB, mostRingBytes>>10)<<10, leastRingBytes)
	ringBytes := 1 << bits.Len(uint(wanted-1))
	calls, err := c.objects.NewMap(ebpfx.MapSpec{
		Name: "open_calls", Type: ebpfx.LRUHash, MaxEntries: maxOpenCalls,
		KeySize: capture.KeySize, ValueSize: capture.ValueSize,
	})
	if err != nil {
		return err
	}
	ringMap, err := c.objects.NewMap(ebpfx.MapSpec{Name: "captured", Type: ebpfx.Ringbuf, MaxEntries: uint32(ringBytes)})
	if err != nil {
		return err
	}
	ring, err := bpfsys.OpenRing(ringMap.FD(), ringBytes)
	if err != nil {
		return fmt.Errorf("cannot map a BPF ring buffer: %w", err)
	}
	c.objects.Keep(ring)
	c.Joiner, c.ringFD = NewJoiner(ring), ringMap.FD()

	c.dropped, err = c.objects.NewMap(ebpfx.MapSpec{Name: "dropped", Type: ebpfx.Array, KeySize: 4, ValueSize: 8, MaxEntries: 1})
	if err != nil {
		return err
	}

	environment := capture.Environment{Calls: calls, Ring: ringMap, Dropped: c.dropped, WakeBytes: ringBytes / wakeFraction}
	if plan.NeedsThreadPointer() {
		environment.ThreadPointer = findThreadPointer()
	}
	for i := range plan.Events {
		event := &plan.Events[i]
		program, err := c.objects.Load(event.Name, plan.Program(event, environment))
		if err != nil {
			return err
		}
		c.Programs = append(c.Programs, program)
	}
	return nil
}

// Listing describes the maps and programs, instruction by instruction.
func (c *Capturer) Listing() string { return c.objects.Listing() }

// Dropped returns how many times the ring had no room for what was read.
func (c *Capturer) Dropped() (uint64, error) {
	entry, err := c.dropped.Lookup(make([]byte, 4))
	if err != nil {
		return 0, err
	}
	return binary.NativeEndian.Uint64(entry.Values[0]), nil
}

// RingFD returns a descriptor that signals when the ring is filling up.
func (c *Capturer) RingFD() int { return c.ringFD }

// Close unloads everything that is not attached.
func (c *Capturer) Close() error { return c.objects.Close() }
