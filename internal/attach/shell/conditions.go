package shell

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/uprobe/uprobe/internal/attach/steps"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/probe/pack"
	"github.com/uprobe/uprobe/internal/text"
	"github.com/uprobe/uprobe/tracefs"
)

// Digest returns the SHA-256 of a file's contents, as sha256sum prints it.
func Digest(file *os.File) (string, error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, info.Size())); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// HasContents is the condition that the file at path has that [Digest].
func HasContents(path, digest string) steps.Condition {
	return steps.Condition{
		Test: fmt.Sprintf(`[ "$(sha256sum < %s)" = '%s  -' ]`, text.ShellQuote(path), digest),
		Otherwise: "sha256sum does not show " + path + " to be the file that this script was made for, " +
			"and its probes could corrupt any other",
	}
}

// probedFile is a file in which a script defines probes, as it was analysed.
type probedFile struct{ path, digest string }

func probedFiles(list []steps.Step) ([]probedFile, error) {
	var files []probedFile
	seen := map[string]bool{}
	for _, step := range list {
		file, path := step.Do.File()
		if file == nil || seen[path] {
			continue
		}
		seen[path] = true
		digest, err := Digest(file)
		if err != nil {
			return nil, err
		}
		files = append(files, probedFile{path, digest})
	}
	return files, nil
}

func haveContents(files []probedFile) (conditions []steps.Condition) {
	for _, file := range files {
		conditions = append(conditions, HasContents(file.path, file.digest))
	}
	return conditions
}

// FileConditions returns the conditions that the files in which the steps define probes are the ones that were analysed.
func FileConditions(list []steps.Step) ([]steps.Condition, error) {
	files, err := probedFiles(list)
	return haveContents(files), err
}

// KernelConditions returns what the probes need of the kernel. Shared says that they rely on [tracefs.FS.SharesEvents].
func KernelConditions(tfs *tracefs.FS, probes []tracefs.Probe, shared bool) []steps.Condition {
	file := func(name string) string { return text.ShellQuote(tfs.Instance("").Path(name)) }
	conditions := []steps.Condition{{
		Test:      "[ -w " + file("uprobe_events") + " ]",
		Otherwise: "this script needs root, and a kernel with CONFIG_UPROBE_EVENTS=y",
	}}
	if shared {
		conditions = append(conditions, steps.Condition{
			Test:      "grep -q imm-value " + file("README"),
			Otherwise: "this kernel's probes take no immediate values; prepare the script on a kernel like it",
		})
	}
	if slices.ContainsFunc(probes, pack.HasUnboundedString) {
		conditions = append(conditions, steps.Condition{
			Test:      fmt.Sprintf(`[ "$(cat %s)" = 0 ]`, host.PanicOnWarnFile),
			Otherwise: pack.ErrStringMayPanic.Error(),
		})
	}
	return conditions
}

// IsProcess is the condition that an id still names the process that it names now, and so on this very machine.
func IsProcess(pid int) (steps.Condition, error) {
	started, err := host.This().StartTime(pid)
	if err != nil {
		return steps.Condition{}, err
	}
	const test = `[ "$(sed -n '$s/.*) //p' /proc/%d/stat | cut -d ' ' -f %d)" = %d ]`
	return steps.Condition{
		Test:      fmt.Sprintf(test, pid, host.StartTimeField, started),
		Otherwise: fmt.Sprintf("process %d is not the one that this script was made for", pid),
	}, nil
}
