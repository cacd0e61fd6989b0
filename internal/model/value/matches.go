package value

// Matches reports whether a whole text matches a glob, by the rules of the kernel's filters.
func Matches(pattern string, text []byte) bool { return glob([]byte(pattern), text, false) == yes }
