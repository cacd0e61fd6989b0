package session

import "github.com/uprobe/uprobe/internal/linux/procs"

// Processes returns the traced ones, and whether their records carry the ids of our own PID namespace.
func (s *Session) Processes() (processes procs.Scope, localIDs bool) {
	return s.processes(), s.stream.LocalIDs
}
