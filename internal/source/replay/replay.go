// Package replay opens whatever `uprobe report` is given, a recording or saved text, as one kind of source.
package replay

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/source/recording"
	"github.com/uprobe/uprobe/internal/source/savedtext"
	"github.com/uprobe/uprobe/internal/text/textfile"
)

// Source is a run that has been saved.
type Source struct {
	Table *model.Table
	Names model.Names
	// Options is what a recording knows about its run; for text, nothing.
	recording.Options
	// Notes are for stderr: lines that were skipped, an early end. They are complete after Replay.
	Notes []string

	name  string
	input *input
	feed  func(model.Sink) (model.End, error)
}

// Open tells the kind of the file by its contents. It does not close the file.
// progress, unless nil, is told of each read; total is 0 if unknown.
func Open(ctx context.Context, file *os.File, progress func(done, total int64)) (*Source, error) {
	s := &Source{name: file.Name()}
	var err error
	if s.input, err = newInput(ctx, file, progress); err == nil {
		err = s.open()
	}
	if err != nil {
		s.Close()
		return nil, s.failed(err)
	}
	return s, nil
}

func (s *Source) failed(err error) error { return fmt.Errorf("cannot read %s: %w", s.name, err) }

func (s *Source) open() error {
	const signature = 4
	r := bufio.NewReaderSize(s.input, readSize)
	head, _ := r.Peek(signature) // an error comes again with the next read
	if len(head) == 0 {
		if _, err := r.ReadByte(); !errors.Is(err, io.EOF) {
			return err
		}
		return errors.New("it is empty")
	}
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		unpacked, err := textfile.Gunzip(r)
		if err != nil {
			return err
		}
		r = bufio.NewReaderSize(unpacked, readSize)
		head, _ = r.Peek(signature)
	}
	if len(head) > 0 && string(head) == recording.Magic[:len(head)] {
		return s.openRecording(r)
	}
	return s.openText(r)
}

func (s *Source) openRecording(r io.Reader) error {
	s.input.onePass()
	reader, err := recording.NewReader(r)
	if err != nil {
		return err
	}
	s.Table, s.Names, s.Options, s.feed = reader.Table, reader.Names(), reader.Options, reader.Replay
	return nil
}

func (s *Source) openText(r io.Reader) error {
	clean, err := textfile.NewReader(r)
	if err != nil {
		return err
	}
	text, err := savedtext.Survey(clean)
	switch {
	case err == nil:
	case text != nil && errors.Is(err, io.ErrUnexpectedEOF):
		s.Notes = append(s.Notes, "the gzip data is truncated; all before that is shown")
	default:
		return err
	}
	s.Table, s.Names, s.Notes = text.Table(), text.Names(), append(text.Notes(), s.Notes...)
	s.feed = func(sink model.Sink) (model.End, error) {
		if err := s.input.rewind(); err != nil {
			return model.End{}, err
		}
		clean, err := textfile.NewReader(s.input)
		if err != nil {
			return model.End{}, err
		}
		return model.End{}, text.Replay(clean, sink)
	}
	return nil
}

// Pipeline returns the sink that passes the run to an output, up to limit hits or calls unless that is 0.
func (s *Source) Pipeline(output pipeline.Output, limit uint64) (*pipeline.Pipeline, error) {
	return pipeline.New(s.Table, s.Names, output, limit)
}

// Replay feeds the sink once and closes it, even if the source is damaged. An early end is only a note,
// as nothing that the file holds is left out; damage in the middle is an error.
func (s *Source) Replay(sink model.Sink) error {
	watched := &watchedSink{Sink: sink}
	end, err := s.feed(watched)
	var damage *recording.Damage
	switch {
	case errors.Is(err, model.ErrEnough):
		err = nil
	case watched.err != nil:
		return watched.err
	case errors.As(err, &damage) && damage.Cut:
		s.Notes, err = append(s.Notes, damage.Error()+"; all before that is shown"), nil
	case damage != nil:
		err = fmt.Errorf("%s: %w; all before that is shown", s.name, err)
	case err != nil:
		err = s.failed(err)
	}
	return errors.Join(sink.Close(end), err)
}

// Close frees what the source keeps of a pipe.
func (s *Source) Close() {
	if s.input != nil {
		s.input.close()
	}
}

// watchedSink tells the sink's errors from the source's.
type watchedSink struct {
	model.Sink
	err error
}

func (w *watchedSink) Record(record *model.Record) error {
	w.err = w.Sink.Record(record)
	return w.err
}

func (w *watchedSink) Process(event model.ProcessEvent) error {
	w.err = w.Sink.Process(event)
	return w.err
}

func (w *watchedSink) Idle(now uint64) error {
	w.err = w.Sink.Idle(now)
	return w.err
}
