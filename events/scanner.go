package events

import (
	"bufio"
	"errors"
	"io"
	"strings"
)

// MaxLineLength bounds a line and its ending. The kernel's stop at 8 KiB. Of a
// longer line, a [Scanner] returns the start as [Unparsed] and Truncated.
const MaxLineLength = 64 << 10

// A Scanner parses the text of trace and trace_pipe, and that of "trace-cmd
// report" and "perf script". It yields one [Event] for every line, as soon as
// that line has been read. Two lines that were printed as one yield an Event
// each, with the same Number.
type Scanner struct {
	input    *bufio.Reader
	event    Event
	number   int
	overlong bool   // the rest of the last line is still to be skipped
	rest     string // a line that was printed on the end of the last
	err      error
}

// NewScanner returns a Scanner that reads from r.
func NewScanner(r io.Reader) *Scanner {
	return &Scanner{input: bufio.NewReaderSize(r, MaxLineLength)}
}

// Scan advances to the next line. It returns false at the end of the input or
// after a read error; see [Scanner.Err].
func (s *Scanner) Scan() bool {
	if s.rest != "" {
		s.take(s.rest)
		return true
	}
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
		s.number++
		if s.overlong {
			s.event = Event{Line: string(line), Number: s.number, CPU: -1, Truncated: true}
		} else {
			s.take(string(line))
		}
		return true
	}
	return false
}

// take parses the first line in text, and keeps any that follows it.
func (s *Scanner) take(text string) {
	e, end := &s.event, cutPoint(text)
	e.parse(text[:end])
	e.Truncated = e.Truncated || end < len(text)
	if e.Kind == UserStack && strings.HasPrefix(e.Body, "\t=> ") {
		// trace-cmd starts the first frame with no line break.
		end = strings.LastIndex(e.Line, e.Body)
		e.Line, e.Body = text[:end], ""
	}
	s.rest = text[end:]
	e.Number, e.Unterminated = s.number, s.err != nil && s.rest == ""
}

// cutPoint returns where a second line starts in text, or else its length. When
// a line overflows so narrowly that "[LINE TOO BIG]" does not fit either, the
// kernel leaves out both that and the line break.
func cutPoint(text string) int {
	const shortestCut = 4096 - len("[LINE TOO BIG]\n") - 1
	for at := shortestCut; at+commWidth < len(text); at++ {
		var next Event
		rest := text[at:]
		if rest[commWidth] == '-' && next.parseFromTask(rest[:min(len(rest), 2*maxTaskColumn)], commWidth) ||
			strings.HasPrefix(rest, "CPU:") && next.parseLost(strings.TrimSuffix(rest, "\r")) {
			return at
		}
	}
	return len(text)
}

// Event returns the current line. The next Scan overwrites it and its Args; the
// strings may be kept.
func (s *Scanner) Event() *Event { return &s.event }

// Buffered reports whether input has been read ahead. When none has, Scan may
// block, so it is the moment to flush any output.
func (s *Scanner) Buffered() bool { return s.rest != "" || s.input.Buffered() > 0 }

// Err returns the error that ended the scan, or nil if the input just ended.
func (s *Scanner) Err() error {
	if errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}
