// Package doctor finds out what works on this machine, and how to fix what does not.
package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model/diag"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// Status is a check's verdict.
type Status string

const (
	// OK means that it works.
	OK Status = "ok"
	// Warn means that tracing works, but something else does not or could not be checked.
	Warn Status = "warn"
	// Fail means that no uprobe can be used.
	Fail Status = "fail"
)

// Finding is the outcome of one check.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

func passed(check, detail string) Finding { return Finding{Check: check, Status: OK, Detail: detail} }

func warned(check, detail, fix string) Finding {
	return Finding{Check: check, Status: Warn, Detail: detail, Fix: fix}
}

func failed(check, detail, fix string) Finding {
	return Finding{Check: check, Status: Fail, Detail: detail, Fix: fix}
}

const asRoot = "run as root, with sudo"

// Examine checks the machine. It is given tracefs, or the reason why there is none.
func Examine(tfs *tracefs.FS, notFound error) []Finding {
	var findings []Finding
	if notFound != nil {
		findings = append(findings, noTracefs(notFound), lockdown(nil))
	} else {
		findings = append(findings, passed("tracefs", "mounted at "+tfs.Dir()))
		access := unix.Faccessat(unix.AT_FDCWD, tfs.Instance("").Path("uprobe_events"), unix.W_OK, unix.AT_EACCESS)
		findings = append(findings, uprobeEvents(access), permissions(tfs, access), lockdown(tfs))
		if _, err := tfs.Probes(); err == nil && access == nil {
			findings = append(findings, sharedEvents(tfs), tracingOn(tfs), deadRuns(tfs), perfRoute())
		}
	}
	findings = append(findings, pidNamespace(), panicOnWarn())
	for _, feature := range ebpfx.Features() {
		if feature.Missing == "" {
			findings = append(findings, passed(feature.Name, "works"))
		} else {
			findings = append(findings, warned(feature.Name, feature.Missing, feature.Fix))
		}
	}
	return findings
}

func noTracefs(why error) Finding {
	finding := failed("tracefs", withoutAdvice(why), "mount -t tracefs tracefs "+tracefs.DefaultDir)
	switch {
	case errors.Is(why, unix.ENODEV):
		finding.Fix = "boot a kernel with CONFIG_FTRACE=y and CONFIG_UPROBE_EVENTS=y"
	case os.Geteuid() != 0:
		finding.Fix = asRoot
	case errors.Is(why, fs.ErrPermission):
		finding.Fix = "in a container, grant CAP_SYS_ADMIN or bind-mount the host's " + tracefs.DefaultDir
	}
	return finding
}

// withoutAdvice says why there is no tracefs. What to do about it goes in the finding's Fix.
func withoutAdvice(why error) string {
	// The text of a mount that root could have made ends in the advice to be root.
	needsRoot := errors.Is(why, unix.EACCES) || errors.Is(why, unix.EPERM) && os.Geteuid() != 0
	var refusal *tracefs.Error
	if needsRoot && errors.As(why, &refusal) {
		return fmt.Sprintf("cannot %s: %v", refusal.Op, fs.ErrPermission)
	}
	return diag.WithoutHint(why).Error()
}

func uprobeEvents(access error) Finding {
	const check = "CONFIG_UPROBE_EVENTS"
	switch {
	case errors.Is(access, fs.ErrNotExist):
		return failed(check, "tracefs has no uprobe_events", "boot a kernel with CONFIG_UPROBE_EVENTS=y")
	case errors.Is(access, fs.ErrPermission):
		return warned(check, "cannot be checked without permission", asRoot)
	}
	return passed(check, "uprobe_events exists")
}

func permissions(tfs *tracefs.FS, access error) Finding {
	const check = "permissions"
	switch {
	case errors.Is(access, unix.EROFS):
		return failed(check, "tracefs is mounted read-only",
			"remount it read-write, or mount another and pass --tracefs")
	case errors.Is(access, fs.ErrPermission):
		const detail = "user %d may not write to tracefs; offset, symbols, vars, report and --dry-run still work"
		return failed(check, fmt.Sprintf(detail, os.Geteuid()), asRoot)
	}
	// Root owns whatever the kernel creates. Anyone else may be let in by gid= and chmod, which new files ignore.
	if access == nil && os.Geteuid() != 0 {
		err := tryInstance(tfs)
		if errors.Is(err, fs.ErrPermission) {
			const detail = "user %d may write to uprobe_events, but not to the new instances and events that tracing needs"
			return failed(check, fmt.Sprintf(detail, os.Geteuid()), asRoot)
		}
		if err != nil {
			return warned(check, err.Error(), "")
		}
	}
	return passed(check, "tracefs is writable")
}

