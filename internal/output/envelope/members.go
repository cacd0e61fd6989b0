package envelope

import (
	"github.com/uprobe/uprobe/internal/text"
)

// Integer is any of the types of the numbers in events.
type Integer interface{ ~int | ~int64 | ~uint64 }

// AppendNumber appends a key, given with its comma, quotes and colon, and a number that is not negative.
func AppendNumber[N Integer](dst []byte, key string, n N) []byte {
	return text.AppendUint(append(dst, key...), uint64(n))
}

// AppendIfKnown is [AppendNumber] with a null for a number that is not known.
func AppendIfKnown[N Integer](dst []byte, key string, n N, known bool) []byte {
	return appendIntOrNull(append(dst, key...), int64(n), known)
}

func appendIntOrNull(dst []byte, n int64, known bool) []byte {
	if !known {
		return append(dst, "null"...)
	}
	return text.AppendInt(dst, n)
}

// AppendKey starts a member whose key is not a constant, or that may be the first of its object.
func AppendKey(dst []byte, key string) []byte {
	return append(text.AppendJSON(Separate(dst), key), ':')
}

// Separate appends a comma, unless an object or an array has just been opened.
func Separate(dst []byte) []byte {
	if len(dst) > 0 && (dst[len(dst)-1] == '{' || dst[len(dst)-1] == '[') {
		return dst
	}
	return append(dst, ',')
}
