package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const tracefs = "/sys/kernel/tracing"

// sweepTracefs reports what a test left in tracefs, and removes it so that the next is not blamed.
func sweepTracefs() (leftovers []string) {
	instances, err := os.ReadDir(filepath.Join(tracefs, "instances"))
	if err != nil {
		return []string{fmt.Sprint("tracefs is gone: ", err)}
	}
	note := func(what string, removal error) {
		if removal != nil {
			what += fmt.Sprintf(" (%v)", removal)
		}
		leftovers = append(leftovers, what)
	}
	for _, instance := range instances {
		note("instance "+instance.Name(), os.Remove(filepath.Join(tracefs, "instances", instance.Name())))
	}
	// Opening a list of events with O_TRUNC empties it.
	for _, clean := range []struct{ file, content string }{{"set_event", ""}, {"uprobe_events", ""}, {"tracing_on", "1"}} {
		path := filepath.Join(tracefs, clean.file)
		content, err := os.ReadFile(path)
		if got := strings.TrimSpace(string(content)); err != nil {
			note(clean.file+" unreadable", err)
		} else if got != clean.content {
			note(fmt.Sprintf("%s holds %.500s", clean.file, got), os.WriteFile(path, []byte(clean.content), 0))
		}
	}
	return leftovers
}
