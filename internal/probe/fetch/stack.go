package fetch

// WithinStack reports a displacement from the stack pointer that is taken to be readable. A thread's
// descriptor, or the program's arguments and auxiliary vector, lie above even the outermost frame.
func WithinStack(displacement int64) bool {
	const redZone, reach = 128, 512
	return -redZone <= displacement && displacement < reach
}
