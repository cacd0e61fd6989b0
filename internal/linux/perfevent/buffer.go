package perfevent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	headerSize = 8
	// largestRecord bounds a record whose loss matters: 8 KiB of data, a short copy of the stack, and a header.
	largestRecord = 12 << 10
	// AbsentCPUSize is the buffer of a CPU that has yet to be plugged in. It is small,
	// as a virtual machine may allow for hundreds and seldom gets one.
	AbsentCPUSize = 64 << 10
)

// A Buffer is the ring to which events on one CPU write.
type Buffer struct {
	CPU int

	fd      int
	mapping []byte
	control *unix.PerfEventMmapPage
	data    []byte
	// The kernel has written up to head, and may reuse all before released.
	head, tail, released uint64
	wrapped              []byte
	wasFull              bool
}

// BufferOptions say what [MapAll] maps.
type BufferOptions struct {
	// Size is in bytes, and is rounded up to a power of two. If so much may not
	// be locked in memory, it is halved as far as Least.
	Size, Least int
	// WakePercent of the buffer is written each time its descriptor becomes readable.
	WakePercent int
	// SystemWide says that no event will be on a task. That spares the wait of
	// some 10 ms with which the kernel prepares for the first such event.
	SystemWide bool
}

// RoundSize returns the size of the buffer that holds so many bytes: a power of two, and at least a page.
func RoundSize(bytes int64) int64 {
	return max(1<<bits.Len64(uint64(bytes-1)), int64(os.Getpagesize()))
}

// MapAll maps a buffer for each CPU that a task could come to run on. An event
// on a task needs no more than that; a system-wide one needs its CPU online.
func MapAll(options BufferOptions) ([]*Buffer, error) {
	present, absent, err := PossibleCPUs()
	if err != nil {
		return nil, err
	}
	small := options
	small.Size = int(RoundSize(AbsentCPUSize))
	spare, err := mapEach(absent, small)
	if err != nil {
		return nil, err
	}
	options.Size = int(RoundSize(int64(options.Size)))
	for {
		buffers, err := mapEach(present, options)
		if err == nil {
			return append(buffers, spare...), nil
		}
		options.Size /= 2
		if !errors.Is(err, errTooLarge) || options.Size < max(options.Least, os.Getpagesize()) {
			return nil, errors.Join(err, CloseAll(spare))
		}
	}
}

var errTooLarge = errors.New("perf's buffers need more memory than may be locked; use smaller ones, or raise `ulimit -l`")

func mapEach(cpus []int, options BufferOptions) ([]*Buffer, error) {
	var buffers []*Buffer
	for _, cpu := range cpus {
		buffer, err := Map(cpu, options)
		if errors.Is(err, unix.ENODEV) {
			continue // offline
		}
		if err != nil {
			return nil, errors.Join(err, CloseAll(buffers))
		}
		buffers = append(buffers, buffer)
	}
	return buffers, nil
}

// Map maps the buffer of one CPU, and gives it to an idle event of its own. An event on a
// traced thread would not do: once that exits, poll reports a hang-up for ever.
func Map(cpu int, options BufferOptions) (*Buffer, error) {
	size, owner := int(RoundSize(int64(options.Size))), os.Getpid()
	if options.SystemWide {
		owner = -1
	}
	fd, err := Open(unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY,
		Bits:   unix.PerfBitDisabled | unix.PerfBitWatermark | unix.PerfBitExcludeKernel,
		Wakeup: uint32(size / 100 * options.WakePercent),
	}, owner, cpu)
	if err != nil {
		return nil, err
	}
	mapping, err := unix.Mmap(fd, 0, os.Getpagesize()+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOMEM) {
			err = errTooLarge
		}
		return nil, errors.Join(fmt.Errorf("mapping %d KB for CPU %d: %w", size>>10, cpu, err), unix.Close(fd))
	}
	return &Buffer{
		CPU: cpu, fd: fd, mapping: mapping, data: mapping[os.Getpagesize():],
		control: (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapping[0])),
	}, nil
}

// FD returns the descriptor to poll.
func (b *Buffer) FD() int { return b.fd }

// Collect sends the records of an event on the same CPU to this buffer.
func (b *Buffer) Collect(eventFD int) error {
	if err := unix.IoctlSetInt(eventFD, unix.PERF_EVENT_IOC_SET_OUTPUT, b.fd); err != nil {
		return fmt.Errorf("sharing the perf buffer of CPU %d: %w", b.CPU, err)
	}
	return nil
}

// Pause makes the kernel drop every record before it has copied anything, or ends that.
func (b *Buffer) Pause(paused bool) error {
	value := 0
	if paused {
		value = 1
	}
	if err := unix.IoctlSetInt(b.fd, unix.PERF_EVENT_IOC_PAUSE_OUTPUT, value); err != nil {
		return fmt.Errorf("pausing the perf buffer of CPU %d: %w", b.CPU, err)
	}
	return nil
}

// Next returns the next record, whose body is nil if there is none. The body is
// read-only, and valid until the next call.
func (b *Buffer) Next() (kind uint32, misc uint16, body []byte, err error) {
	size := uint64(len(b.data))
	// The control page is shared with the writer, so touch it rarely.
	if b.tail == b.head || b.tail-b.released > size/16 {
		b.release()
		if b.tail == b.head {
			return 0, 0, nil, nil
		}
	}
	// Records are aligned, so a header never wraps.
	record := b.data[b.tail&(size-1):]
	order := binary.NativeEndian
	kind, misc, length := order.Uint32(record), order.Uint16(record[4:]), int(order.Uint16(record[6:]))
	if length < headerSize || length%headerSize != 0 || uint64(length) > b.head-b.tail {
		return 0, 0, nil, fmt.Errorf("the perf buffer of CPU %d holds a record of the impossible length %d", b.CPU, length)
	}
	if length > len(record) {
		b.wrapped = append(append(b.wrapped[:0], record...), b.data[:length-len(record)]...)
		record = b.wrapped
	}
	b.tail += uint64(length)
	return kind, misc, record[headerSize:length], nil
}

func (b *Buffer) release() {
	if b.tail != b.released {
		atomic.StoreUint64(&b.control.Data_tail, b.tail)
	}
	b.head = atomic.LoadUint64(&b.control.Data_head)
	b.wasFull = b.wasFull || b.head-b.released+largestRecord > uint64(len(b.data))
	b.released = b.tail
}

// Empty reports whether Next would find nothing.
func (b *Buffer) Empty() bool { return atomic.LoadUint64(&b.control.Data_head) == b.tail }

// WasFull reports whether a record may have found no room since the last call.
func (b *Buffer) WasFull() bool {
	full := b.wasFull
	b.wasFull = false
	return full
}

// Close unmaps the buffer.
func (b *Buffer) Close() error {
	return errors.Join(unix.Munmap(b.mapping), unix.Close(b.fd))
}

// CloseAll closes buffers.
func CloseAll(buffers []*Buffer) error {
	var errs []error
	for _, buffer := range buffers {
		errs = append(errs, buffer.Close())
	}
	return errors.Join(errs...)
}
