package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/tracefs"
)

// kernelFlags are those of every verb that uses tracefs.
type kernelFlags struct {
	dir             string
	dryRun, explain bool
}

func (f *kernelFlags) bindDir(c *cobra.Command) {
	c.Flags().StringVar(&f.dir, "tracefs", "", "use the tracefs mounted at `DIR`")
}

// bind is for verbs that write.
func (f *kernelFlags) bind(c *cobra.Command) {
	f.bindDir(c)
	c.Flags().BoolVar(&f.dryRun, "dry-run", false, "print a shell script and change nothing; needs no root")
	c.Flags().BoolVar(&f.explain, "explain", false, "narrate each decision and write on stderr")
}

func (f *kernelFlags) narration(c *cobra.Command) io.Writer {
	if f.explain {
		return c.ErrOrStderr()
	}
	return nil
}

// open returns a tracefs that has uprobes and may be used, mounting it if need be.
// A dry run only needs to know where it would be.
func (f *kernelFlags) open(c *cobra.Command) (*tracefs.FS, error) {
	tfs, err := f.find(c)
	if err != nil || f.dryRun {
		return tfs, err
	}
	definitions, err := os.Open(tfs.Instance("").Path("uprobe_events"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s has no uprobe_events; this kernel needs CONFIG_UPROBE_EVENTS=y", tfs.Dir())
	case errors.Is(err, fs.ErrPermission):
		return nil, permissionError(tfs.Dir())
	case err != nil:
		return nil, err
	}
	return tfs, definitions.Close()
}

// openLocal is open for a verb whose dry run looks at this machine's probes.
func (f *kernelFlags) openLocal(c *cobra.Command) (*tracefs.FS, error) {
	if f.dryRun && f.dir == "" {
		if tfs, err := tracefs.Find(); err == nil {
			return tfs, nil
		}
	}
	return f.open(c)
}

func (f *kernelFlags) find(c *cobra.Command) (tfs *tracefs.FS, err error) {
	if f.dryRun { // where it is mounted here says nothing of the script's machine
		return tracefs.At(cmp.Or(f.dir, tracefs.DefaultDir)), nil
	}
	if f.dir != "" {
		if tfs, err = tracefs.Open(f.dir); errors.Is(err, fs.ErrPermission) {
			err = permissionError(f.dir)
		}
		return tfs, err
	}
	tfs, err = findOrMountTracefs(c, f.narration(c))
	// A refused mount has its own explanation.
	if refusal := new(tracefs.Error); errors.Is(err, fs.ErrPermission) && !errors.As(err, &refusal) {
		return nil, permissionError("tracefs")
	}
	return tfs, err
}

// findOrMountTracefs tells the user if it had to mount tracefs.
func findOrMountTracefs(c *cobra.Command, narration io.Writer) (*tracefs.FS, error) {
	tfs, mounted, err := steps.FindOrMount(narration)
	if mounted {
		notice(c, "Mounted tracefs at %s.", tfs.Dir())
	}
	return tfs, err
}

func permissionError(what string) error {
	if os.Geteuid() == 0 {
		return diag.Hintf(fmt.Errorf("even root is denied the use of %s", what), "`uprobe doctor` says why")
	}
	return diag.Hintf(fmt.Errorf("permission to use %s is denied", what), "run as root, with sudo")
}
