// Package libname knows how people shorten the names of shared libraries.
package libname

import (
	"slices"
	"strings"
)

// Fits reports whether name is a way to write a library's file name:
// libc, libc.so and libc.so.6 all name libc.so.6, and libc names libc-2.31.so and musl.
func Fits(name, fileName string) bool {
	if IsMusl(fileName) && PartOfMusl(name) {
		return true
	}
	rest, ok := strings.CutPrefix(fileName, name)
	if !ok || name == "" {
		return false
	}
	if strings.Contains(name, ".so") {
		return rest == "" || rest[0] == '.'
	}
	version, _, isLibrary := strings.Cut(rest+".", ".so.")
	return rest == "" || isLibrary && (version == "" || version[0] == '-' && strings.Trim(version[1:], "0123456789.") == "")
}

// IsMusl reports whether a file name is that of musl, which is one file for the loader and the whole C library.
func IsMusl(fileName string) bool {
	return strings.HasPrefix(fileName, "ld-musl-") || strings.HasPrefix(fileName, "libc.musl-")
}

// PartOfMusl reports whether musl's loader answers with itself when it is asked for this library.
// The list is that of load_library, in musl's ldso/dynlink.c.
func PartOfMusl(name string) bool {
	return isOneOf(name, "libc", "libpthread", "librt", "libm", "libdl", "libutil", "libxnet")
}

// MovedIntoLibc reports whether glibc 2.34 moved this library's functions, or for libresolv some, into libc.
func MovedIntoLibc(name string) bool {
	return isOneOf(name, "libpthread", "librt", "libdl", "libutil", "libanl", "libresolv")
}

func isOneOf(name string, stems ...string) bool {
	stem, _, _ := strings.Cut(name, ".")
	return slices.Contains(stems, stem)
}
