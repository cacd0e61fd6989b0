package aggregate

// timelineSpans is the most spans that a timeline has.
const timelineSpans = 128

// Timeline counts events in equal spans of time, which double whenever the run outgrows them.
// Its times are nanoseconds since the start of the run. The zero value is empty.
type Timeline struct {
	spans [timelineSpans]Span
	// lengthBits is the log2 of a span's length.
	lengthBits int
}

// Span is a stretch of a [Timeline].
type Span struct{ Events, Gaps uint64 }

// AddEvent counts a hit or a call.
func (t *Timeline) AddEvent(time uint64) { t.spanAt(time).Events++ }

// AddGap counts a loss of events.
func (t *Timeline) AddGap(time uint64) { t.spanAt(time).Gaps++ }

// Spans returns the spans up to the end of the run, and the length of each.
func (t *Timeline) Spans(end uint64) (spans []Span, length uint64) {
	t.spanAt(end)
	return t.spans[:end>>t.lengthBits+1], 1 << t.lengthBits
}

func (t *Timeline) spanAt(time uint64) *Span {
	for time>>t.lengthBits >= timelineSpans {
		t.doubleSpans()
	}
	return &t.spans[time>>t.lengthBits]
}

func (t *Timeline) doubleSpans() {
	var merged [timelineSpans]Span
	for i, span := range t.spans {
		merged[i/2].Events += span.Events
		merged[i/2].Gaps += span.Gaps
	}
	t.spans = merged
	t.lengthBits++
}
