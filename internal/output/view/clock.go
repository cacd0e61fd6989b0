package view

import (
	"errors"
	"fmt"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/internal/text"
)

// Clock is how times are shown. Without one, events have that of [Boot], intervals that of [Relative], and a graph none.
type Clock string

const (
	// Boot is the seconds of CLOCK_MONOTONIC, as in the kernel's own trace.
	Boot Clock = "boot"
	// Wall is the date and the time of day, in the local zone.
	Wall Clock = "wall"
	// Relative is the seconds since the run began.
	Relative Clock = "relative"
)

// These are RFC 3339, with a fixed number of digits so that they line up and sort.
const (
	wallText = "2006-01-02T15:04:05.000000Z07:00"
	wallJSON = "2006-01-02T15:04:05.000000000Z07:00"
)

var errNoWallClock = errors.New("these events do not say what time of day it was; use --time boot or relative")

// times spells the times of a run.
type times struct {
	clock    Clock
	progress pipeline.Progress
}

func (v *View) times() times { return times{v.options.Time, v.progress} }

func (t times) sinceStart(at uint64) uint64 { return at - min(at, t.progress.Start()) }

// appendText appends a time to the microsecond.
func (t times) appendText(dst []byte, at uint64) []byte {
	switch t.clock {
	case Wall:
		return t.progress.Wall(at).AppendFormat(dst, wallText)
	case Relative:
		return text.AppendSeconds(dst, t.sinceStart(at))
	default:
		return text.AppendSeconds(dst, at)
	}
}

// appendJSON appends the key that the clock adds beside time_ns.
func (t times) appendJSON(dst []byte, at uint64) []byte {
	switch t.clock {
	case Wall:
		dst = t.progress.Wall(at).UTC().AppendFormat(append(dst, `,"wall_time":"`...), wallJSON)
		return append(dst, '"')
	case Relative:
		return envelope.AppendNumber(dst, `,"relative_ns":`, t.sinceStart(at))
	default:
		return dst
	}
}

// heading words a period above its rows.
func (t times) heading(p period) string {
	if t.clock == Wall || t.clock == Boot {
		return fmt.Sprintf("%s to %s", t.appendText(nil, p.from), t.appendText(nil, p.to))
	}
	from, to := time.Duration(t.sinceStart(p.from)), time.Duration(t.sinceStart(p.to))
	return fmt.Sprintf("%.3fs to %.3fs", from.Seconds(), to.Seconds())
}
