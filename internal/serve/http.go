package serve

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/uprobe/uprobe/internal/serve/metric"
)

const (
	metricsPath = "/metrics"

	// maxScrapes is how many are answered at once; more get status 503.
	maxScrapes = 4
	// maxConnections is how many are open at once; more wait in the kernel's queue.
	maxConnections = 64
	maxHeaderBytes = 16 << 10
	readTimeout    = 5 * time.Second
	writeTimeout   = 30 * time.Second
)

// answer serves the metrics until ctx ends.
func answer(ctx context.Context, listener net.Listener, metrics *metric.Registry) error {
	server := &http.Server{
		Handler:     &handler{metrics: metrics, scrapes: make(chan struct{}, maxScrapes)},
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, MaxHeaderBytes: maxHeaderBytes,
	}
	server.SetKeepAlivesEnabled(false) // an idle connection would hold a place
	defer context.AfterFunc(ctx, func() { server.Close() })()
	err := server.Serve(&boundedListener{listener, make(chan struct{}, maxConnections), ctx.Done()})
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("cannot serve the metrics: %w", err)
}

type handler struct {
	metrics *metric.Registry
	scrapes chan struct{}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "This server is read-only.", http.StatusMethodNotAllowed)
		return
	case r.URL.Path != metricsPath:
		http.Error(w, "The metrics are at "+metricsPath+".", http.StatusNotFound)
		return
	}
	select {
	case h.scrapes <- struct{}{}:
		defer func() { <-h.scrapes }()
		h.scrape(w)
	default:
		http.Error(w, fmt.Sprintf("%d scrapes are already under way; try again.", maxScrapes), http.StatusServiceUnavailable)
	}
}

func (h *handler) scrape(w http.ResponseWriter) {
	samples, err := h.metrics.Gather()
	if err != nil {
		http.Error(w, "Cannot gather the metrics: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", metric.ContentType)
	if err := metric.Write(w, samples); err != nil {
		panic(http.ErrAbortHandler) // so that a part does not pass for the whole
	}
}

// boundedListener accepts a connection only when one of its places is free.
type boundedListener struct {
	net.Listener
	places  chan struct{}
	stopped <-chan struct{}
}

func (l *boundedListener) Accept() (net.Conn, error) {
	select {
	case l.places <- struct{}{}:
	case <-l.stopped:
		return nil, net.ErrClosed
	}
	conn, err := l.Listener.Accept()
	if err != nil {
		<-l.places
		return nil, err
	}
	return &placedConn{conn, sync.OnceFunc(func() { <-l.places })}, nil
}

type placedConn struct {
	net.Conn
	leave func()
}

func (c *placedConn) Close() error {
	defer c.leave()
	return c.Conn.Close()
}
