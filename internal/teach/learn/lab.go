package learn

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"github.com/uprobe/uprobe/internal/attach/owner"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/linux/self"
	"github.com/uprobe/uprobe/internal/probe/target"
	"github.com/uprobe/uprobe/internal/run/sample"
	"github.com/uprobe/uprobe/tracefs"
)

// lab is what a lesson works with. It is a run like any other, so a killed lesson leaves nothing.
type lab struct {
	fs       *tracefs.FS
	name     string
	instance tracefs.Instance
	program  *sample.Program
	arch     *arch.Arch
	sites    map[string]*target.Site
	// live says that the commands are run, and not only shown.
	live bool
	// unfit is set by a lesson that this kernel cannot run.
	unfit error

	watchdog *owner.Watchdog
	lease    *os.File
	cleanups []func() error
}

func openLab(tfs *tracefs.FS) (l *lab, err error) {
	l = &lab{fs: tfs, live: tfs != nil, name: owner.NewName(), sites: map[string]*target.Site{}}
	if tfs == nil {
		l.fs = tracefs.At(tracefs.DefaultDir)
	}
	l.instance = l.fs.Instance(l.name)
	if l.program, err = sample.New(); err != nil {
		return nil, err
	}
	for _, function := range []string{sample.Greet, sample.Stepped, sample.Whence, sample.Grow, sample.Nap} {
		if l.sites[function], err = l.program.Site(function); err != nil {
			return nil, errors.Join(err, l.close())
		}
	}
	if l.arch, err = arch.For(l.sites[sample.Greet].File.ELF()); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

func (l *lab) close() (err error) {
	defer l.program.Close()
	for _, cleanup := range l.cleanups {
		err = errors.Join(err, cleanup())
	}
	if l.lease != nil {
		l.lease.Close()
	}
	if l.watchdog != nil {
		err = errors.Join(err, l.watchdog.Finish())
	}
	return err
}

// lacks reports whether the kernel is without a file of tracefs's top level. It is false if no one can look.
func (l *lab) lacks(file string) bool {
	_, err := os.Stat(l.fs.Instance("").Path(file))
	return l.live && errors.Is(err, fs.ErrNotExist)
}

// typed writes a command as it is typed in tracefs's folder, with the lesson's two variables.
func (l *lab) typed(command string) string {
	lines := strings.Split(command, "\n")
	for i, line := range lines {
		before, rest, _ := strings.Cut(line, "'")
		if inside, after, _ := strings.Cut(rest, "'"); strings.Contains(inside, l.name) { // single quotes would hide the variable
			line = before + `"` + strings.ReplaceAll(inside, "$", `\$`) + `"` + after
		}
		lines[i] = strings.NewReplacer(" "+l.fs.Dir()+"/", " ", l.name, "$NAME", l.program.Path(), "$SAMPLE").Replace(line)
	}
	return strings.Join(lines, "\n")
}

func (l *lab) change(c tracefs.Change) command {
	return command{typed: l.typed(c.String()), run: func() (string, error) { return "", c.Apply() }}
}

// refused is a change that the lesson expects the kernel to turn down.
func (l *lab) refused(c tracefs.Change) command {
	return command{typed: l.typed(c.String()), run: func() (string, error) {
		var refusal *tracefs.Error
		if err := c.Apply(); !errors.As(err, &refusal) {
			return "", errors.Join(errors.New("the kernel did not refuse that"), err)
		}
		return "echo: write error: " + refusal.Err.Error(), nil
	}}
}

func (l *lab) createInstance() command {
	create := l.change(l.instance.Create())
	create.run = func() (_ string, err error) {
		if l.watchdog, err = owner.StartWatchdog(l.fs, l.name); err == nil {
			l.lease, err = owner.Take(l.fs, l.name, l.instance.Create().Apply)
		}
		return "", err
	}
	return create
}

func (l *lab) event(name string) tracefs.Event { return tracefs.Event{Group: l.name, Name: name} }

func (l *lab) probe(name, function string, args ...tracefs.Arg) tracefs.Probe {
	return tracefs.Probe{Event: l.event(name), Path: l.program.Path(), Offset: uint64(l.sites[function].Offset), Args: args}
}

func (l *lab) define(p tracefs.Probe) command { return l.change(l.fs.Define(p)) }

// enable switches one event, or with "" all of the lesson's.
func (l *lab) enable(name string, on bool) command {
	return l.change(l.instance.Enable(l.event(name), on))
}

// read shows a file of the instance through a pipeline, of which keep is the Go.
func (l *lab) read(file, pipeline string, keep func(lines []string) []string) command {
	return l.readPath(l.instance.Path(file), pipeline, keep)
}

func (l *lab) readPath(path, pipeline string, keep func(lines []string) []string) command {
	cat := command{typed: "cat" + l.typed(" "+path), run: func() (string, error) {
		content, err := os.ReadFile(path)
		return string(content), err
	}}
	return piped(cat, pipeline, keep)
}

func (l *lab) cat(file string) command {
	return l.read(file, "", func(lines []string) []string { return lines })
}

// events shows the buffer without its header.
func (l *lab) events() command {
	return l.read("trace", " | grep -v '^#'", without("#"))
}

// ours shows the lines of a top-level file that hold a word.
func (l *lab) ours(file, word string) command {
	return l.readPath(l.fs.Instance("").Path(file), " | grep "+l.typed(word), matching(func(line string) bool { return strings.Contains(line, word) }))
}

func matching(match func(string) bool) func([]string) []string {
	return func(lines []string) (kept []string) {
		for _, line := range lines {
			if match(line) {
				kept = append(kept, line)
			}
		}
		return kept
	}
}

// without drops the lines that start with a prefix.
func without(prefix string) func([]string) []string {
	return matching(func(line string) bool { return !strings.HasPrefix(line, prefix) })
}

func last(n int) func([]string) []string {
	return func(lines []string) []string { return lines[max(len(lines)-n, 0):] }
}

// piped sends a command's output through a pipeline, of which keep is the Go.
func piped(c command, pipeline string, keep func(lines []string) []string) command {
	return command{typed: c.typed + pipeline, run: func() (string, error) {
		out, err := c.run()
		if err != nil {
			return out, err
		}
		return strings.Join(keep(strings.Split(strings.TrimSuffix(out, "\n"), "\n")), "\n"), nil
	}}
}

func (l *lab) sample(args ...string) command {
	words := l.program.Command(args...)
	return command{typed: l.typed(strings.Join(words, " ")), run: func() (string, error) { return output(exec.Command(words[0], words[1:]...)) }}
}

// uprobe runs this program again. Arguments that start with $ are looked up only then.
func (l *lab) uprobe(variables map[string]string, args ...string) command {
	return command{typed: l.typed("uprobe " + strings.Join(args, " ")), run: func() (string, error) {
		expanded := make([]string, len(args))
		for i, arg := range args {
			expanded[i] = os.Expand(arg, func(name string) string { return variables[name] })
		}
		return output(self.Command("uprobe", expanded...))
	}}
}

func output(cmd *exec.Cmd) (string, error) {
	cmd.Stdin = strings.NewReader("") // there may be no /dev/null
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s failed: %w", strings.Join(cmd.Args, " "), err)
	}
	return string(out), err
}

func harmless(c command) command {
	c.harmless = true
	return c
}
