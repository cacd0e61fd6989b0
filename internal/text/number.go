package text

import (
	"strconv"
	"time"
)

// Duration formats d with three significant digits: 950ns, 18.2µs, 1.42ms, 3.00s.
func Duration(d time.Duration) string { return string(AppendDuration(nil, d)) }

// AppendDuration appends what [Duration] returns.
func AppendDuration(dst []byte, d time.Duration) []byte {
	if d < 0 {
		dst, d = append(dst, '-'), -d
	}
	if d < time.Microsecond {
		return append(strconv.AppendInt(dst, int64(d), 10), "ns"...)
	}
	value, unit := float64(d)/1e3, "µs"
	for _, larger := range [...]string{"ms", "s"} {
		if value >= 999.5 {
			value, unit = value/1e3, larger
		}
	}
	decimals := 0
	switch {
	case value < 9.995:
		decimals = 2
	case value < 99.95:
		decimals = 1
	}
	return append(strconv.AppendFloat(dst, value, 'f', decimals, 64), unit...)
}

// Count returns "1 call" or "2 calls", for nouns whose plural adds an s.
func Count[N ~int | ~int64 | ~uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.FormatUint(uint64(n), 10) + " " + noun
}

// Hex is an address, offset or pointer. It prints and marshals as a 0x string.
type Hex uint64

func (h Hex) String() string { return "0x" + strconv.FormatUint(uint64(h), 16) }

// MarshalText implements encoding.TextMarshaler.
func (h Hex) MarshalText() ([]byte, error) { return []byte(h.String()), nil }
