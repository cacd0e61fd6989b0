package recording

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/modeltest"
)

// changeKeeper is the sink that keeps each change of state.
type changeKeeper struct {
	model.Sink
	changes []model.StateChange
}

func (k *changeKeeper) Record(record *model.Record) error {
	change := *record.Change
	change.Delays = append([]model.Delay(nil), change.Delays...)
	k.changes = append(k.changes, change)
	return nil
}

func TestChangesOfStateComeBackWhole(t *testing.T) {
	stack := model.NewStack([]model.Frame{{Address: 1, Func: "read", Path: "/lib/libc.so.6"}}, model.StackCopyTooSmall)
	other := model.Task{Pid: 8, Tid: 9, Comm: "other"}
	changes := []model.StateChange{
		{Kind: model.Watched, Time: 10, Tid: 2},
		{Kind: model.Sampled, Time: 20, Pid: 1, Tid: 2},
		{Kind: model.Preempted, Time: 30, Pid: 1, Tid: 2, Stack: stack},
		{Kind: model.Ran, Time: 40, Pid: 1, Tid: 2, Delays: []model.Delay{{Duration: 3, Quota: "/pod"}, {Duration: 4, Rival: other}}},
		{Kind: model.Blocked, Time: 50, Pid: 1, Tid: 2, Goroutine: 0xc000, Stack: stack, Reason: model.OnPipe},
		{Kind: model.ChangesLost, Time: 70, Until: 80},
		{Kind: model.Woken, Time: 60, Pid: 1, Tid: 2, Waker: other, WakerStack: stack},
		{Kind: model.Gone, Time: 90, Pid: 1, Tid: 2},
	}
	var file bytes.Buffer
	sink, err := pipeline.New(modeltest.Pairs("f"), modeltest.NoNames{}, NewWriter(&file, Options{}), 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range changes {
		err = errors.Join(err, sink.Record(&model.Record{Time: change.Time, Change: &change}))
	}
	if err := errors.Join(err, sink.Close(model.End{})); err != nil {
		t.Fatal(err)
	}
	reader, err := NewReader(&file)
	if err != nil {
		t.Fatal(err)
	}
	var kept changeKeeper
	if _, err := reader.Replay(&kept); err != nil || !reflect.DeepEqual(kept.changes, changes) {
		t.Errorf("got %+v, %v", kept.changes, err)
	}
}
