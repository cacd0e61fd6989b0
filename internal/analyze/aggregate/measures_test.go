package aggregate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/uprobe/uprobe/internal/model"
)

func TestBars(t *testing.T) {
	for name, c := range map[string]struct {
		numbers []int64
		want    []Bar
	}{
		"nothing":       {nil, nil},
		"zero and one":  {[]int64{1, 0, 1}, []Bar{{0, 1, 1}, {1, 2, 2}}},
		"a gap":         {[]int64{4, 7, 16}, []Bar{{4, 8, 2}, {8, 16, 0}, {16, 32, 1}}},
		"a smaller one": {[]int64{16, 4, 8}, []Bar{{4, 8, 1}, {8, 16, 1}, {16, 32, 1}}},
		"the largest":   {[]int64{math.MaxInt64}, []Bar{{1 << 62, 1 << 63, 1}}},
	} {
		var h Histogram[int64]
		for _, n := range c.numbers {
			h.Add(n)
		}
		if got := h.Bars(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestHistogramMatchesASortedList(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var h Histogram[int64]
		var sum int64
		all := make([]int64, 1+random.IntN(500))
		for i := range all {
			all[i] = int64(random.Uint64() >> (10 + random.IntN(55)))
			h.Add(all[i])
			sum += all[i]
		}
		slices.Sort(all)
		if got, want := [...]int64{h.Min, h.Max, h.Sum}, [...]int64{all[0], all[len(all)-1], sum}; got != want {
			t.Fatalf("seed %d: the minimum, maximum and sum are %d, want %d", seed, got, want)
		}
		for _, percent := range []int{50, 90, 99} {
			got, want := h.Percentile(uint64(percent)), all[(len(all)*percent+99)/100-1]
			if math.Abs(float64(got-want)) > PercentileError*float64(want) {
				t.Fatalf("seed %d: p%d is %d, want %d", seed, percent, got, want)
			}
		}
	}
}

func TestLossesKeepUnknownSizesApart(t *testing.T) {
	var losses Losses
	for _, count := range []int64{3, -1, 4} {
		losses.Add(model.Loss{Count: count})
	}
	if want := (Losses{Events: 7, UnsizedGaps: 1}); losses != want {
		t.Errorf("got %+v, want %+v", losses, want)
	}
}

func TestTimelineMergesSpansAsItGrows(t *testing.T) {
	var timeline Timeline
	timeline.AddEvent(0)
	timeline.AddEvent(3)
	timeline.AddGap(4)
	timeline.AddEvent(200)
	spans, length := timeline.Spans(300)
	if length != 4 {
		t.Errorf("a span is %d ns, want 4", length)
	}
	want := make([]Span, 300/4+1)
	want[0].Events, want[1].Gaps, want[200/4].Events = 2, 1, 1
	if !slices.Equal(spans, want) {
		t.Errorf("got %v, want %v", spans, want)
	}
}