// tryInstance creates an instance as a run does, writes to it, and removes it.
func tryInstance(tfs *tracefs.FS) error {
	instance := tfs.Instance(owner.NewName())
	held, err := owner.Take(tfs, instance.Name(), instance.Create().Apply)
	if err != nil {
		return err
	}
	defer held.Close()
	return errors.Join(instance.SetTracing(false).Apply(), instance.Remove().Apply())
}

// lockdown also asks tracefs, because securityfs is often not mounted.
func lockdown(tfs *tracefs.FS) Finding {
	const check = "lockdown"
	modes, _ := os.ReadFile("/sys/kernel/security/lockdown")
	// The file lists every mode, with the present one in brackets.
	_, mode, _ := strings.Cut(string(modes), "[")
	mode, _, _ = strings.Cut(mode, "]")
	refused := false
	if tfs != nil {
		_, err := tfs.Probes()
		refused = errors.Is(err, unix.EPERM)
	}
	switch {
	case mode == "confidentiality" || refused:
		return failed(check, "confidentiality mode forbids tracing, even to root",
			"boot with lockdown=integrity or lockdown=none")
	case mode == "integrity":
		return passed(check, "integrity mode, which allows uprobes")
	}
	return passed(check, "does not forbid tracing")
}

func sharedEvents(tfs *tracefs.FS) Finding {
	const check = "shared events"
	if shares, _ := tfs.SharesEvents(); !shares {
		return warned(check, "each probe needs its own event, and about 100 ms to remove",
			"trace few functions at a time, or use a newer kernel")
	}
	return passed(check, "many probes can share one event")
}

func tracingOn(tfs *tracefs.FS) Finding {
	const check = "tracing_on"
	if on, _ := tfs.Instance("").Tracing(); !on {
		return warned(check, "is 0, so probes made by add are not recorded", "uprobe on")
	}
	return passed(check, "is 1")
}

func deadRuns(tfs *tracefs.FS) Finding {
	const check = "leftovers"
	dead, err := owner.FindDead(tfs)
	for _, remains := range dead {
		remains.Close()
	}
	switch {
	case err != nil:
		return warned(check, err.Error(), "")
	case len(dead) > 0:
		return warned(check, text.Count(len(dead), "dead run")+" left probes or instances", "uprobe clean")
	}
	return passed(check, "none")
}

func perfRoute() Finding {
	const check = "one process only"
	err := perfevent.Usable()
	denied := errors.Is(err, fs.ErrPermission)
	advice := "use a newer kernel, or probe a private copy of the file"
	switch {
	case err == nil:
		return passed(check, "-p and -- COMMAND can spare other processes")
	case denied && os.Geteuid() != 0:
		return warned(check, "not known, as perf_event_open is denied to this user", "run `sudo uprobe doctor`")
	case denied:
		advice = "allow perf_event_open (CAP_SYS_ADMIN, and in any seccomp profile), or probe a private copy of the file"
	}
	return warned(check, err.Error()+"; others that use a probed file are slowed too", advice)
}

func pidNamespace() Finding {
	const check = "PID namespace"
	switch {
	case procs.InInitialNamespace():
		return passed(check, "the host's own")
	case perfevent.Usable() == nil:
		return warned(check, "nested: -p and -- COMMAND work, and other runs show the host's thread ids",
			"run on the host, or share its PID namespace")
	}
	return warned(check, "nested: -- COMMAND works, and -p does not", "run on the host, or share its PID namespace")
}

func panicOnWarn() Finding {
	const check = "panic_on_warn"
	if host.This().PanicsOnWarning() {
		return warned(check, "is set, so :string is refused", "use bounded strings, which are the default")
	}
	return passed(check, "is not set")
}
