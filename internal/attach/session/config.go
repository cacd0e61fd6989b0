package session

import (
	"io"
	"os"
	"time"

	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/probe/place"
	"github.com/uprobe/uprobe/tracefs"
)

// Config describes a run.
type Config struct {
	FS     *tracefs.FS
	Probes []place.Probe
	Pack   pack.Options

	// Pid or Command, if one is set, is the process to trace, with its threads and descendants.
	Pid     int
	Command []string
	// NoChildren leaves out the descendants.
	NoChildren bool
	User       *launch.User
	Route      Route
	// CommandOutput, if set, replaces the command's stdout.
	CommandOutput *os.File
	// Duration ends the run, unless it is 0.
	Duration time.Duration
	// BufferKB is the size of each CPU's buffer, or 0 for the default.
	BufferKB int
	// Pids and Symbols say what [Session.Names] will be asked.
	Pids, Symbols bool
	DebugDirs     []string

	// Notify takes notices for the user.
	Notify func(string)
	// Narration, if set, is told of each decision and change.
	Narration io.Writer
	// Progress, if set, is told how many of the probes are defined.
	Progress func(done, total int)
}
