package tracefs

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// rereads bounds the attempts at a consistent view while others define and remove probes.
const rereads = 3

// Probes returns every uprobe that is defined, by anyone, in the order of definition.
func (f *FS) Probes() ([]Probe, error) {
	listing, err := f.readList(definitionsFile)
	if err != nil {
		return nil, err
	}
	var probes []Probe
	for line := range strings.Lines(listing) {
		probe, err := parseDefinition(line)
		if err != nil {
			return nil, fmt.Errorf("%s holds %q: %w", definitionsFile, line, err)
		}
		probes = append(probes, probe)
	}
	return probes, nil
}

// readList guards against a removal between two pages of a long list, which makes the kernel skip lines.
func (f *FS) readList(file string) (string, error) {
	previous := ""
	for attempt := 0; ; attempt++ {
		content, err := os.ReadFile(filepath.Join(f.dir, file))
		onlyGrew := attempt > 0 && strings.HasPrefix(string(content), previous)
		if err != nil || onlyGrew || attempt == rereads {
			return string(content), err
		}
		previous = string(content)
	}
}

// Count is a probe and how often it was hit.
type Count struct {
	Probe Probe
	// Hits counts every process, before any filter, and also while tracing is off.
	Hits uint64
}

// Counts returns what [FS.Probes] does, with the kernel's hit counts. The kernel names only a path and
// an event with each count, so it leaves out probes if others of that path and name keep coming and going.
func (f *FS) Counts() ([]Count, error) {
	for attempt := 0; ; attempt++ {
		probes, err := f.Probes()
		if err != nil {
			return nil, err
		}
		profile, err := os.ReadFile(filepath.Join(f.dir, "uprobe_profile"))
		if err != nil {
			return nil, err
		}
		if counts := joinProfile(probes, string(profile)); len(counts) == len(probes) || attempt == 1 {
			return counts, nil
		}
	}
}

// joinProfile relies on the profile having the listing's order.
func joinProfile(probes []Probe, profile string) (counts []Count) {
	type key struct{ path, event string }
	hits, listed := map[key][]uint64{}, map[key]int{}
	for line := range strings.Lines(profile) {
		if fields := strings.FieldsFunc(line, isBlank); len(fields) == 3 {
			if n, err := strconv.ParseUint(fields[2], 10, 64); err == nil {
				k := key{fields[0], fields[1]}
				hits[k] = append(hits[k], n)
			}
		}
	}
	for _, p := range probes {
		listed[key{p.Path, p.Event.Name}]++
	}
	for _, p := range probes {
		if k := (key{p.Path, p.Event.Name}); len(hits[k]) == listed[k] {
			counts = append(counts, Count{p, hits[k][0]})
			hits[k] = hits[k][1:]
			listed[k]--
		}
	}
	return counts
}
