package heap

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/sorting"
)

// Row is the blocks that were allocated from one stack.
type Row struct {
	Stack *model.Stack
	Amount
	// Oldest is the age of the first of them.
	Oldest time.Duration
}

func (r *Row) merge(other Row) {
	r.add(other.Amount)
	r.Oldest = max(r.Oldest, other.Oldest)
}

// Snapshot is what is outstanding at one time.
//
// While any process that has used the allocator runs, it covers those that do, as the memory of the others is gone.
// After that, it covers what each held when it exited.
type Snapshot struct {
	// Rows has the most bytes first, and Outstanding is their sum.
	Rows        []Row
	Outstanding Amount
	AtExit      bool
	// Exited is what was left out because its process has exited.
	Exited Amount
	// Silent counts the programs that began during the run, and called none of the probed functions.
	Silent uint64
	// Files are those whose functions have handed out blocks.
	Files []string
	Totals
	// Time is when it was taken, and it knows the blocks from Since on: the start of the run, or its last loss.
	Time, Since uint64
	// Older is the least age of its blocks.
	Older time.Duration
	// Run is what had become of the run's records by then.
	Run calls.Totals
}

// Incomplete reports whether blocks may be missing. Those that it has are outstanding all the same.
func (s *Snapshot) Incomplete() bool { return s.LastLoss != 0 || s.Untracked.Count+s.Unseen > 0 }

// Snapshot adds the blocks up, and leaves the ledger as it is.
func (l *Ledger) Snapshot(now uint64) Snapshot {
	s := Snapshot{Totals: l.totals, Silent: l.processes.silent, Files: l.files(), Time: now, Older: l.older}
	running, exited := map[*origin]Row{}, maps.Clone(l.processes.retired)
	anyRuns, anyExited := false, len(exited) > 0
	for _, p := range l.processes.byPid {
		switch {
		case p.isSilent():
			s.Silent++
		case p.exitedAt == 0:
			anyRuns = true
			l.addUp(running, p, now)
		default:
			anyExited = true
			l.addUp(exited, p, now)
		}
	}
	s.AtExit = anyExited && !anyRuns
	if s.AtExit {
		running, exited = exited, nil
	}
	for _, row := range exited {
		s.Exited.add(row.Amount)
	}
	s.Rows = ranked(running)
	for _, row := range s.Rows {
		s.Outstanding.add(row.Amount)
	}
	return s
}

// addUp adds the blocks of a process that are old enough. They stop ageing when it exits.
func (l *Ledger) addUp(sums map[*origin]Row, p *process, now uint64) {
	now = cmp.Or(p.exitedAt, now)
	for _, b := range p.blocks {
		age := time.Duration(now - min(b.born, now))
		if age >= l.older {
			row := sums[b.origin]
			row.merge(Row{Amount: Amount{1, b.size}, Oldest: age})
			sums[b.origin] = row
		}
	}
}

func (l *Ledger) files() (paths []string) {
	for fn, allocated := range l.allocated {
		if allocated && !slices.Contains(paths, l.funcs[fn].Path) {
			paths = append(paths, l.funcs[fn].Path)
		}
	}
	return paths
}

// ranked joins the stacks that read alike, and sorts the rows.
func ranked(sums map[*origin]Row) (rows []Row) {
	byText := map[string]Row{}
	for origin, sum := range sums {
		text := spell(origin.stack)
		row := byText[text]
		row.Stack = origin.stack
		row.merge(sum)
		byText[text] = row
	}
	for _, text := range slices.Sorted(maps.Keys(byText)) { // so that ties keep one order
		rows = append(rows, byText[text])
	}
	sorting.Stable(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(b.Count, a.Count))
	})
	return rows
}

// spell leaves out the addresses of named frames, which differ from process to process.
func spell(stack *model.Stack) string {
	var text []byte
	for _, frame := range stack.Frames() {
		text = fmt.Appendf(text, "%s\x00%s\x00%s\x00%d\x00%t\x00", frame, frame.Path, frame.File, frame.Line, frame.Inlined)
	}
	return string(append(text, stack.Status()...))
}
