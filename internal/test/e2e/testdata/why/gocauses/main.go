// Command gocauses makes one slow call of handle for each cause that its arguments name, and prints what its own
// clocks say of each. It builds with Go 1.19.
package main

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

const planted = 60 * time.Millisecond

// The causes are numbered, as a stripped program does not say what its arguments are.
var causes = []string{"quick", "mutex", "channel", "sleep", "pipe", "network", "syscall", "busy", "rival", "gc", "hang", "pull"}

var (
	cache   sync.Mutex
	results = make(chan int)
	entered atomic.Bool
	// rivalled says that a rival has yet to have its turn.
	rivalled atomic.Bool
	sink     uint64

	pipeOut, pipeIn *os.File
	client, server  net.Conn
	rawPipe         [2]int

	// waited is how long the cause took by the wall clock, and computed by the thread's.
	waited, computed time.Duration
	// pull is set where Go has coroutines.
	pull = func() {}
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func threadCPU() time.Duration {
	const clockThreadCPU = 3
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockThreadCPU, uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}

//go:noinline
func cacheGet() {
	cache.Lock()
	cache.Unlock()
}

//go:noinline
func await() { <-results }

//go:noinline
func backoff() { time.Sleep(planted) }

//go:noinline
func readPipe() { pipeOut.Read(make([]byte, 1)) }

//go:noinline
func receive() { client.Read(make([]byte, 1)) }

//go:noinline
func readRaw() { syscall.Read(rawPipe[0], make([]byte, 1)) }

// crunch stays on one thread, so that the thread's clock is its own.
//
//go:noinline
func crunch() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for start := threadCPU(); computed < planted || rivalled.Load(); computed = threadCPU() - start {
		for i := uint64(0); i < 200000; i++ {
			sink = sink*31 + i
		}
	}
}

//go:noinline
func collect() { runtime.GC() }

//go:noinline
func handle(cause int) {
	start := time.Now()
	entered.Store(true)
	switch causes[cause] {
	case "mutex":
		cacheGet()
	case "channel", "hang":
		await()
	case "sleep":
		backoff()
	case "pipe":
		readPipe()
	case "network":
		receive()
	case "syscall":
		readRaw()
	case "busy", "rival":
		crunch()
	case "gc":
		collect()
	case "pull":
		pull()
	}
	waited = time.Since(start)
}

// holdUp returns once the runtime has said of the call that it waits in some way, and the planted time has passed.
func holdUp(ways string) {
	waits, dump := regexp.MustCompile(`goroutine 1 \[(`+ways+`)`), make([]byte, 1<<16)
	for !entered.Load() || !waits.Match(dump[:runtime.Stack(dump, true)]) {
		time.Sleep(5 * time.Millisecond)
	}
	time.Sleep(planted)
}

// rival computes for some milliseconds during the call.
func rival() {
	for !entered.Load() {
		runtime.Gosched()
	}
	for i := 0; i < 10_000_000; i++ {
		entered.Load()
	}
	rivalled.Store(false)
}

//go:noinline
func compact() {
	holdUp("semacquire|sync.Mutex")
	cache.Unlock()
}

//go:noinline
func produce() {
	holdUp("chan receive")
	results <- 1
}

func afterHoldUp(ways string, do func()) {
	holdUp(ways)
	do()
}

func plant(cause string) {
	switch cause {
	case "mutex":
		cache.Lock()
		go compact()
	case "channel":
		go produce()
	case "pipe":
		go afterHoldUp("IO wait", func() { pipeIn.Write([]byte{1}) })
	case "network":
		go afterHoldUp("IO wait", func() { server.Write([]byte{1}) })
	case "syscall":
		go afterHoldUp("syscall", func() { syscall.Write(rawPipe[1], []byte{1}) })
	case "rival":
		runtime.GOMAXPROCS(1)
		rivalled.Store(true)
		go rival()
	case "hang":
		go afterHoldUp("chan receive", func() { os.Exit(0) })
	}
}

func connect() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	client, err = net.Dial("tcp", listener.Addr().String())
	check(err)
	server, err = listener.Accept()
	check(err)
	pipeOut, pipeIn, err = os.Pipe()
	check(err)
	check(syscall.Pipe(rawPipe[:]))
}

func main() {
	connect()
	for i := 0; i < 100; i++ {
		handle(0)
	}
	for _, name := range os.Args[1:] {
		for number, cause := range causes {
			if cause != name {
				continue
			}
			entered.Store(false)
			computed = 0
			runtime.GOMAXPROCS(2)
			plant(cause)
			start := time.Now()
			handle(number)
			around := time.Since(start)
			fmt.Println("clocks", cause, number, int64(waited), int64(around), int64(computed))
		}
	}
}
