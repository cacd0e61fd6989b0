package value

import (
	"math"
	"math/big"
	"strconv"
)

// A long double is a Float with its upper part in More: 16 bits in the x87 format, and 64 in IEEE 754's binary128.
// Both end in a sign and 15 bits of exponent.
const (
	wideExponentBits = 15
	wideExponentMask = 1<<wideExponentBits - 1
	wideExponentBias = wideExponentMask >> 1
	x87UpperBits     = 16
	x87Precision     = 64
	quadPrecision    = 113
)

// wideFloat returns a long double exactly, or nil for a NaN.
func (v *Value) wideFloat(r *reading) *big.Float {
	const quadUpperFraction = quadPrecision - 1 - 64
	precision, top, fraction := quadPrecision, r.high>>quadUpperFraction, new(big.Int)
	isX87 := v.More[0].Width() == x87UpperBits
	if isX87 {
		precision, top = x87Precision, r.high
		fraction.SetUint64(r.low & math.MaxInt64)
	} else {
		fraction.SetUint64(r.high & (1<<quadUpperFraction - 1))
		fraction.Lsh(fraction, 64).Or(fraction, new(big.Int).SetUint64(r.low))
	}
	exponent, negative := int(top&wideExponentMask), top>>wideExponentBits&1 == 1
	// x87 stores the bit before the point, and takes for a NaN any but the tiniest numbers that lack it.
	integerBit := uint(min(exponent, 1))
	if isX87 {
		integerBit = uint(r.low >> (x87Precision - 1))
	}
	switch {
	case exponent != 0 && integerBit == 0, exponent == wideExponentMask && fraction.Sign() != 0:
		return nil
	case exponent == wideExponentMask:
		return new(big.Float).SetInf(negative)
	}
	f := new(big.Float).SetPrec(uint(precision)).SetInt(fraction.SetBit(fraction, precision-1, integerBit))
	f.SetMantExp(f, max(exponent, 1)-wideExponentBias-(precision-1))
	if negative {
		f.Neg(f)
	}
	return f
}

// float returns a Float of any width as the nearest float64.
func (v *Value) float(r *reading) float64 {
	switch {
	case len(v.More) > 0:
		wide := v.wideFloat(r)
		if wide == nil {
			return math.NaN()
		}
		nearest, _ := wide.Float64()
		return nearest
	case v.At.Width() == 32:
		return float64(math.Float32frombits(uint32(r.low)))
	}
	return math.Float64frombits(r.low)
}

// isFinite reports a Float that JSON has a number for.
func (v *Value) isFinite(r *reading) bool {
	if len(v.More) > 0 {
		wide := v.wideFloat(r)
		return wide != nil && !wide.IsInf()
	}
	return !math.IsNaN(v.float(r)) && !math.IsInf(v.float(r), 0)
}

// appendFloat writes the fewest digits that tell a Float from its neighbours.
func (v *Value) appendFloat(dst []byte, r *reading) []byte {
	size, format, f := 64, byte('f'), v.float(r)
	if v.At.Width() == 32 {
		size = 32
	}
	if magnitude := math.Abs(f); magnitude != 0 && (magnitude < 1e-6 || magnitude >= 1e21) {
		format = 'e'
	}
	if len(v.More) == 0 || math.IsNaN(f) {
		return strconv.AppendFloat(dst, f, format, -1, size)
	}
	wide := v.wideFloat(r)
	if f == 0 && wide.Sign() != 0 { // too small for a float64
		format = 'e'
	}
	return appendShortest(dst, wide, format)
}

// appendShortest checks math/big's answer, which at a power of two can lie nearer to the number below.
func appendShortest(dst []byte, f *big.Float, format byte) []byte {
	const x87Digits, quadDigits = 21, 36 // are always enough
	shortest := f.Text(format, -1)
	back, _, err := big.ParseFloat(shortest, 10, f.Prec(), big.ToNearestEven)
	switch {
	case err == nil && back.Cmp(f) == 0:
		return append(dst, shortest...)
	case f.Prec() == x87Precision:
		return f.Append(dst, 'g', x87Digits)
	}
	return f.Append(dst, 'g', quadDigits)
}
