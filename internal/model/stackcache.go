package model

// maxCachedBytes is where a [StackCache] starts afresh, so that a run with ever new stacks stays in bounds.
const maxCachedBytes = 8 << 20

// A StackCache remembers what was worked out from a stack, so that a repeated one costs a single look-up.
// Its keys are pointers to stacks, or hold them. The zero value is ready.
type StackCache[Key comparable, Value any] struct {
	values map[Key]Value
	bytes  int
}

// Get returns what was put under the key, unless that has been forgotten.
func (c *StackCache[Key, Value]) Get(key Key) (value Value, found bool) {
	value, found = c.values[key]
	return value, found
}

// Put takes the number of bytes that the entry keeps alive, its stacks included.
func (c *StackCache[Key, Value]) Put(key Key, value Value, bytes int) {
	const entryBytes = 256
	if c.values == nil || c.bytes > maxCachedBytes {
		c.values, c.bytes = map[Key]Value{}, 0
	}
	c.values[key] = value
	c.bytes += entryBytes + bytes
}

// StackTexts spells each stack once.
type StackTexts struct {
	// Spell appends a stack's text.
	Spell func(dst []byte, stack *Stack) []byte
	cache StackCache[*Stack, string]
}

// Append appends what Spell would.
func (t *StackTexts) Append(dst []byte, stack *Stack) []byte {
	if spelled, found := t.cache.Get(stack); found {
		return append(dst, spelled...)
	}
	start := len(dst)
	dst = t.Spell(dst, stack)
	t.cache.Put(stack, string(dst[start:]), stack.Size()+len(dst)-start)
	return dst
}

// StackAbsent is what outputs give as the status of a hit that has no stack, in a run that has stacks.
const StackAbsent StackStatus = "no stack was taken"
