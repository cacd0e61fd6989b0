package decode

import "github.com/uprobe/uprobe/internal/model"

// lost passes on a record that stands for a gap.
func (d *Decoder) lost(record *model.Record, handler Handler) error {
	clear(d.rounds) // their landings may be among the lost
	if record.Lost > 0 {
		d.stats.Lost += uint64(record.Lost)
	} else {
		d.stats.UnsizedGaps++
	}
	return handler.Lost(model.Loss{Time: record.Time, CPU: record.CPU, Count: max(record.Lost, -1)})
}

// Process passes on news of a process: an exec as it is, and the kinds that hide hits as gaps of unknown size.
func (d *Decoder) Process(event model.ProcessEvent, handler Handler) error {
	switch event.Kind {
	case model.Exec:
		return handler.Exec(event)
	case model.Escape:
		d.stats.Escapes++
	case model.Untracked:
		d.stats.Untracked++
	default: // from a later uprobe
		return nil
	}
	d.stats.UnsizedGaps++
	return handler.Lost(model.Loss{Time: event.Time, CPU: -1, Count: -1, Cause: event.Kind, Pid: event.Pid})
}
