package ebpfx

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/linux/bpfsys"
	"github.com/uprobe/uprobe/tracefs"
)

// Feature is one thing that this package needs.
type Feature struct {
	Name string
	// Missing says why the feature does not work here, and Fix what to do. Both are empty if it works.
	Missing, Fix string
}

// Features reports on bpf(2) itself, the privileges, raw tracepoints, ring buffers, the XDP and
// scheduler tracepoints, and inspection. It asks only questions that the kernel answers with a
// refusal, so nothing is loaded, attached or listed.
func Features() []Feature {
	syscall := syscallObstacle()
	raw := cmp.Or(syscall, toTrace())
	ring := raw
	if raw == (obstacle{}) {
		raw = verifierObstacle(asm.KtimeGetNs, noTracing)
		ring = cmp.Or(raw, verifierObstacle(asm.RingbufOutput, noRingBuffers))
	}
	_, err := bpfsys.Maps.Open(0) // no object has this id
	feature := func(name string, o obstacle) Feature { return Feature{name, o.missing, o.fix} }
	return []Feature{
		feature("bpf(2)", syscall),
		feature("BPF privileges", toTrace()),
		feature("raw tracepoints", raw),
		feature("BPF ring buffers", ring),
		feature("XDP tracepoints", cmp.Or(raw, tracepointObstacle("xdp/xdp_exception", "/proc/net", noXDP))),
		feature("scheduler tracepoints", cmp.Or(ring, tracepointObstacle("sched/sched_switch", "/", noTracing))),
		feature("BPF inspection", cmp.Or(syscall, diagnose(err, toInspect))),
	}
}

func syscallObstacle() obstacle {
	const noSuchCommand = 1 << 20
	_, err := bpfsys.Call(noSuchCommand, new(uint64))
	switch {
	case errors.Is(err, unix.ENOSYS):
		return noSyscall
	// Older kernels answer EPERM to any call without privileges.
	case errors.Is(err, fs.ErrPermission) && toTrace() == (obstacle{}):
		return forbidden
	}
	return obstacle{}
}

// verifierObstacle shows the verifier a faulty program, and sees whether it objects to the helper or only to the fault.
func verifierObstacle(helper asm.Helper, absent obstacle) obstacle {
	const neverSet = asm.R9
	code, err := asm.Program{asm.Call(helper), asm.Mov(asm.R0, neverSet), asm.Exit()}.Assemble()
	if err != nil {
		return obstacle{missing: err.Error()}
	}
	buffer := make([]byte, 4096)
	_, err = bpfsys.LoadProgram("", uint32(RawTracepoint), code, "", buffer)
	switch log := unix.ByteSliceToString(buffer); {
	case log == "":
		return cmp.Or(diagnose(err, toTrace), absent)
	case strings.Contains(log, "unknown func"), strings.Contains(log, "invalid func"),
		strings.Contains(log, "cannot use helper"):
		return absent
	}
	return obstacle{}
}

// tracepointObstacle looks for an event in tracefs. Where that cannot be read it looks for
// the subsystem instead, whose tracepoints are in every kernel that has raw tracepoints.
func tracepointObstacle(event, subsystem string, absent obstacle) obstacle {
	evidence := subsystem
	if dir := mountedEvents(); dir != "" {
		evidence = filepath.Join(dir, event)
	}
	if _, err := os.Stat(evidence); errors.Is(err, fs.ErrNotExist) {
		return absent
	}
	return obstacle{}
}

// mountedEvents returns tracefs's events folder, or "" if none can be read. It mounts nothing.
func mountedEvents() string {
	if mount, err := tracefs.Find(); err == nil {
		if dir := filepath.Join(mount.Dir(), "events"); unix.Access(dir, unix.R_OK) == nil {
			return dir
		}
	}
	return ""
}
