// Package job describes the work that the harness gives a guest, and what comes back.
package job

// Names that both sides use.
const (
	File    = "job.json" // in the initramfs
	Modules = "modules"  // a folder of the initramfs, loaded in name order
	HostTag = "host"     // the 9p share of the host's files, read only
	OutTag  = "out"      // the 9p share that results go to
	OutDir  = "/run/out" // where the guest mounts that
)

// AlonePassed is what the guest without shares prints on its console if all went well.
const AlonePassed = "uprobe works alone"

// A Job is all that one boot does.
type Job struct {
	Root   string   // the host folder that becomes /
	Shared []string // host folders that keep their paths under another Root
	Env    []string
	Steps  []Step
}

// A Step is one command. Its results are files in the out share.
type Step struct {
	Name string
	Dir  string
	Args []string
	Env  []string
	Test bool // stderr joins stdout, and anything left in tracefs is reported
}

// StdoutFile names the step's output.
func (s Step) StdoutFile() string { return s.Name + ".stdout" }

// StderrFile names the step's errors.
func (s Step) StderrFile() string { return s.Name + ".stderr" }

// ResultFile names the step's [Result], written as JSON when it ends.
func (s Step) ResultFile() string { return s.Name + ".result" }

// Result is how a step ended.
type Result struct {
	Status    int
	Leftovers []string
}
