package session

import (
	"fmt"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/attach/semaphore"
)

// raiseSemaphores sees to the USDT semaphores that the probes' definitions leave out.
func (s *Session) raiseSemaphores() (err error) {
	var files []semaphore.File
	for _, file := range s.layout.Files() {
		if addresses := s.manualSemaphores(file); len(addresses) > 0 {
			files = append(files, semaphore.File{File: file, Library: !file.IsProgram(), Semaphores: addresses})
		}
	}
	if len(files) == 0 {
		return nil
	}
	if !s.config.Scope.HasProcesses() {
		return fmt.Errorf("the USDT semaphores of %s can be raised only with -p or a command", files[0].Path())
	}
	processes := s.processes()
	processes.Tids = nil // any thread may load a library
	if s.keeper, err = semaphore.Raise(processes, files); err != nil {
		return fmt.Errorf("cannot raise the USDT semaphores of %s, which the kernel cannot count: %w", files[0].Path(), err)
	}
	s.notef("The kernel cannot count the USDT semaphores of %s, so they are raised with ptrace. "+
		"No debugger can attach to the traced processes meanwhile.", files[0].Path())
	return nil
}

func (s *Session) manualSemaphores(file *elfsym.File) []elfsym.Address {
	var addresses []elfsym.Address
	for _, probe := range s.layout.Probes {
		if usdt := probe.Site.USDT; usdt != nil && usdt.ManualSemaphore != 0 && probe.Site.File.File == file {
			addresses = append(addresses, usdt.ManualSemaphore)
		}
	}
	return addresses
}

func (s *Session) lowerSemaphores() {
	if s.keeper != nil {
		s.keeper.Lower()
	}
}
