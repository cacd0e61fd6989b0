package model

// Surroundings is what some [Names] also know of a hit's thread.
type Surroundings interface {
	// Cgroup returns the path of the thread's cgroup in the version 2 hierarchy, or "". id is the record's Cgroup.
	Cgroup(rawTid int, time, id uint64) string
	// Global names the variable or function that an address lies in, as "lock" or "table+0x28", or returns "".
	Global(rawTid int, time, address uint64) string
}

// ApproximateCgroup ends the path of a cgroup that was looked up at another time than the hit. The thread may have moved.
const ApproximateCgroup = " (approximate)"

// Global is an address that has a name in a process.
type Global struct {
	Address uint64
	Name    string
}

// Setting is what the [Surroundings] say of one hit.
type Setting struct {
	Cgroup  string
	Globals []Global
}

// copyTo reuses the memory of an old copy, which may be nil.
func (s *Setting) copyTo(old *Setting) *Setting {
	if s == nil {
		return nil
	}
	if old == nil {
		old = new(Setting)
	}
	old.Cgroup, old.Globals = s.Cgroup, append(old.Globals[:0], s.Globals...)
	return old
}

// Cgroup returns the path of the thread's cgroup, or "".
func (h *Hit) Cgroup() string {
	if h.Setting == nil {
		return ""
	}
	return h.Setting.Cgroup
}

// GlobalAt returns the name of an address that is one of the hit's values, or "".
func (h *Hit) GlobalAt(address uint64) string {
	if h.Setting == nil {
		return ""
	}
	for _, global := range h.Setting.Globals {
		if global.Address == address {
			return global.Name
		}
	}
	return ""
}

// AddressValues returns the places, among the probe's values, of those that may be addresses.
func (s *Probe) AddressValues() (indexes []int) {
	for i := range s.Values {
		if s.Values[i].IsAddress(s.WordSize) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
