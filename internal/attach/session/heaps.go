package session

import "errors"

// watchHeaps asks for the forks and exits that begin and end heaps, if the run is on an allocator.
// Only perf tells of those and of execs, and only it stops all events at one instant, so that no last free is missed.
func (s *Session) watchHeaps() error {
	if !s.table.Heap {
		return nil
	}
	if s.stream.Family == nil || !s.stream.HasPids {
		return errors.New("finding leaks needs perf_event_open, which is not available here; `uprobe doctor` says why")
	}
	s.stream.Family.ReportLives()
	return nil
}
