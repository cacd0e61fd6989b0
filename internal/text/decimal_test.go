package text

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

func TestDecimalsAgreeWithFmt(t *testing.T) {
	numbers := []uint64{math.MaxUint64, math.MaxInt64, math.MaxInt64 + 1}
	random := rand.New(rand.NewPCG(1, 2))
	for n := range uint64(10_000) { // every value of both halves of a word
		numbers = append(numbers, n, n*10_000, n*10_001, random.Uint64()>>(n%64))
	}
	for power := uint64(10); power < math.MaxUint64/10; power *= 10 {
		numbers = append(numbers, power-1, power, 10*power)
	}
	for _, n := range numbers {
		got := AppendUint([]byte("="), n)
		got = AppendInt(append(got, ' '), int64(n))
		got = AppendSeconds(append(got, ' '), n)
		if want := fmt.Sprintf("=%d %d %d.%06d", n, int64(n), n/1e9, n%1e9/1e3); string(got) != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}
