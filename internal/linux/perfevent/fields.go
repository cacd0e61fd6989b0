package perfevent

import "encoding/binary"

// Fields reads the body of a record from left to right.
type Fields struct {
	Rest []byte
	// Short is set once a read has run past the end, and so given zero.
	Short bool
}

// Bytes consumes n bytes.
func (f *Fields) Bytes(n int) []byte {
	if uint(n) > uint(len(f.Rest)) {
		f.Short = true
		return nil
	}
	taken := f.Rest[:n]
	f.Rest = f.Rest[n:]
	return taken
}

// Skip passes over n bytes.
func (f *Fields) Skip(n int) { f.Bytes(n) }

// Uint32 consumes a u32.
func (f *Fields) Uint32() uint32 {
	if b := f.Bytes(4); b != nil {
		return binary.NativeEndian.Uint32(b)
	}
	return 0
}

// Uint64 consumes a u64.
func (f *Fields) Uint64() uint64 {
	if b := f.Bytes(8); b != nil {
		return binary.NativeEndian.Uint64(b)
	}
	return 0
}
