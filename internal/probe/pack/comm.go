package pack

import "strings"

// KeepThreadsNamed has the kernel drop the hits of threads whose names do not match a glob.
// It is the last step of laying the probes out.
func (l *Layout) KeepThreadsNamed(glob string) {
	if glob == "" {
		return
	}
	for i := range l.Events {
		event := &l.Events[i]
		test := `COMM ~ "` + generalGlob(glob) + `"`
		if event.Filter != "" {
			test += " && (" + event.Filter + ")"
		}
		event.Filter = test
	}
}

// generalGlob escapes the first plain character, so that the kernel uses its general matcher. Its shortcuts take
// a leading ! for "not" and a leading digit for an index, and look for *SUFFIX at the end of the name's padding.
func generalGlob(glob string) string {
	rest := strings.TrimLeft(glob, "*")
	if rest == "" || strings.ContainsAny(rest[:1], `?[\`) {
		return glob
	}
	return glob[:len(glob)-len(rest)] + `\` + rest
}
