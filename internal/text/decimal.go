package text

import (
	"encoding/binary"
	"math/bits"
)

// A trace prints several numbers on each of millions of lines. These functions make eight digits at once,
// as the bytes of one word, and store them where they are to stay.

const (
	eightDigits = 100_000_000
	// eachByte repeats a byte throughout a word when multiplied by it.
	eachByte = 0x0101010101010101
)

// AppendUint appends a number in decimal.
func AppendUint(dst []byte, n uint64) []byte {
	if n >= eightDigits {
		dst = AppendUint(dst, n/eightDigits)
		return appendLastDigits(dst, digitsOf(n%eightDigits), 8)
	}
	digits := digitsOf(n)
	leadingZeros := bits.TrailingZeros64(digits) / 8
	return appendLastDigits(dst, digits, max(8-leadingZeros, 1))
}

// AppendInt appends a number in decimal.
func AppendInt(dst []byte, n int64) []byte {
	if n < 0 {
		return AppendUint(append(dst, '-'), -uint64(n))
	}
	return AppendUint(dst, uint64(n))
}

// AppendSeconds appends nanoseconds as seconds with six decimals, as the kernel's trace does.
func AppendSeconds(dst []byte, nanoseconds uint64) []byte {
	dst = append(AppendUint(dst, nanoseconds/1e9), '.')
	return appendLastDigits(dst, digitsOf(nanoseconds%1e9/1e3), 6)
}

// digitsOf returns the eight digits of a smaller number than [eightDigits], the first in the lowest byte.
// Each step splits every part of the word in two. Multiplying and shifting divides such small parts exactly.
func digitsOf(n uint64) uint64 {
	fours := n/10_000 | n%10_000<<32
	hundreds := fours * 10486 >> 20 & 0x0000007f_0000007f
	pairs := hundreds | (fours-100*hundreds)<<16
	tens := pairs * 103 >> 10 & 0x000f_000f_000f_000f
	return tens | (pairs-10*tens)<<8
}

// appendLastDigits may overwrite spare capacity beyond what it appends.
func appendLastDigits(dst []byte, digits uint64, count int) []byte {
	characters := (digits + '0'*eachByte) >> (uint(64-8*count) & 63)
	return binary.LittleEndian.AppendUint64(dst, characters)[:len(dst)+count]
}
