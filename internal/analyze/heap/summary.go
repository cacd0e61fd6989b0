package heap

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/text"
)

func (a Amount) String() string {
	return text.Count(a.Bytes, "byte") + " in " + text.Count(a.Count, "block")
}

// Total says how much is outstanding, such as "96 bytes in 2 blocks outstanding at exit".
func (s *Snapshot) Total() string {
	total := s.Outstanding.String() + " outstanding"
	if s.Incomplete() {
		total = "At least " + total
	}
	if s.Older > 0 {
		total += " for " + s.Older.String() + " or more"
	}
	if s.AtExit {
		total += " at exit"
	}
	return total
}

// Headline is the first closing line of a run.
func (s *Snapshot) Headline() string {
	what := text.Count(s.Allocations, "allocation")
	var names []string
	for _, file := range s.Files {
		names = append(names, path.Base(file))
	}
	if len(names) > 0 {
		what += " by " + strings.Join(names, " and ")
	}
	return s.ofRecords().Headline(what)
}

// Warnings returns a sentence for each way in which the snapshot is less than the whole truth.
func (s *Snapshot) Warnings() []string {
	records := s.ofRecords()
	records.Lost = 0 // its advice is about filters
	lines := records.Warnings()
	add := func(applies bool, format string, args ...any) {
		if applies {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	add(s.Run.Lost > 0, "%s did not fit the kernel's buffer; trace with a larger --buffer", text.Count(s.Run.Lost, "event"))
	add(s.LastLoss != 0, "Only the last %s is covered: %v from before a loss may have been freed in it, and are withheld",
		text.Duration(time.Duration(s.Time-s.Since)), s.Withheld)
	add(s.Untracked.Count > 0, "%v were not followed, as the limit of %d blocks were outstanding; trace for a shorter time",
		s.Untracked, MaxBlocks)
	add(s.Unseen > 0, "The block could not be read in %s", text.Count(s.Unseen, "allocation"))
	add(s.Exited.Count > 0, "Left out: %v that other processes held when they exited", s.Exited)
	add(s.Silent > 0, "%s never called a probed allocator; if one has its own, name that file with --allocator",
		text.Count(s.Silent, "started program"))
	return lines
}

// ofRecords leaves out the counts of calls. One that does not return hands out no block, which is no news here.
func (s *Snapshot) ofRecords() calls.Totals { return calls.Totals{Stats: s.Run.Stats, End: s.Run.End} }
