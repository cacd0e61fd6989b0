package session

import "context"

// untilOver returns a context that ends with the traced process, or after the run's duration.
func (s *Session) untilOver(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancel(parent)
	if s.Duration > 0 {
		ctx, stop = context.WithTimeout(parent, s.Duration)
	}
	go func() {
		switch {
		case s.command != nil:
			select {
			case <-s.command.Exited():
			case <-ctx.Done():
			}
			stop()
		case s.Pid != 0 && awaitExit(ctx, s.Pid):
			stop()
		}
	}()
	return ctx, stop
}
