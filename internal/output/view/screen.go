package view

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"unicode/utf8"

	"golang.org/x/term"
)

// Room is the size of a terminal. The zero value stands for a file or a pipe, which has no bounds.
type Room struct{ Width, Height int }

// RoomOf measures a terminal, which may be nil.
func RoomOf(terminal *os.File) Room {
	if terminal == nil {
		return Room{}
	}
	width, height, err := term.GetSize(int(terminal.Fd()))
	if err != nil || width < 2 || height < 2 {
		return Room{Width: 80, Height: 24}
	}
	return Room{Width: width, Height: height}
}

// screen replaces one page with the next, leaving what is above it alone.
// Errors stay in the writer until it is flushed.
type screen struct {
	w        *bufio.Writer
	terminal *os.File
	lines    int
}

// Redraws reports whether the view is a live table, which needs a terminal whose cursor can be moved.
func (o Options) Redraws() bool {
	return (o.Kind == Count || o.Kind == Latency) && !o.JSON && o.Terminal != nil && os.Getenv("TERM") != "dumb"
}

func (s *screen) size() Room { return RoomOf(s.terminal) }

func (s *screen) erase() {
	if s.lines > 0 {
		// The first line is cleared alone: tmux takes clearing from the top as a reason to save the page.
		fmt.Fprintf(s.w, "\r\x1b[%dA\x1b[K\x1b[B\x1b[J\x1b[A", s.lines)
	}
	s.lines = 0
}

func (s *screen) draw(page []byte, room Room) {
	// A wrapped line would spoil the count of lines, and wide characters can outrun the cut below.
	const wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
	s.erase()
	fmt.Fprint(s.w, wrapOff)
	for line := range bytes.Lines(page) {
		if s.lines == room.Height-1 {
			break
		}
		line = bytes.TrimSuffix(line, []byte("\n"))
		if utf8.RuneCount(line) > room.Width {
			fmt.Fprintf(s.w, "%.*s…\n", room.Width-1, line)
		} else {
			fmt.Fprintf(s.w, "%s\n", line)
		}
		s.lines++
	}
	fmt.Fprint(s.w, wrapOn)
}
