package elfsym

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"slices"
	"strings"
)

const cachePath = "/etc/ld.so.cache"

// hwcapsDir holds builds of a library for newer processors, which glibc prefers where they can run.
const hwcapsDir = "glibc-hwcaps"

type cacheEntry struct {
	name, path string
	// special marks a build for some processors only.
	special bool
}

// parseCache reads glibc's ld.so.cache. Older releases put an obsolete table before it.
func parseCache(data []byte, order binary.ByteOrder) []cacheEntry {
	const magic, headerSize, entrySize = "glibc-ld.so.cache1.1", 48, 24
	start := bytes.Index(data, []byte(magic))
	if start < 0 || len(data)-start < headerSize {
		return nil
	}
	data = data[start:]
	count := min(uint64(order.Uint32(data[len(magic):])), uint64(len(data)-headerSize)/entrySize)
	// One string holds them all, so that entries cost no copies.
	text := string(data)
	stringAt := func(field []byte) string {
		at := int64(order.Uint32(field))
		if size := int64(len(nameAt(data, at))); size > 0 {
			return text[at : at+size]
		}
		return ""
	}
	entries := make([]cacheEntry, count)
	for i := range entries {
		record := data[headerSize+i*entrySize:]
		entries[i] = cacheEntry{stringAt(record[4:]), stringAt(record[8:]), order.Uint64(record[16:]) != 0}
	}
	return entries
}

// processorLevels returns the folders under hwcapsDir that this processor can use, best first.
func processorLevels(machine elf.Machine) []string {
	if machine != elf.EM_X86_64 {
		return nil
	}
	info, _ := os.ReadFile("/proc/cpuinfo")
	_, rest, _ := strings.Cut(string(info), "\nflags")
	line, _, _ := strings.Cut(rest, "\n")
	flags := strings.Fields(line)
	var levels []string
	for _, level := range []struct{ name, needs string }{ // from the x86-64 psABI
		{"x86-64-v2", "cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3"},
		{"x86-64-v3", "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave"},
		{"x86-64-v4", "avx512f avx512bw avx512cd avx512dq avx512vl"},
	} {
		lacks := func(flag string) bool { return !slices.Contains(flags, flag) }
		if slices.ContainsFunc(strings.Fields(level.needs), lacks) {
			break
		}
		levels = slices.Insert(levels, 0, level.name)
	}
	return levels
}
