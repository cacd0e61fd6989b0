package tracefs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

const instancesDir = "instances"

// Instance is a trace buffer with its own switches and filters. Definitions are shared by all.
type Instance struct {
	root, name string
}

// Instance returns the instance of that name, which need not exist yet. The empty name is the top level.
func (f *FS) Instance(name string) Instance { return Instance{f.dir, name} }

// Instances returns the top level and then every other instance.
func (f *FS) Instances() ([]Instance, error) {
	entries, err := os.ReadDir(filepath.Join(f.dir, instancesDir))
	if err != nil {
		return nil, err
	}
	all := []Instance{f.Instance("")}
	for _, entry := range entries {
		all = append(all, f.Instance(entry.Name()))
	}
	return all, nil
}

// Name returns the instance's name, which is empty for the top level.
func (in Instance) Name() string { return in.name }

// Path returns where one of the instance's files is, such as "trace_pipe". For "" it is the instance's folder.
func (in Instance) Path(file string) string { return filepath.Join(in.root, in.relative(file)) }

func (in Instance) relative(file string) string {
	if in.name == "" {
		return file
	}
	return filepath.Join(instancesDir, in.name, file)
}

func (in Instance) change(op operation, file string, lines ...string) Change {
	c := Change{op: op, root: in.root, path: in.relative(file), lines: lines}
	switch {
	case strings.ContainsAny(in.name, "/\n") || in.name == "." || in.name == "..":
		c.invalid = fmt.Errorf("%q is not a legal instance name", in.name)
	case file == "" && in.name == "":
		c.invalid = errors.New("the top level cannot be created or removed")
	}
	return c
}

// Create returns the change that creates the instance. It inherits the top level's options.
func (in Instance) Create() Change { return in.change(opMkdir, "") }

// Remove returns the change that disables the instance's events and removes it.
func (in Instance) Remove() Change { return in.change(opRmdir, "") }

// Enable returns the change that switches an event, or a whole group, on or off by its enable file.
func (in Instance) Enable(e Event, on bool) Change { return in.eventChange(e, "enable", bit(on)) }

// SetEvent does what [Instance.Enable] does, through the set_event file.
func (in Instance) SetEvent(e Event, on bool) Change {
	line := e.Group + ":" + e.Name
	if !on {
		line = "!" + line
	}
	return checkedFor(e, in.change(opAppend, "set_event", line))
}

// SetFilter returns the change that sets an event's filter, or clears it if expr is empty.
// When the kernel refuses a filter, the event is left with none.
func (in Instance) SetFilter(e Event, expr string) Change {
	if expr == "" {
		expr = "0"
	}
	return in.eventChange(e, "filter", expr)
}

func (in Instance) eventChange(e Event, file, line string) Change {
	return checkedFor(e, in.change(opReplace, eventFile(e, file), line))
}

func checkedFor(e Event, c Change) Change {
	if e.Group == "" {
		c.invalid = fmt.Errorf("name the group of the event %q", e.Name)
	} else if err := e.validate(); err != nil {
		c.invalid = err
	}
	return c
}

func eventFile(e Event, file string) string { return filepath.Join("events", e.Group, e.Name, file) }

// SetTracing returns the change that starts or stops recording, for every event of the instance.
// Probes still cost their targets as much while it is stopped.
func (in Instance) SetTracing(on bool) Change { return in.change(opReplace, "tracing_on", bit(on)) }

// SetOption returns the change that sets one of the files in options/.
func (in Instance) SetOption(name string, on bool) Change {
	return in.change(opReplace, "options/"+filepath.Base(name), bit(on))
}

// SetClock returns the change that chooses the trace clock, such as "mono", and clears the buffer.
func (in Instance) SetClock(clock string) Change { return in.change(opReplace, "trace_clock", clock) }

// SetBufferSize returns the change that sizes each CPU's buffer.
func (in Instance) SetBufferSize(kilobytes int) Change {
	return in.change(opReplace, "buffer_size_kb", strconv.Itoa(kilobytes))
}

// SetWakePercent returns the change that sets how full a buffer must be to wake a reader of raw pages.
func (in Instance) SetWakePercent(percent int) Change {
	return in.change(opReplace, "buffer_percent", strconv.Itoa(percent))
}

// AddThreads returns the change that limits events to these threads and those added before.
// The ids are those of the initial PID namespace.
func (in Instance) AddThreads(tids ...int) Change {
	// Each write makes the kernel rebuild its list and wait, so a line holds many.
	const perLine = 500
	var lines []string
	for i, tid := range tids {
		if i%perLine == 0 {
			lines = append(lines, strconv.Itoa(tid))
		} else {
			lines[len(lines)-1] += " " + strconv.Itoa(tid)
		}
	}
	return in.change(opAppend, "set_event_pid", lines...)
}

// Tracing reports whether the instance is recording.
func (in Instance) Tracing() (bool, error) { return in.readBit("tracing_on") }

// Enabled reports whether an event, or all of a group, is enabled.
func (in Instance) Enabled(e Event) (bool, error) { return in.readBit(eventFile(e, "enable")) }

// EnabledEvents returns every enabled event, of any kind.
func (in Instance) EnabledEvents() ([]Event, error) {
	listing, err := os.ReadFile(in.Path("set_event"))
	if err != nil {
		return nil, err
	}
	var enabled []Event
	for _, word := range strings.Fields(string(listing)) {
		group, name, _ := strings.Cut(word, ":")
		enabled = append(enabled, Event{group, name})
	}
	return enabled, nil
}

// Format returns the text of an event's format file.
func (in Instance) Format(e Event) (string, error) {
	format, err := os.ReadFile(in.Path(eventFile(e, "format")))
	return string(format), err
}

// Filter returns an event's filter, or "" if it has none.
func (in Instance) Filter(e Event) (string, error) {
	content, err := os.ReadFile(in.Path(eventFile(e, "filter")))
	filter := strings.TrimSpace(string(content))
	if filter == "none" || strings.Contains(filter, "\nparse_error: ") {
		filter = ""
	}
	return filter, err
}

func (in Instance) readBit(file string) (bool, error) {
	content, err := os.ReadFile(in.Path(file))
	return strings.HasPrefix(string(content), "1"), err
}

func bit(on bool) string {
	if on {
		return "1"
	}
	return "0"
}
