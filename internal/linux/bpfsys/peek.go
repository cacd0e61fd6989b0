package bpfsys

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Peek returns the oldest record and leaves it in the ring, whose programs must discard none.
// Without one, busy says that a program is still writing it.
func (r *Ring) Peek() (record []byte, busy bool) {
	at := atomic.LoadUintptr((*uintptr)(unsafe.Pointer(&r.consumer[0])))
	if at == atomic.LoadUintptr((*uintptr)(unsafe.Pointer(&r.producer[0]))) {
		return nil, false
	}
	record = r.producer[len(r.consumer):][at&(r.size-1):]
	length := atomic.LoadUint32((*uint32)(unsafe.Pointer(&record[0])))
	if length&unix.BPF_RINGBUF_BUSY_BIT != 0 {
		return nil, true
	}
	return record[unix.BPF_RINGBUF_HDR_SZ:][:length], false
}

// Release gives the room of the record that [Ring.Peek] returned back to the kernel.
func (r *Ring) Release(record []byte) {
	atomic.AddUintptr((*uintptr)(unsafe.Pointer(&r.consumer[0])), uintptr(unix.BPF_RINGBUF_HDR_SZ+len(record)+7)&^7)
}

// RunOnce runs a raw tracepoint program without arguments in the calling thread, and returns its result.
func RunOnce(program int) (uint32, error) {
	attr := struct{ program, result uint32 }{program: uint32(program)}
	_, err := Call(unix.BPF_PROG_TEST_RUN, &attr)
	return attr.result, err
}
