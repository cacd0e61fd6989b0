package value

import (
	"fmt"
	"time"

	"github.com/uprobe/uprobe/internal/text"
)

// The members of a Time: the two numbers of Go's time.Time, and then, if it was read, the zone that its location
// has in its cache, with the Unix times from and until which that holds.
const (
	timeWall = iota
	timeExt
	timeZoneFrom
	timeZoneUntil
	timeZoneOffset
	timeZoneName
	timeMembers
)

// With hasMonotonic, wall has the seconds since 1885 above its nanoseconds, and ext is the monotonic clock.
// Otherwise ext has the seconds since the year 1.
const (
	hasMonotonic    = 1 << 63
	nanosecondBits  = 30
	unixTimeOf1885  = -2682288000
	unixTimeOfYear1 = -62135596800
)

func (v *Value) readTime(s *Slots) reading {
	wall, ext := v.Members[timeWall].read(s), v.Members[timeExt].read(s)
	if wall.problem != "" || ext.problem != "" || wall.low%(1<<nanosecondBits) >= uint64(time.Second) {
		return reading{problem: "invalid time"}
	}
	return reading{}
}

// instant returns a Time in its own zone, or in UTC if that is not known.
func (v *Value) instant(s *Slots) time.Time {
	wall, _ := v.Members[timeWall].Number(s)
	ext, _ := v.Members[timeExt].Number(s)
	seconds := int64(ext) + unixTimeOfYear1
	if wall&hasMonotonic != 0 {
		seconds = int64((wall&^hasMonotonic)>>nanosecondBits) + unixTimeOf1885
	}
	t := time.Unix(seconds, int64(wall%(1<<nanosecondBits))).UTC()
	if len(v.Members) < timeMembers {
		return t
	}
	from, hasFrom := v.Members[timeZoneFrom].Number(s)
	until, hasUntil := v.Members[timeZoneUntil].Number(s)
	offset, hasOffset := v.Members[timeZoneOffset].Number(s)
	if !hasFrom || !hasUntil || !hasOffset || seconds < int64(from) || seconds >= int64(until) {
		return t
	}
	name := v.Members[timeZoneName].read(s)
	if name.problem != "" || name.cut {
		name.text = nil // the offset stands for it
	}
	return t.In(time.FixedZone(string(name.text), int(int64(offset))))
}

// appendTime follows the String method of time.Time.
func (v *Value) appendTime(dst []byte, s *Slots) []byte {
	dst = text.AppendEscaped(dst, v.instant(s).String())
	if wall, _ := v.Members[timeWall].Number(s); wall&hasMonotonic == 0 {
		return dst
	}
	clock, _ := v.Members[timeExt].Number(s)
	sign := '+'
	if int64(clock) < 0 {
		sign, clock = '-', -clock
	}
	return fmt.Appendf(dst, " m=%c%d.%09d", sign, clock/uint64(time.Second), clock%uint64(time.Second))
}
