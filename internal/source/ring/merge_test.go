package ring

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/linux/perfevent"
	"github.com/uprobe/uprobe/internal/model"
)

// A script is a source that holds given records.
type script []model.Record

func (s *script) next(r *model.Record, _ bool) (bool, error) {
	if len(*s) == 0 {
		return false, nil
	}
	*r, *s = (*s)[0], (*s)[1:]
	return true, nil
}

func (s *script) pollFD() int  { return -1 }
func (s *script) close() error { return nil }

func scripted(t testing.TB, scripts ...script) *Reader {
	reader, err := newReader(perfevent.NewClock(), false)
	check(t, err)
	t.Cleanup(func() { check(t, reader.Close()) })
	for _, s := range scripts {
		reader.merge.add(&s)
	}
	return reader
}

func collect(into *[]model.Record) func(*model.Record) error {
	return func(r *model.Record) error {
		*into = append(*into, *r)
		return nil
	}
}

func TestMergeOrdersManyCPUs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, cpus := range []int{1, 2, 3, 256} {
		scripts := make([]script, cpus)
		var want, got []model.Record
		for time := range uint64(20000) {
			cpu := random.IntN(1 + random.IntN(cpus))
			want = append(want, model.Record{Time: time, CPU: cpu})
			scripts[cpu] = append(scripts[cpu], want[time])
		}
		check(t, scripted(t, scripts...).Drain(collect(&got)))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%d CPUs: the %d records differ from the %d made", cpus, len(got), len(want))
		}
	}
}

func TestWholeGapsCoverOtherCPUs(t *testing.T) {
	reader := scripted(t,
		script{{Time: 2}, {Time: 6, Lost: 10}, {Time: 6}},
		script{{Time: 1, CPU: 1}, {Time: 3, CPU: 1}, {Time: 5, CPU: 1}, {Time: 7, CPU: 1}})
	reader.WholeGaps = true
	var got []model.Record
	check(t, reader.Drain(collect(&got)))
	want := []model.Record{{Time: 1, CPU: 1}, {Time: 2}, {Time: 6, Lost: 12}, {Time: 6}, {Time: 7, CPU: 1}}
	if !reflect.DeepEqual(got, want) || reader.Lost() != 12 {
		t.Errorf("got %v, %d lost", got, reader.Lost())
	}
}

func TestRunHoldsBackTheFutureAndResumes(t *testing.T) {
	future := perfevent.NewClock().Now() + uint64(time.Hour)
	reader := scripted(t, script{{Time: 1}, {Time: 2}, {Time: future}})
	enough := errors.New("enough")
	if err := reader.Run(t.Context(), func(*model.Record) error { return enough }, nil); !errors.Is(err, enough) {
		t.Fatalf("got %v", err)
	}
	var got []model.Record
	ctx, cancel := context.WithCancel(t.Context())
	check(t, reader.Run(ctx, collect(&got), func() error { cancel(); return nil }))
	if len(got) != 1 {
		t.Fatalf("got %+v, want 1 record", got)
	}
	if got[0].Time != 2 {
		t.Errorf("its time is %v, want %v", got[0].Time, 2)
	}
	if complete := reader.Complete(); complete <= 2 || complete >= future {
		t.Errorf("complete until %d, want between 2 and %d", complete, future)
	}
}

func TestBusyReaderStillIdlesAndStops(t *testing.T) {
	backlog := make(script, 100_000)
	for i := range backlog {
		backlog[i].Time = uint64(i + 1)
	}
	reader := scripted(t, backlog)
	ctx, cancel := context.WithCancel(t.Context())
	var last uint64
	check(t, reader.Run(ctx, func(r *model.Record) error {
		last = r.Time
		time.Sleep(50 * time.Microsecond)
		return nil
	}, func() error { cancel(); return nil }))
	if last == uint64(len(backlog)) || reader.Complete() != last-1 {
		t.Errorf("stopped at %d, complete until %d", last, reader.Complete())
	}
}

func TestBufferSizes(t *testing.T) {
	got := []int{bufferKB(2), bufferKB(64), bufferKB(256), bufferKB(4096)}
	if want := []int{8192, 2048, 512, 512}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
