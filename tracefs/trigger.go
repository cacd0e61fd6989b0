package tracefs

import (
	"os"
	"regexp"
	"strings"
)

// AddTrigger returns the change that has the kernel act on each hit of an event, as in "traceoff if n == 3".
// A trigger arms the event's probes even while it is disabled, and the event cannot be removed until the trigger is.
func (in Instance) AddTrigger(e Event, trigger string) Change {
	return checkedFor(e, in.change(opAppend, eventFile(e, "trigger"), trigger))
}

// RemoveTrigger returns the change that removes a trigger, given as it was added or as [Instance.Triggers] lists it.
func (in Instance) RemoveTrigger(e Event, trigger string) Change {
	return in.AddTrigger(e, "!"+trigger)
}

// Triggers returns an event's triggers, with the defaults that the kernel has filled in, in a form that it takes back.
func (in Instance) Triggers(e Event) (triggers []string, err error) {
	content, err := os.ReadFile(in.Path(eventFile(e, "trigger")))
	for line := range strings.Lines(string(content)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		trigger := strings.TrimSpace(line)
		trigger = strings.TrimSuffix(trigger, " [active]")
		trigger = strings.TrimSuffix(trigger, " [paused]")
		triggers = append(triggers, sortKeys.ReplaceAllStringFunc(trigger, withoutModifiers))
	}
	return triggers, err
}

var (
	sortKeys = regexp.MustCompile(`:sort=[^: ]+`)
	modifier = regexp.MustCompile(`\.[^.,]+`)
)

// withoutModifiers turns sort=n.log2 into sort=n. The kernel lists the first, but accepts only the second.
func withoutModifiers(keys string) string {
	return modifier.ReplaceAllStringFunc(keys, func(found string) string {
		if found == ".descending" {
			return found
		}
		return ""
	})
}
