package libname

import "testing"

func TestFits(t *testing.T) {
	for _, c := range []struct {
		name, file string
		want       bool
	}{
		{"libc", "libc.so.6", true}, {"libc", "libc-2.31.so", true}, {"libssl.so", "libssl.so.3", true},
		{"libz.so.1", "libz.so.1.2.13", true}, {"libpython3.11", "libpython3.11.so.1.0", true},
		{"libc", "ld-musl-x86_64.so.1", true}, {"libpthread.so.0", "libc.musl-aarch64.so.1", true}, {"libz", "ld-musl-x86_64.so.1", false},
		{"libc", "libcap.so.2", false}, {"libc", "libc-client.so", false}, {"libz.so.1", "libz.so.12", false}, {"", "libc.so", false},
	} {
		if got := Fits(c.name, c.file); got != c.want {
			t.Errorf("Fits(%q, %q) = %v", c.name, c.file, got)
		}
	}
}
