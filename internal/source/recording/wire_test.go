package recording

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

// fill gives every field a value of its own. Types that contain themselves stop at a depth.
func fill(v reflect.Value, depth int, last *int64) {
	*last++
	switch {
	case v.CanInt():
		v.SetInt(*last)
	case v.CanUint():
		v.SetUint(uint64(*last)%255 + 1)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprint("text", *last))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), depth, last)
		}
	case depth == 0:
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), depth-1, last)
	case v.Kind() == reflect.Map:
		key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, depth-1, last)
		fill(element, depth-1, last)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, element)
	default:
		if v.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		fill(v.Index(0), depth-1, last)
	}
}

// survives fills a value of the model, and checks that it comes back whole from the file format.
func survives[Model, Wire any](t *testing.T, to func(Model) Wire, from func(Wire) Model) {
	t.Helper()
	var original Model
	fill(reflect.ValueOf(&original).Elem(), 6, new(int64))
	if table, ok := any(original).(*model.Table); ok {
		table.Parsed = false // text is never recorded
		table.Cgroup = ""    // only a report sets it
	}
	encoded, err := json.Marshal(to(original))
	if err != nil {
		t.Fatal(err)
	}
	var wire Wire
	if err := json.Unmarshal(encoded, &wire); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(from(wire), original) {
		t.Errorf("a field of %T has no place in the file format, which holds %s", original, encoded)
	}
}

func TestEveryFieldOfTheModelIsStored(t *testing.T) {
	survives(t, tableToWire, tableFromWire)
	survives(t, processToWire, processFromWire)
	survives(t, endToWire, endFromWire)
}

// stackKeeper is the output that keeps the stack of each hit.
type stackKeeper struct {
	pipeline.Discard
	stacks []*model.Stack
}

func (*stackKeeper) Needs() model.Needs { return model.Needs{Stacks: true} }

func (k *stackKeeper) Hit(hit *model.Hit, _ *calls.Call) error {
	k.stacks = append(k.stacks, hit.Stack)
	return nil
}

// recordAndReplay records a hit with each stack, and returns the file and the stacks that come back from it.
func recordAndReplay(t *testing.T, stacks ...*model.Stack) ([]byte, []*model.Stack) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	table := Points("f")
	table.Stacks = true
	var file bytes.Buffer
	sink, err := pipeline.New(table, Names{}, NewWriter(&file, Options{}), 0)
	must(err)
	for _, stack := range stacks {
		record := Fetched{}.Record()
		record.Stacks = []model.ProbeStack{{Stack: stack}}
		must(sink.Record(record))
	}
	must(sink.Close(model.End{}))

	reader, err := NewReader(bytes.NewReader(file.Bytes()))
	must(err)
	var keeper stackKeeper
	sink, err = pipeline.New(reader.Table, reader.Names(), &keeper, 0)
	must(err)
	_, err = reader.Replay(sink)
	must(err)
	return file.Bytes(), keeper.stacks
}

func TestStacksAreStoredWholeAndOnce(t *testing.T) {
	inlined := model.Frame{Address: 1 << 47, Func: "inner", Path: "/bin/app", File: "app.c", Line: 12, Inlined: true}
	cut := model.NewStack([]model.Frame{inlined, {Address: 7}}, "no unwind table")
	whole := model.NewStack([]model.Frame{inlined}, model.StackWhole)
	want := []*model.Stack{cut, whole, nil, cut}
	file, got := recordAndReplay(t, want...)
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	if got[0] != got[3] {
		t.Error("a stack was stored twice")
	}
	if n := bytes.Count(file, []byte("inner")); n != 1 {
		t.Errorf("a name was stored %d times", n)
	}
}

func TestStacksOutlastForgetting(t *testing.T) {
	var want []*model.Stack
	for i := range 12 {
		frames := slices.Repeat([]model.Frame{{Func: fmt.Sprint("f", i)}}, maxFrames)
		want = append(want, model.NewStack(frames, model.StackWhole))
	}
	want = append(want, want[0])
	_, got := recordAndReplay(t, want...)
	if !reflect.DeepEqual(got, want) {
		t.Fatal("the stacks differ")
	}
	if got[0] == got[12] {
		t.Error("nothing was forgotten")
	}
}

func TestAnOverlongStackIsCutAndSaysSo(t *testing.T) {
	_, got := recordAndReplay(t, model.NewStack(make([]model.Frame, maxFrames+1), model.StackWhole))
	if status := got[0].Status(); status != tooManyFrames {
		t.Errorf("the status is %q", status)
	}
}

func TestLaterKindsOfEntryAreSkipped(t *testing.T) {
	const later, record = "\x80\x02\x03abc", "\x01\x00\x00\x00"
	n, err := count(craft(kindHead, `{"table":{},"later":1}`, kindData, later+record, kindTail, "{}"))
	if err != nil {
		t.Fatal(err)
	}
	if n != 1 {
		t.Errorf("%d records, want 1", n)
	}
}

func TestRefusesWhatWasNeverStored(t *testing.T) {
	for name, entry := range map[string]string{
		"a text":  "\x08\x01\x00",
		"a probe": "\x08\x00\x00\x09\x00\x00",
		"frames":  "\x08\x00\xff\xff\xff\xff\x0f",
	} {
		_, err := count(craft(kindHead, `{"table":{}}`, kindData, entry))
		if err == nil || !strings.Contains(err.Error(), "malformed entry") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
