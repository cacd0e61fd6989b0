package decode

import "testing"

func TestFieldsAreReadInEitherByteOrder(t *testing.T) {
	record := []byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}
	for _, c := range []struct {
		offset, size int
		little, big  uint64
	}{
		{0, 2, 0x0201, 0x0102},
		{2, 4, 0x06050403, 0x03040506},
		{10, 2, 0x0c0b, 0x0b0c},
		{8, 4, 0x0c0b0a09, 0x090a0b0c},
		{4, 8, 0x0c0b0a0908070605, 0x05060708090a0b0c},
		{4, 3, 0, 0},
		{0, 0, 0, 0},
	} {
		for bigEndian, want := range map[bool]uint64{false: c.little, true: c.big} {
			l := layout{bigEndian: bigEndian}
			f := l.newField(c.offset, c.size)
			if got := l.read(record, &f); got != want {
				t.Errorf("%d bytes at %d, big-endian %v: got %#x, want %#x", c.size, c.offset, bigEndian, got, want)
			}
		}
	}
}
