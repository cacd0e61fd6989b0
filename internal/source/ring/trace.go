package ring

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/model"
)

// OpenTrace opens the raw pipes of a tracefs instance, set up as the package
// comment says.
func OpenTrace(instanceDir string) (*Reader, error) {
	clocks, err := os.ReadFile(filepath.Join(instanceDir, "trace_clock"))
	if err != nil {
		return nil, err
	}
	if !bytes.Contains(clocks, []byte("[mono]")) {
		return nil, fmt.Errorf("cannot order the events of %s: its trace_clock is not mono", instanceDir)
	}
	layout, err := readLayout(instanceDir)
	if err != nil {
		return nil, err
	}
	cpus, err := os.ReadDir(filepath.Join(instanceDir, "per_cpu"))
	if err != nil {
		return nil, err
	}
	reader, err := newReader(perfevent.NewClock(), false)
	if err != nil {
		return nil, err
	}
	for _, entry := range cpus {
		cpu, err := strconv.Atoi(strings.TrimPrefix(entry.Name(), "cpu"))
		if err != nil {
			continue
		}
		pipe := &rawPipe{
			dir:     filepath.Join(instanceDir, "per_cpu", entry.Name()),
			decoder: events.PageDecoder{Layout: layout, CPU: cpu},
			clock:   reader.clock,
		}
		pipe.fd, err = unix.Open(pipe.path(), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, errors.Join(&os.PathError{Op: "open", Path: pipe.path(), Err: err}, reader.Close())
		}
		reader.merge.add(pipe)
	}
	return reader, nil
}

func readLayout(instanceDir string) (events.Layout, error) {
	header, err := os.ReadFile(filepath.Join(instanceDir, "events", "header_page"))
	if err != nil {
		return events.Layout{}, err
	}
	layout, err := events.ParseLayout(bytes.NewReader(header), binary.NativeEndian)
	if err != nil {
		return events.Layout{}, err
	}
	// Where sub-buffers can be resized, this file is the authority on their size.
	if setting, err := os.ReadFile(filepath.Join(instanceDir, "buffer_subbuf_size_kb")); err == nil {
		if kilobytes, err := strconv.Atoi(strings.TrimSpace(string(setting))); err == nil {
			layout.PageSize = max(layout.PageSize, kilobytes<<10)
		}
	}
	return layout, nil
}

// A rawPipe is one CPU's trace_pipe_raw.
type rawPipe struct {
	dir     string
	fd      int
	decoder events.PageDecoder
	clock   perfevent.Clock
	page    []byte
	// absent is set while the CPU has never been online, and so has no buffer.
	absent bool
	// reported is the number of events in the gaps so far.
	reported int64
}

func (p *rawPipe) path() string { return filepath.Join(p.dir, "trace_pipe_raw") }

func (p *rawPipe) next(r *model.Record, final bool) (bool, error) {
	var event events.Record
	for !p.decoder.Next(&event) {
		if err := p.decoder.Err(); err != nil {
			return false, err
		}
		if read, err := p.readPage(); err != nil {
			return false, err
		} else if !read {
			return p.finalGap(r, final)
		}
	}
	r.Time, r.CPU, r.Data, r.Lost = event.Time, event.CPU, event.Data, event.Lost
	if r.Lost == 0 {
		return true, nil
	}
	// A full page has no room for its count. The statistics may already include
	// the next gap, whose own share is then unknown; the total stays exact.
	unreported, err := p.unreportedLosses()
	if err != nil {
		return false, err
	}
	switch {
	case unreported <= 0:
		r.Lost = events.LostUnknown
	case r.Lost == events.LostUnknown || r.Lost > unreported:
		r.Lost = unreported
	}
	p.reported += max(r.Lost, 0)
	return true, nil
}

func (p *rawPipe) finalGap(r *model.Record, final bool) (bool, error) {
	if !final || p.absent {
		return false, nil
	}
	unreported, err := p.unreportedLosses()
	if err != nil || unreported <= 0 {
		return false, err
	}
	p.reported += unreported
	*r = model.Record{Time: p.clock.Now(), CPU: p.decoder.CPU, Lost: unreported}
	return true, nil
}

func (p *rawPipe) readPage() (bool, error) {
	if p.page == nil {
		// Pages that all started at one offset would compete for a few sets of the processor's cache.
		const cacheLine, sets = 64, 64
		skew := p.decoder.CPU % sets * cacheLine
		p.page = make([]byte, skew+p.decoder.Layout.PageSize)[skew:]
	}
	// A read of nothing is no end: it means that the buffer has records which
	// the kernel could not hand over just then, as happens after an overrun.
	const attempts = 100
	for range attempts {
		n, errno := readNow(p.fd, p.page)
		p.absent = errno == unix.ENODEV
		switch {
		case errno == 0 && n > 0:
			p.decoder.Reset(p.page[:n])
			return true, nil
		case p.absent || errno == unix.EAGAIN:
			return false, nil
		case errno != 0 && errno != unix.EINTR:
			return false, &os.PathError{Op: "read", Path: p.path(), Err: errno}
		}
	}
	return false, nil
}

func (p *rawPipe) unreportedLosses() (int64, error) {
	stats, err := os.ReadFile(filepath.Join(p.dir, "stats"))
	if err != nil {
		return 0, fmt.Errorf("counting lost events: %w", err)
	}
	var total int64
	for line := range strings.Lines(string(stats)) {
		switch name, value, _ := strings.Cut(line, ":"); name {
		case "overrun", "commit overrun", "dropped events":
			count, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
			if err != nil {
				return 0, fmt.Errorf("counting lost events in %s: %w", p.dir, err)
			}
			total += count
		}
	}
	return total - p.reported, nil
}

func (p *rawPipe) pollFD() int {
	if p.absent {
		return -1
	}
	return p.fd
}

func (p *rawPipe) close() error { return unix.Close(p.fd) }
