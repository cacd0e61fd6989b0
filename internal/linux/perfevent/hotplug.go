package perfevent

import (
	"slices"
	"time"
)

// hotplugInterval is the least time between two looks at the list of CPUs.
const hotplugInterval = 40 * time.Millisecond

// Hotplug notices CPUs that come online. An event on a CPU alone cannot be opened before then.
type Hotplug struct {
	online []int
	looked time.Time
}

// WatchHotplug starts from the CPUs that are online now.
func WatchHotplug() (*Hotplug, error) {
	online, err := OnlineCPUs()
	return &Hotplug{online: online, looked: time.Now()}, err
}

// Arrived returns the CPUs that have come online since it last looked. It is cheap to call often.
func (h *Hotplug) Arrived() []int {
	if time.Since(h.looked) < hotplugInterval {
		return nil
	}
	h.looked = time.Now()
	online, err := OnlineCPUs()
	if err != nil {
		return nil // the next look will find them
	}
	before := h.online
	h.online = slices.Clone(online)
	return slices.DeleteFunc(online, func(cpu int) bool { return slices.Contains(before, cpu) })
}
