package perfevent

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestParseCPUs(t *testing.T) {
	for list, want := range map[string][]int{"0": {0}, "0-2,5,7-8": {0, 1, 2, 5, 7, 8}, "": nil, "3-1": nil, "0-99999999": nil} {
		if got, err := parseCPUs(list); !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%q: got %v, %v", list, got, err)
		}
	}
}

func TestEachThreadFindsNewThreads(t *testing.T) {
	visits, later, done := map[int]int{}, 0, make(chan struct{})
	defer close(done)
	list := func() []int {
		tids, _ := Threads(os.Getpid())
		return tids
	}
	err := EachThread(list, func(tid int) error {
		// Occupy threads until the runtime has to make one.
		for known, _ := Threads(os.Getpid()); later == 0; {
			started := make(chan int)
			go func() {
				runtime.LockOSThread()
				started <- unix.Gettid()
				<-done
			}()
			if tid := <-started; !slices.Contains(known, tid) {
				later = tid
			}
		}
		visits[tid]++
		return nil
	})
	if err != nil || visits[later] != 1 || visits[os.Getpid()] != 1 {
		t.Errorf("visited %v, of which %d is new: %v", visits, later, err)
	}
}

func TestLiveBuffersShrinkToWhatMayBeLocked(t *testing.T) {
	testkit.NeedTracing(t)
	// The thread gives up a capability, and ends with this goroutine.
	runtime.LockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	var limit syscall.Rlimit
	err := errors.Join(unix.Capget(&header, &sets[0]), syscall.Getrlimit(unix.RLIMIT_MEMLOCK, &limit))
	sets[0].Effective &^= 1 << unix.CAP_IPC_LOCK
	small := syscall.Rlimit{Cur: min(1<<20, limit.Max), Max: limit.Max}
	if err := errors.Join(err, unix.Capset(&header, &sets[0]), syscall.Setrlimit(unix.RLIMIT_MEMLOCK, &small)); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(unix.RLIMIT_MEMLOCK, &limit) }()
	if paranoid, err := os.ReadFile("/proc/sys/kernel/perf_event_paranoid"); err != nil || paranoid[0] == '-' {
		testkit.SkipExpected(t, "perf is missing, or has no limit on locked memory")
	}

	const size = 1 << 30
	if _, err := MapAll(BufferOptions{Size: size, Least: size}); !errors.Is(err, errTooLarge) {
		t.Errorf("a fixed size gave %v", err)
	}
	buffers, err := MapAll(BufferOptions{Size: size})
	if err != nil || len(buffers[0].data) >= size {
		t.Fatalf("a flexible size gave %v", err)
	}
	if err := CloseAll(buffers); err != nil {
		t.Error(err)
	}
}
