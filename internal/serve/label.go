package serve

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/uprobe/uprobe/internal/text"
)

const (
	// other is the label of everything beyond a bound on series.
	other = "(other)"
	// maxLabelSize is in bytes. C++ names can run to many kilobytes, and every bucket repeats them.
	maxLabelSize = 512
)

// label makes any name valid UTF-8 of bounded length. Names that are cut keep apart by a checksum.
func label(name string) string {
	escaped := text.Escape(name)
	if len(escaped) <= maxLabelSize {
		return escaped
	}
	tail := fmt.Sprintf("...%08x", crc32.ChecksumIEEE([]byte(name)))
	return strings.ToValidUTF8(escaped[:maxLabelSize-len(tail)], "") + tail
}
