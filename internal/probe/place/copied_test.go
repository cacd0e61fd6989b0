package place

import (
	"strings"
	"testing"
)

func TestUsesLargePages(t *testing.T) {
	for _, c := range []struct {
		nodeOptions, command string
		want                 bool
	}{
		{"", "node app.js", false},
		{"", "node --use-largepages=on app.js", true},
		{"", "node --use_largepages silent app.js", true},
		{"", "node --use-largepages=on --use-largepages=off", false},
		{"--no-warnings --use-largepages=on", "npm start", true},
		{"--use-largepages=on", "node --use-largepages=off", false},
		{"", "env NODE_OPTIONS=--use-largepages=on node", true},
		{"", `sh -c "NODE_OPTIONS='--use-largepages=on' node"`, true},
	} {
		if got := usesLargePages(c.nodeOptions, strings.Fields(c.command)); got != c.want {
			t.Errorf("NODE_OPTIONS=%q %s: got %v", c.nodeOptions, c.command, got)
		}
	}
}
