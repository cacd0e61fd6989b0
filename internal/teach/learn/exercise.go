package learn

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/text"
)

// keptSample is the path by which exercises know the sample program.
const keptSample = "./sample"

// ownInstance starts an exercise that works in tracefs by hand, in the folder $T.
func (l *lab) ownInstance() string {
	return "T=" + text.ShellQuote(l.fs.Instance("exercise").Path("")) + "; mkdir $T"
}

// exercise is the one thing to try with which a lesson ends.
type exercise struct {
	task     string
	commands []string
	// lack is why this kernel cannot do it, if that is known.
	lack error
}

func (e exercise) print(w io.Writer, kept bool) {
	fmt.Fprintln(w)
	if e.lack != nil {
		paragraph(w, fmt.Sprintf("To try as root on another machine, since %v: %s", e.lack, e.task))
	} else {
		paragraph(w, "To try, as root: "+e.task)
	}
	fmt.Fprintln(w)
	usesSample := slices.ContainsFunc(e.commands, func(c string) bool { return strings.Contains(c, keptSample) })
	if usesSample && !kept {
		fmt.Fprintln(w, "  $ uprobe learn --keep")
	}
	for _, c := range e.commands {
		fmt.Fprintf(w, "  $ %s\n", c)
	}
}

// KeepSample leaves the sample program in the current folder, as ./sample. It replaces nothing.
func KeepSample() error {
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	const mode = 0o755
	file, err := os.OpenFile(keptSample, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		if holds(keptSample, program) {
			return nil
		}
		return fmt.Errorf("%s exists and is not this version's sample program; remove it, or use another folder", keptSample)
	}
	if err != nil {
		return fmt.Errorf("cannot leave the sample program here: %w", err)
	}
	_, err = file.Write(program)
	// Under sudo a traced command runs as the caller, whom root's umask must not shut out.
	if err = errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return errors.Join(fmt.Errorf("cannot leave the sample program here: %w", err), os.Remove(keptSample))
	}
	return nil
}

func holds(path string, content []byte) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(content)) {
		return false
	}
	found, err := os.ReadFile(path)
	return err == nil && bytes.Equal(found, content)
}
