// Each fn_ function prints the text that a tracer should show for its call, using Go's own formatting.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"strconv"
	"syscall"
	"time"
)

type State uint8

const (
	Idle State = iota
	Running
	Done
	lastState = Done
)

type UserID int32

type Job struct {
	State   State
	Timeout time.Duration
	Due     time.Time
	Tags    map[string]int
}

// Quota is an error whose text no tracer can know.
type Quota struct{ Limit int }

func (q *Quota) Error() string { return "over quota" }

// Late becomes an error only at run time, so the program has no method table for it.
type Late struct{ A, B int }

func (Late) Error() string { return "late" }

//go:noinline
func fn_fail(err error, shown string) (int, error) {
	fmt.Printf("fn_fail %s\n", shown)
	return 1, err
}

//go:noinline
func fetched(err error) error {
	fmt.Printf("fetched %q\n", errors.Unwrap(err))
	return err
}

//go:noinline
func fn_any(v interface{}, shown string) { fmt.Printf("fn_any %s\n", shown) }

//go:noinline
func fn_wait(ttl time.Duration, state State) {
	name := map[State]string{Idle: "Idle", Running: "Running", Done: "Done", 9: "9"}[state]
	fmt.Printf("fn_wait ttl=%v, state=%s\n", ttl, name)
}

//go:noinline
func fn_at(t time.Time) { fmt.Printf("fn_at t=%v\n", t) }

//go:noinline
func fn_size(m map[string]int, c chan int) {
	fmt.Printf("fn_size len(m)=%d, len(c)=%d\n", len(m), len(c))
}

//go:noinline
func fn_job(id int, job *Job) {
	fmt.Printf("fn_job timeout=%v, due=%v, tags=%d\n", job.Timeout, job.Due, len(job.Tags))
}

//go:noinline
func counter(name string, step int) func(int) {
	total := 0
	return func(n int) {
		fmt.Printf("func1 n=%d, name=%q, step=%d, total=%d\n", n, name, step, total)
		total += n * step
	}
}

// The runtime knows only the types that it needs, such as those on the heap.
var pending *Job

var late interface{} = Late{}

func failures() {
	known := func(err error) { fn_fail(err, strconv.Quote(err.Error())) }
	fn_fail(nil, "nil")
	known(io.EOF)
	known(fmt.Errorf("job %d: %s", 7, "lost\n\x1b[31m"))
	known(fmt.Errorf("loading: %w", io.ErrUnexpectedEOF))
	_, err := os.Open("/no/such/file")
	known(err)
	known(&fs.PathError{Op: "read", Path: "x", Err: fs.ErrClosed})
	known(syscall.EACCES)
	known(syscall.Errno(4000))
	known(syscall.Errno(0))
	known(errors.New(""))
	known(os.NewSyscallError("ioctl", syscall.Errno(0)))
	known(os.NewSyscallError("fsync", syscall.EIO))
	known(context.Canceled)
	known(context.DeadlineExceeded)
	known(os.ErrDeadlineExceeded)
	_, err = strconv.Atoi("1\"x")
	known(err)
	_, err = url.Parse(":bad")
	known(err)

	refused := os.NewSyscallError("connect", syscall.ECONNREFUSED)
	v4, v6 := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 81}, &net.UDPAddr{IP: net.IPv6loopback, Port: 53}
	known(&net.OpError{Op: "dial", Net: "tcp", Addr: v4, Err: refused})
	known(&net.OpError{Op: "read", Net: "tcp", Source: &net.TCPAddr{IP: net.IP{10, 0, 0, 2}, Port: 5}, Addr: v4, Err: os.ErrDeadlineExceeded})
	known(&net.OpError{Op: "write", Net: "udp", Source: &net.UDPAddr{IP: net.IPv6zero}, Addr: v6, Err: net.ErrClosed})
	known(&net.OpError{Op: "listen", Addr: &net.TCPAddr{Port: 80}, Err: errors.New("taken")})
	known(&net.OpError{Op: "dial", Net: "unix", Addr: &net.UnixAddr{Name: "/run/app.sock"}, Err: syscall.ENOENT})

	fn_fail(&Quota{3}, "*main.Quota")
	fn_fail(late.(error), "main.Late")
	fn_fail(&net.OpError{Op: "dial", Net: "tcp", Err: &Quota{}}, `"dial tcp: "<*main.Quota>`)
	fn_fail((*fs.PathError)(nil), "*fs.PathError(<null pointer>)")
	long := fmt.Errorf("%0200d", 1)
	fn_fail(long, strconv.Quote(long.Error()[:127])+"...")
}

func main() {
	failures()
	// This is what the HTTP client returns for a closed port.
	closed := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}
	dial := &net.OpError{Op: "dial", Net: "tcp", Addr: closed, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	_ = fetched(&url.Error{Op: "Get", URL: "http://127.0.0.1:1/", Err: dial})

	fn_any(nil, "nil")
	for _, v := range []interface{}{0, -5, 1 << 40, uint8(200), UserID(-7), 2.5, float32(0.25), true, 1500 * time.Millisecond} {
		fn_any(v, fmt.Sprintf("%T(%[1]v)", v))
	}
	for _, v := range []interface{}{"", "text"} {
		fn_any(v, fmt.Sprintf("%T(%[1]q)", v))
	}
	for _, v := range []interface{}{&Quota{8}, Late{1, 2}, []string{"a"}, map[string]int{}} {
		fn_any(v, fmt.Sprintf("%T", v))
	}

	fn_wait(1500*time.Millisecond, Idle)
	fn_wait(90*time.Minute, Running)
	fn_wait(-time.Microsecond, lastState)
	fn_wait(0, 9)

	fn_at(time.Time{})
	fn_at(time.Date(2009, 11, 10, 23, 0, 0, 120, time.UTC))
	fn_at(time.Date(1969, 7, 20, 15, 17, 0, 0, time.FixedZone("EST", -5*3600)))
	now := time.Now()
	_ = now.String() // loads the local zone
	fn_at(now)

	large, queue := map[string]int{}, make(chan int, 4)
	for i := 0; i < 3000; i++ {
		large[strconv.Itoa(i)] = i
	}
	fn_size(nil, nil)
	fn_size(map[string]int{}, queue)
	queue <- 1
	fn_size(large, queue)

	pending = &Job{Running, time.Second, time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), large}
	fn_job(1, pending)

	add := counter("hits", 10)
	add(1)
	add(2)
}
