package cmdline

import "testing"

func TestDebugger(t *testing.T) {
	for _, c := range []struct {
		command []string
		want    string
	}{
		{nil, ""},
		{[]string{"/usr/bin/gdb", "./app"}, "gdb"},
		{[]string{"env", "A=1", "lldb", "./app"}, "lldb"},
		{[]string{"sh", "-c", "cd /tmp;dlv exec ./app"}, "dlv"},
		{[]string{"grep", "gdb", "notes"}, ""},
	} {
		if got := Debugger(c.command); got != c.want {
			t.Errorf("%q: got %q, want %q", c.command, got, c.want)
		}
	}
}
