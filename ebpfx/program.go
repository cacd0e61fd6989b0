package ebpfx

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/linux/bpfsys"
	"github.com/uprobe/uprobe/internal/text/suggest"
)

// descriptor is an open BPF object.
type descriptor struct{ fd int }

func (d *descriptor) Close() error {
	fd := d.fd
	if fd < 0 {
		return nil
	}
	d.fd = -1
	return unix.Close(fd)
}

// ProgramSpec describes a program to load.
type ProgramSpec struct {
	// Name may hold letters, digits, "_" and ".". The kernel keeps 15 bytes of it.
	Name string
	Type ProgramType
	Code asm.Program
	// License must be compatible with the GPL for the program to call some helpers.
	License string
}

// Program is a loaded program.
type Program struct{ object descriptor }

// Load has the kernel verify and load a program. A refusal is a [*VerifierError].
// Like [NewMap], it may raise RLIMIT_MEMLOCK.
func Load(spec ProgramSpec) (*Program, error) {
	const firstLogSize, maxLogSize = 64 << 10, 16<<20 - 1
	action := "load the program " + spec.Name
	code, err := spec.Code.Assemble()
	if err != nil {
		return nil, fmt.Errorf("cannot %s: %w", action, err)
	}
	// Logging slows the verifier, so ask for a log only after a refusal.
	fd, err := bpfsys.LoadProgram(spec.Name, uint32(spec.Type), code, spec.License, nil)
	if err == nil {
		return &Program{descriptor{fd}}, nil
	}
	var log []byte
	for _, size := range []int{firstLogSize, maxLogSize} {
		log = make([]byte, size)
		fd, again := bpfsys.LoadProgram(spec.Name, uint32(spec.Type), code, spec.License, log)
		if again == nil {
			return &Program{descriptor{fd}}, nil
		}
		if !errors.Is(again, unix.ENOSPC) {
			break
		}
	}
	if log[0] != 0 {
		return nil, &VerifierError{Program: spec.Name, Log: unix.ByteSliceToString(log), Err: err}
	}
	if errors.Is(err, unix.EINVAL) && (spec.Type == RawTracepoint || spec.Type == Tracepoint) &&
		verifierObstacle(asm.KtimeGetNs, noTracing) == noTracing {
		return nil, noTracing.blocks(action, err)
	}
	return nil, failed(action, err, toTrace)
}

// FD returns the program's descriptor, which is valid until Close.
func (p *Program) FD() int { return p.object.fd }

// Close lets go of the program. The kernel keeps it for as long as it is attached.
func (p *Program) Close() error { return p.object.Close() }

// AttachRawTracepoint runs a [RawTracepoint] program at every hit of a tracepoint, until the result is
// closed. The name may have its group or a section name in front: "xdp_exception", "xdp:xdp_exception"
// and "raw_tracepoint/xdp/xdp_exception" are the same.
func (p *Program) AttachRawTracepoint(name string) (io.Closer, error) {
	name = bareTracepoint(name)
	fd, err := bpfsys.OpenRawTracepoint(name, p.FD())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, explain(err, "this kernel has no raw tracepoint %q%s", name, tracepointHint(name))
	case errors.Is(err, unix.EINVAL):
		return nil, explain(err, "cannot attach to %s: the program is of another type, "+
			"or reads more arguments than there are", name)
	case err != nil:
		return nil, failed("attach to "+name, err, toTrace)
	}
	return &descriptor{fd}, nil
}

func bareTracepoint(name string) string { return name[strings.LastIndexAny(name, "/:")+1:] }

func tracepointHint(name string) string {
	if strings.HasPrefix(name, "sys_enter_") || strings.HasPrefix(name, "sys_exit_") {
		return "; all system calls share sys_enter and sys_exit"
	}
	var names []string
	if dir := mountedEvents(); dir != "" {
		available, _ := os.ReadFile(filepath.Join(dir, "../available_events"))
		for _, event := range strings.Fields(string(available)) {
			if bare := bareTracepoint(event); bare != name && !strings.HasPrefix(event, "syscalls:") {
				names = append(names, bare)
			}
		}
	}
	if hint := suggest.Hint(suggest.Nearest(name, slices.Values(names))); hint != "" {
		return hint
	}
	return "; /sys/kernel/tracing/available_events lists the tracepoints"
}
