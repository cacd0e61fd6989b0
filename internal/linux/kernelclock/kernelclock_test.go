package kernelclock

import (
	"maps"
	"testing"
	"time"
)

func TestParseOffsets(t *testing.T) {
	got := parseOffsets("monotonic         -5         7\nboottime           1         0\n")
	want := map[string]time.Duration{"monotonic": -5*time.Second + 7, "boottime": time.Second}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
