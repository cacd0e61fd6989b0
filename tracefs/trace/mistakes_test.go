package trace_test

import (
	"context"
	"errors"
	"testing"

	"github.com/uprobe/uprobe/tracefs/trace"
)

func TestAnEndedContextIsMatchedByTheError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	notTracefs := t.TempDir()
	_, err := trace.Start(ctx, trace.Spec{Binary: ticker.Copy(t), Sites: []string{"tick"}, Tracefs: notTracefs})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it to match context.Canceled", err)
	}
}
