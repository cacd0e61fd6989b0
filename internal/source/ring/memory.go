package ring

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"os"
	"runtime"
	"strings"

	"github.com/uprobe/uprobe/internal/linux/cgroups"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/text"
)

const (
	// smallestKB holds a few of the largest records.
	smallestKB = 64
	// memoryShare is the divisor of the available memory that buffers may take. They can be neither swapped
	// nor dropped, and the kernel kills a process to find them, so the rest is left to the programs.
	memoryShare = 2
	megabyte    = 1 << 20
)

// Buffers describes the memory that one or more runs want.
type Buffers struct {
	// KB is the size of each CPU's buffer, or 0 for the default, which the runs share.
	KB   int
	Runs int
	// Perf says that they are for [OpenPerf], and not for an instance.
	Perf bool
	// Sampling is that of [PerfOptions].
	Sampling model.Sampling
}

// A machine is what the buffers have to fit.
type machine struct {
	// An instance has a buffer for each CPU that has been online. Perf has small ones for absent CPUs too.
	presentCPUs, absentCPUs int
	availableBytes          int64
	// cgroup is the one whose limit sets availableBytes, or "".
	cgroup string
}

// Fit returns the size for each CPU's buffer. The default shrinks to fit the
// available memory, and a size that was asked for is refused if it does not.
func (b Buffers) Fit() (kilobytes int, err error) {
	m := thisMachine()
	if b.Sampling.StackBytes > 0 {
		return b.fit(m, sampledBufferKB(m.presentCPUs))
	}
	return b.fit(m, DefaultBufferKB())
}

// sampledBufferKB is the default where records have samples. It needs to last only until they are read ahead.
func sampledBufferKB(cpus int) int {
	const totalKB, leastKB, mostKB = 32 << 10, 2 << 10, 8 << 10
	size := mostKB
	for size > leastKB && size*cpus > totalKB {
		size /= 2
	}
	return size
}

func (b Buffers) fit(m machine, defaultKB int) (kilobytes int, err error) {
	const leastSharedKB = 512
	allowed := m.availableBytes / memoryShare
	wanted := cmp.Or(b.KB, max(defaultKB/b.Runs, leastSharedKB))
	fitting := wanted
	for fitting > smallestKB && b.totalBytes(m, fitting) > allowed {
		fitting = 1 << (bits.Len(uint(fitting-1)) - 1) // the next power of two down
	}
	fits := b.totalBytes(m, fitting) <= allowed
	if fits && (b.KB == 0 || fitting == wanted) {
		return fitting, nil
	}

	each := "each of " + text.Count(m.presentCPUs, "CPU")
	if b.Runs > 1 {
		each += " for each of " + text.Count(b.Runs, "file")
	}
	if b.Perf {
		each += ", rounded up to a power of two"
	}
	if b.Perf && hasLongCopies(b.Sampling) {
		each += ", and twice that for stacks"
	}
	where := "on this machine"
	if m.cgroup != "" {
		where = "under the limit of the cgroup " + m.cgroup
	}
	advice := "free some memory"
	if fits {
		advice = "try --buffer " + sizeFlag(fitting)
	}
	refused := cmp.Or(b.KB, fitting)
	return 0, fmt.Errorf("the buffers would take %d MB of memory (%s on %s), which is over half of the %d MB available %s; %s",
		(b.totalBytes(m, refused)+megabyte-1)/megabyte, sizeFlag(refused), each, m.availableBytes/megabyte, where, advice)
}

func (b Buffers) totalBytes(m machine, kilobytes int) int64 {
	// The kernel keeps a header and a descriptor for each page of an instance's buffer.
	const instanceOverheadDivisor = 32
	each := int64(kilobytes) << 10
	if b.Perf {
		each = perfevent.RoundSize(each)
		if hasLongCopies(b.Sampling) {
			each += max(longBufferFactor*each, leastLongBufferKB<<10)
		}
		return int64(b.Runs) * (each*int64(m.presentCPUs) + perfevent.AbsentCPUSize*int64(m.absentCPUs))
	}
	return int64(b.Runs) * (each + each/instanceOverheadDivisor) * int64(m.presentCPUs)
}

func sizeFlag(kilobytes int) string {
	if kilobytes%1024 == 0 {
		return fmt.Sprintf("%dM", kilobytes/1024)
	}
	return fmt.Sprintf("%dK", kilobytes)
}

func thisMachine() machine {
	m := machine{presentCPUs: runtime.NumCPU(), availableBytes: availableMemory()}
	if present, absent, err := perfevent.PossibleCPUs(); err == nil {
		m.presentCPUs, m.absentCPUs = len(present), len(absent)
	}
	for _, room := range cgroups.MemoryRooms() {
		if room.Bytes < m.availableBytes {
			m.availableBytes, m.cgroup = room.Bytes, room.Cgroup
		}
	}
	return m
}

// availableMemory returns the kernel's estimate of what can be had without swapping, or no bound if that is unknown.
func availableMemory() int64 {
	info, _ := os.ReadFile("/proc/meminfo")
	_, line, _ := strings.Cut(string(info), "\nMemAvailable:")
	var kilobytes int64
	if _, err := fmt.Sscan(line, &kilobytes); err != nil {
		return math.MaxInt64
	}
	return kilobytes << 10
}
