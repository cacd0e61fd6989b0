package owner

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/tracefs"
)

// Remains is what a dead run left.
type Remains struct {
	Name   string
	Probes int
	// Steps remove it.
	Steps []steps.Step
	// claim keeps other cleaners away.
	claim *os.File
}

// Close gives the remains up to other cleaners.
func (r *Remains) Close() {
	if r.claim != nil {
		r.claim.Close()
	}
}

// Remove applies the steps. What is already gone is no error.
func (r *Remains) Remove(journal *steps.Journal) error {
	for _, step := range r.Steps {
		if err := journal.Apply(step); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// FindDead claims the remains of every dead run. The caller closes each.
func FindDead(tfs *tracefs.FS) (dead []*Remains, err error) {
	err = Exclusively(tfs, func() error {
		probes, err := tfs.Probes()
		if err != nil {
			return err
		}
		instances, err := tfs.Instances()
		if err != nil {
			return err
		}
		probesOf := map[string]int{}
		for _, in := range instances {
			probesOf[in.Name()] = 0
		}
		for _, p := range probes {
			probesOf[p.Event.Group]++
		}
		for _, name := range slices.Sorted(maps.Keys(probesOf)) {
			if !IsRun(name) {
				continue
			}
			if remains, err := claim(tfs, name); err == nil {
				remains.Probes = probesOf[name]
				dead = append(dead, remains)
			}
		}
		return nil
	})
	return dead, err
}

// claim fails with EWOULDBLOCK while the run, or another cleaner, is alive, and with ENOENT if nothing is left.
func claim(tfs *tracefs.FS, name string) (*Remains, error) {
	instance, group := tfs.Instance(name), tracefs.Event{Group: name}
	held, err := lock(instance.Path(""), unix.LOCK_NB)
	if errors.Is(err, fs.ErrNotExist) {
		held, err = TakeGroup(tfs, name)
	}
	if err != nil {
		return nil, err
	}
	r := &Remains{Name: name, claim: held}
	// A run that ends in good order drops its lock last, so look only now.
	entries, _ := os.ReadDir(groupDir(tfs, name))
	if len(entries) > 0 {
		r.Steps = []steps.Step{{Why: "Disable the probes of the dead run " + name + ".", Do: instance.Enable(group, false)}}
	}
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		event := tracefs.Event{Group: name, Name: entry.Name()}
		triggers, _ := instance.Triggers(event) // the instance may be gone, and they with it
		for _, trigger := range triggers {
			r.Steps = append(r.Steps, steps.Step{
				Why: "Remove a trigger, which keeps its event " + event.Name + " busy.",
				Do:  instance.RemoveTrigger(event, trigger),
			})
		}
		r.Steps = append(r.Steps, steps.Step{Why: "Remove its event " + event.Name + ".", Do: tfs.Remove(event)})
	}
	if _, err := os.Stat(instance.Path("")); err == nil {
		r.Steps = append(r.Steps, steps.Step{
			Why: "Remove the instance of the dead run " + name + ".", Do: instance.Remove(),
		})
	}
	if len(r.Steps) == 0 {
		r.Close()
		return nil, fs.ErrNotExist
	}
	return r, nil
}
