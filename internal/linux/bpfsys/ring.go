package bpfsys

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Ring reads a BPF ring buffer.
type Ring struct {
	// consumer is a page that starts with our position. producer is a page that starts with
	// the kernel's, then the data twice over, so that a record which wraps is in one piece.
	consumer, producer []byte
	size               uintptr
}

// OpenRing maps a ring buffer of this size.
func OpenRing(fd, size int) (*Ring, error) {
	page := os.Getpagesize()
	consumer, err := unix.Mmap(fd, 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	producer, err := unix.Mmap(fd, int64(page), page+2*size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, errors.Join(err, unix.Munmap(consumer))
	}
	return &Ring{consumer, producer, uintptr(size)}, nil
}

// Read passes each finished record to visit, which must not keep it. It never waits.
func (r *Ring) Read(visit func(record []byte)) {
	position := (*uintptr)(unsafe.Pointer(&r.consumer[0]))
	end := atomic.LoadUintptr((*uintptr)(unsafe.Pointer(&r.producer[0])))
	data := r.producer[len(r.consumer):]
	for at := atomic.LoadUintptr(position); at != end; {
		record := data[at&(r.size-1):]
		header := atomic.LoadUint32((*uint32)(unsafe.Pointer(&record[0])))
		if header&unix.BPF_RINGBUF_BUSY_BIT != 0 {
			return
		}
		length := uintptr(header &^ unix.BPF_RINGBUF_DISCARD_BIT)
		if header&unix.BPF_RINGBUF_DISCARD_BIT == 0 {
			visit(record[unix.BPF_RINGBUF_HDR_SZ:][:length])
		}
		at += (unix.BPF_RINGBUF_HDR_SZ + length + 7) &^ 7
		atomic.StoreUintptr(position, at)
	}
}

// Close unmaps the buffer.
func (r *Ring) Close() error { return errors.Join(unix.Munmap(r.consumer), unix.Munmap(r.producer)) }
