package perfevent

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// spPeriod is of the thread's own time on a CPU. A page then holds the samples of more than a second.
const spPeriod = 10 * time.Millisecond

// spRegister is perf's number for the stack pointer, by GOARCH.
var spRegister = map[string]uint{"amd64": 7, "386": 7, "arm64": 31}

// An SPSampler notes the stack pointer of a running thread, which /proc shows only for one that waits.
type SPSampler struct {
	buffer *Buffer
	// sp and time are those of the latest sample, or 0.
	sp, time uint64
}

// SampleSP starts to sample a thread. The caller closes the sampler.
func SampleSP(tid int) (*SPSampler, error) {
	register, known := spRegister[runtime.GOARCH]
	if !known {
		return nil, errors.ErrUnsupported
	}
	const anyCPU = -1
	fd, err := Open(unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: uint64(spPeriod),
		Sample_type: unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_REGS_USER, Sample_regs_user: 1 << register,
	}, tid, anyCPU)
	if err != nil {
		return nil, err
	}
	page := os.Getpagesize()
	mapping, err := unix.Mmap(fd, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	control := (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapping[0]))
	return &SPSampler{buffer: &Buffer{CPU: anyCPU, fd: fd, mapping: mapping, data: mapping[page:], control: control}}, nil
}

// Latest returns the last stack pointer that was sampled, and when. Both are 0 until there is one.
func (s *SPSampler) Latest() (sp, time uint64) {
	// A sample holds its time, the ABI of the registers, and the one register.
	const spOffset, sampleSize = 16, 24
	for {
		kind, _, body, err := s.buffer.Next()
		if err != nil || body == nil {
			return s.sp, s.time
		}
		if kind == unix.PERF_RECORD_SAMPLE && len(body) == sampleSize {
			s.time, s.sp = binary.NativeEndian.Uint64(body), binary.NativeEndian.Uint64(body[spOffset:])
		}
	}
}

// Close stops the sampling.
func (s *SPSampler) Close() error { return s.buffer.Close() }
