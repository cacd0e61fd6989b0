package learn

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
)

// background is a run of the sample program that lasts until the lesson ends, and answers in lines.
type background struct {
	lab     *lab
	cmd     *exec.Cmd
	input   io.Writer
	answers *bufio.Reader
}

func (l *lab) newBackground(args ...string) *background {
	words := l.program.Command(args...)
	return &background{lab: l, cmd: exec.Command(words[0], words[1:]...)}
}

func (b *background) typed() string { return b.lab.typed(strings.Join(b.cmd.Args, " ")) }

// start returns the program's first line.
func (b *background) start() (string, error) {
	input, inErr := b.cmd.StdinPipe()
	out, outErr := b.cmd.StdoutPipe()
	b.cmd.Stderr = os.Stderr
	if err := errors.Join(inErr, outErr, b.cmd.Start()); err != nil {
		return "", err
	}
	b.lab.cleanups = append(b.lab.cleanups, func() error {
		defer b.cmd.Wait() //nolint:errcheck // Ctrl-C ends it too
		return input.Close()
	})
	b.input, b.answers = input, bufio.NewReader(out)
	return b.answer()
}

// ask sends an empty line, and returns the answer.
func (b *background) ask() (string, error) {
	if _, err := io.WriteString(b.input, "\n"); err != nil {
		return "", err
	}
	return b.answer()
}

func (b *background) answer() (string, error) {
	line, err := b.answers.ReadString('\n')
	if errors.Is(err, io.EOF) {
		err = errors.New("the sample program ended early")
	}
	return line, err
}
