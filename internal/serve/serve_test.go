package serve

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/serve/metric"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func newHandler(collectors ...metric.Collector) *handler {
	registry := new(metric.Registry)
	registry.Register(collectors...)
	return &handler{metrics: registry, scrapes: make(chan struct{}, maxScrapes)}
}

func request(h *handler, method, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	h.ServeHTTP(response, httptest.NewRequest(method, path, nil))
	return response
}

// wantLines scrapes, and has promtool judge the page.
func wantLines(t *testing.T, h *handler, lines ...string) string {
	t.Helper()
	page := request(h, http.MethodGet, metricsPath).Body.String()
	for _, line := range lines {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Errorf("%s is missing from:\n%s", line, page)
		}
	}
	cmd := exec.Command(testkit.NeedTool(t, "promtool"), "check", "metrics")
	cmd.Stdin = strings.NewReader(page)
	testkit.Run(t, cmd).OK(t)
	return page
}

func TestLabelsAreShortValidAndDistinct(t *testing.T) {
	long := strings.Repeat("é", 5000)
	seen := map[string]bool{}
	for _, name := range []string{"f", "f\xff", "f\xfe", "f\n", long, long + "x", "x" + long, strings.Repeat("\xff", 500)} {
		got := label(name)
		if !utf8.ValidString(got) || len(got) > maxLabelSize || seen[got] {
			t.Errorf("%.20q became %q", name, got)
		}
		seen[got] = true
	}
}

func TestSchedSeriesAreBoundedAndOnlyGrow(t *testing.T) {
	waited := func(cgroup, behind string, seconds int) ebpfx.RunQueueGroup {
		waits := ebpfx.Waits{Count: 1, Total: time.Duration(seconds) * time.Second}
		return ebpfx.RunQueueGroup{
			Workload: ebpfx.Workload{Cgroup: cgroup}, Waits: waits, Buckets: []ebpfx.Bucket{{Min: 1 << 30, Max: 1 << 31, Count: 1}},
			Behind: []ebpfx.Neighbour{{Workload: ebpfx.Workload{Cgroup: behind}, Waits: waits}},
		}
	}
	interval := ebpfx.RunQueueSnapshot{Groups: []ebpfx.RunQueueGroup{waited("/a", "/c", 4), waited("/b\xff", "/a", 2), waited("/c", "/c", 1)}}
	interval.Dropped = 3
	removed := ""
	h := newHandler(newSchedCollector(func() (ebpfx.RunQueueSnapshot, error) { return interval, nil }, func(path string) bool { return path != removed }, 2))
	wantLines(t, h,
		`uprobe_sched_wait_seconds_bucket{cgroup="/a",le="1.073741824"} 0`,
		`uprobe_sched_wait_seconds_bucket{cgroup="/a",le="2.147483648"} 1`,
		`uprobe_sched_wait_seconds_sum{cgroup="/b\\xff"} 2`,
		`uprobe_sched_waited_behind_seconds_total{behind="self",cgroup="(other)"} 1`,
		`uprobe_sched_caused_wait_seconds_total{cgroup="(other)"} 4`)
	removed = "/a"
	page := wantLines(t, h,
		`uprobe_sched_wait_seconds_sum{cgroup="/b\\xff"} 4`,
		`uprobe_sched_wait_seconds_sum{cgroup="/c"} 1`,
		`uprobe_sched_wait_seconds_sum{cgroup="(other)"} 5`,
		`uprobe_sched_lost_waits_total 6`)
	if strings.Contains(page, `"/a"`) {
		t.Error("a removed cgroup still has series")
	}
}

func TestXDPIsSummedOverCPUs(t *testing.T) {
	failed := ebpfx.XDPCounter{XDPKey: ebpfx.XDPKey{Event: ebpfx.XDPRedirectError, Errno: unix.EINVAL}, Drops: 2}
	elsewhere := failed
	elsewhere.CPU = 1
	aborted := ebpfx.XDPCounter{XDPKey: ebpfx.XDPKey{Event: ebpfx.XDPException}, Drops: 1}
	h := newHandler(newXDPCollector(func() (ebpfx.XDPSnapshot, error) {
		return ebpfx.XDPSnapshot{Counters: []ebpfx.XDPCounter{failed, elsewhere, aborted}}, nil
	}))
	wantLines(t, h, `uprobe_xdp_dropped_packets_total{event="redirect_error"} 4`, `uprobe_xdp_redirect_errors_total{errno="EINVAL"} 4`,
		`uprobe_xdp_exceptions_total{action="XDP_ABORTED"} 1`, `uprobe_xdp_packets_total{event="bulk_tx"} 0`)
}

func TestOnlyAFewScrapesAreAnswered(t *testing.T) {
	entered, leave := make(chan bool), make(chan bool)
	h := newHandler(newXDPCollector(func() (ebpfx.XDPSnapshot, error) {
		entered <- true
		<-leave
		return ebpfx.XDPSnapshot{}, unix.EIO
	}))
	want := func(method, path string, status int) {
		if got := request(h, method, path).Code; got != status {
			t.Errorf("%s %s gave %d, want %d", method, path, got, status)
		}
	}
	var scrapes sync.WaitGroup
	for range maxScrapes {
		scrapes.Go(func() { want(http.MethodGet, metricsPath, http.StatusInternalServerError) })
		<-entered
	}
	want(http.MethodGet, metricsPath, http.StatusServiceUnavailable)
	want(http.MethodPost, metricsPath, http.StatusMethodNotAllowed)
	want(http.MethodGet, "/debug/vars", http.StatusNotFound)
	close(leave)
	scrapes.Wait()
}

func TestSilentClientsAreDropped(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go answer(t.Context(), listener, new(metric.Registry)) //nolint:errcheck // a failure shows as no reply
	var conn net.Conn
	for range maxConnections + 1 {
		if conn, err = net.Dial("tcp", listener.Addr().String()); err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
	}
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, "GET /metrics HTTP/1.0\r\n\r\n")
	if reply, err := io.ReadAll(conn); !strings.Contains(string(reply), "200 OK") {
		t.Errorf("the reply is %q, %v", reply, err)
	}
}
