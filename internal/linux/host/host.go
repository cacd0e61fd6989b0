// Package host answers the questions about a machine that decide where probes may go.
//
// The code that prepares a run reads files and asks a [Facts], and nothing else. So the same code serves
// a live run, a script for another machine, and a test that makes up its own answers.
package host

import (
	"os"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/procs"
)

// Facts is all that is known of the machine on which probes will run.
// A test can embed one in a struct and replace the answers that it cares about.
type Facts interface {
	Kernel
	Environment
	Processes
	Routes
	Scopes
}

// Kernel tells what the kernel and the processor do.
type Kernel interface {
	// Known is false for a script's machine, whose kernel and libraries need not be those of this one.
	Known() bool
	// Arch is the architecture, by Go's name for it.
	Arch() string
	// HasShadowStacks reports whether a process can be given a shadow stack.
	HasShadowStacks() bool
	// FiltersReturnProbes reports whether a seccomp filter can forbid the system call that ends an x86-64 return probe.
	FiltersReturnProbes() bool
	// ProbesLongNops reports whether a probe on x86-64's 10-byte nop fires, and does no harm.
	ProbesLongNops() bool
	// PanicsOnWarning reports whether a kernel warning is known to bring the machine down.
	PanicsOnWarning() bool
}

// Environment tells what a command would inherit, and which files its names and libraries would lead to.
type Environment interface {
	// Getenv is [os.Getenv].
	Getenv(name string) string
	// LookPath is [os/exec.LookPath].
	LookPath(command string) (string, error)
	// Find is [elfsym.Find].
	Find(name string) (string, error)
	// Libraries is [elfsym.File.Libraries]. It includes those of LD_PRELOAD and /etc/ld.so.preload.
	Libraries(file *elfsym.File) ([]string, error)
	// FindLibrary is [elfsym.File.FindLibrary].
	FindLibrary(program *elfsym.File, name string) (string, error)
}

// Processes tells of running processes. Where a method returns no error,
// a process that has ended or that we may not examine gives the zero value.
type Processes interface {
	// Runners returns the processes that have code of the file mapped.
	Runners(file *os.File) []int
	// Descendants returns the children of a process and theirs, nearest first.
	Descendants(pid int) []int
	// Program returns the path of the program that a process runs.
	Program(pid int) string
	// Environ returns the NAME=VALUE pairs that a process was started with.
	Environ(pid int) []string
	// UsesShadowStack reports whether a process has turned its shadow stack on.
	UsesShadowStack(pid int) bool
	// StartTime returns when a process began, in clock ticks since boot. With its id, that identifies it.
	StartTime(pid int) (uint64, error)
	// CodeFiles returns paths that open the files from which a process runs code.
	CodeFiles(pid int) ([]string, error)
	// MappingsOf returns the mappings that a process has of one file.
	MappingsOf(pid int, file *os.File) []procs.Mapping
	// AddressSpace returns all that a process has mapped.
	AddressSpace(pid int) (AddressSpace, error)
	// PathToMapped returns a path that leads to the very inode of a mapping, even a deleted one, or "".
	PathToMapped(mapping procs.Mapping) string
	// ReadMemory fills the buffer from an address of a process.
	ReadMemory(space AddressSpace, address uint64, buffer []byte) error
}

// AddressSpace is what a process has mapped, and how to read the paths of its files.
type AddressSpace struct {
	// Mappings is empty for a zombie and for a kernel thread. The other fields are then empty too.
	Mappings []procs.Mapping
	// Dir is its folder in /proc.
	Dir string
	// Root is a path that leads to its root folder, or "" if its files are ours.
	Root string
	// PathPrefix is what the kernel puts before the paths of its mappings, as for a chroot, or "".
	PathPrefix string
}

// This returns the facts of this machine. To answer FiltersReturnProbes or ProbesLongNops, it starts a child process once.
func This() Facts { return local{} }

// Cautious returns the facts of this machine as far as they can be had without starting a process.
// For the rest it assumes the worst.
func Cautious() Facts { return cautious{} }

// Unknown returns the facts for a script, which may run on another machine. It assumes the worst of the kernel.
// Names, files and processes are still looked up here, and the script checks that they are the same where it runs.
func Unknown() Facts { return unknown{} }

// OrCautious returns the facts, or [Cautious] for nil, so that options which leave them out are safe.
func OrCautious(facts Facts) Facts {
	if facts == nil {
		return Cautious()
	}
	return facts
}

type cautious struct{ local }

func (cautious) FiltersReturnProbes() bool { return true }
func (cautious) ProbesLongNops() bool      { return false }

type unknown struct{ cautious }

func (unknown) Known() bool           { return false }
func (unknown) HasShadowStacks() bool { return true }

// PanicsOnWarning is false because a script makes that test itself, where it runs.
func (unknown) PanicsOnWarning() bool { return false }
