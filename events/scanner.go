package events

import (
	"bufio"
	"errors"
	"io"
)

// MaxLineLength bounds a line and its ending. The kernel's stop at 8 KiB. Of a
// longer line, a [Scanner] returns the start as [Unparsed] and Truncated.
const MaxLineLength = 64 << 10

// A Scanner parses the text of trace and trace_pipe, and that of "trace-cmd
// report" and "perf script". It yields one [Event] for every line, as soon as
// that line has been read.
type Scanner struct {
	input    *bufio.Reader
	event    Event
	number   int
	overlong bool // the rest of the last line is still to be skipped
	err      error
}

// NewScanner returns a Scanner that reads from r.
func NewScanner(r io.Reader) *Scanner {
	return &Scanner{input: bufio.NewReaderSize(r, MaxLineLength)}
}

// Scan advances to the next line. It returns false at the end of the input or
// after a read error; see [Scanner.Err].
func (s *Scanner) Scan() bool {
	for s.err == nil {
		line, err := s.input.ReadSlice('\n')
		skip := s.overlong
		s.overlong = err != nil && errors.Is(err, bufio.ErrBufferFull)
		if !s.overlong {
			s.err = err
		}
		if skip || len(line) == 0 {
			continue
		}
		if err == nil {
			line = line[:len(line)-1]
		}
		if s.overlong {
			s.event = Event{Line: string(line), CPU: -1, Truncated: true}
		} else {
			s.event.parse(string(line))
		}
		s.number++
		s.event.Number, s.event.Unterminated = s.number, s.err != nil
		return true
	}
	return false
}

// Event returns the current line. The next Scan overwrites it and its Args; the
// strings may be kept.
func (s *Scanner) Event() *Event { return &s.event }

// Buffered reports whether input has been read ahead. When none has, Scan may
// block, so it is the moment to flush any output.
func (s *Scanner) Buffered() bool { return s.input.Buffered() > 0 }

// Err returns the error that ended the scan, or nil if the input just ended.
func (s *Scanner) Err() error {
	if errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}
