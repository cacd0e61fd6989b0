package session

import (
	"io"
	"os"
	"time"

	"github.com/uprobe/uprobe/internal/attach/filehold"
	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/attach/route"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/tracefs"
)

// Config says what a session attaches, and to whom. The session changes nothing in it.
type Config struct {
	FS *tracefs.FS
	// Layout has the probes. Its group's name is also that of the run's instance.
	Layout *pack.Layout
	// Replan returns a layout that does without definitions that the kernel has refused, or nil if none would be left.
	Replan func(refused []pack.Definition) (*pack.Layout, error)

	Scope model.Scope
	Route route.Choice
	// User runs the scope's command. Nil means that we do.
	User *launch.User
	// CommandOutput, if set, replaces the command's stdout.
	CommandOutput *os.File

	// Duration ends the run, unless it is 0.
	Duration time.Duration
	// BufferKB is the size of each CPU's buffer, or 0 for the default.
	BufferKB int
	// Sampling is what to copy at the hits that show a stack.
	Sampling model.Sampling
	// Needs says what [Session.Names] will be asked, and DebugDirs where else to look for symbols.
	Needs     model.Needs
	DebugDirs []string
	// Described are files whose debug information has been read already.
	Described []*target.File

	// Watchdog asks for a process that removes the probes if this one is killed.
	Watchdog bool
	// Watching is how to learn that a probed file is about to be overwritten.
	Watching filehold.Watching

	// Notify takes notices for the user. Several goroutines call it.
	Notify func(diag.Diagnostic)
	// Narration, if set, is told of each decision and change.
	Narration io.Writer
	// Progress, if set, is told how many of the probes are defined.
	Progress func(done, total int)
}
