package scheduler

import (
	"slices"
	"testing"
)

func TestAMarkWithoutItsRecordIsALoss(t *testing.T) {
	for name, c := range map[string]struct {
		records []kind
		// want is the index of the first record that shows a loss.
		want int
	}{
		"whole":                {[]kind{handover, switchMark, waking, handover, switchMark}, -1},
		"before marks began":   {[]kind{handover, handover, switchMark}, -1},
		"one switch discarded": {[]kind{handover, switchMark, waking, switchMark}, 3},
		"every one discarded":  {[]kind{switchMark, switchMark}, 0},
	} {
		if got := slices.IndexFunc(c.records, new(marks).showLoss); got != c.want {
			t.Errorf("%s: record %d shows a loss, want %d", name, got, c.want)
		}
	}
}
