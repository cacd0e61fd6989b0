package maplayout

import (
	"errors"
	"math/big"
	"math/bits"
	"strconv"
)

// CheckSummable returns an error unless [Layout.AppendSum] makes sense for every field.
func (l *Schema) CheckSummable() error {
	for _, f := range l.fields {
		if f.kind > duration {
			return errors.New("only numbers and times can be summed; cover the other fields with pad, as in pad16")
		}
	}
	return nil
}

// AppendSum appends the sum of each field over values, exactly. Of ktime fields it takes the latest.
func (l *Schema) AppendSum(dst []byte, values [][]byte, style Style) []byte {
	return l.appendFields(dst, style, func(dst []byte, f field) []byte {
		var high int64
		var low, carry uint64
		for _, value := range values {
			n := f.number(f.in(value))
			if f.kind == ktime {
				low = max(low, n)
				continue
			}
			low, carry = bits.Add64(low, n, 0)
			high += int64(carry)
			if f.kind == signed && int64(n) < 0 {
				high--
			}
		}
		switch {
		case high == 0 && (f.kind == ktime || f.kind == duration):
			return l.names.append(dst, f.kind, low, style)
		case high == 0:
			return strconv.AppendUint(dst, low, 10)
		}
		sum := big.NewInt(high)
		return sum.Add(sum.Lsh(sum, 64), new(big.Int).SetUint64(low)).Append(dst, 10)
	})
}
