package model

// The names of the values in a run on a heap. They say what a function does, so its own name does not matter.
// Recordings store these words.
const (
	// HeapSize is the bytes that a call asks for, to be multiplied by HeapCount where there is one.
	HeapSize  = "size"
	HeapCount = "count"
	// HeapBlock is the block that a hit frees, or that a call replaces.
	HeapBlock = "block"
	// HeapResized is the block that a call resizes where it lies. The call returns the size that it then has.
	HeapResized = "resized"
	// HeapOut is where a call is to store its block. It then returns 0 for success.
	HeapOut = "out"
	// HeapStored and HeapTo are what an instruction of such a function stores, and where.
	HeapStored = "stored"
	HeapTo     = "to"
)
