package aggregate

// Merge adds the events of another row of the same query.
func (r *Row[D]) Merge(other *Row[D]) {
	r.Counts.merge(&other.Counts)
	r.Times.merge(&other.Times)
	r.Sum.merge(&other.Sum)
	r.weight = addWeights(r.weight, other.weight)
	if r.Distribution != nil {
		r.Distribution.merge(other.Distribution)
	}
	if r.Latency != nil {
		r.Latency.merge(other.Latency)
	}
}

func (c *Counts) merge(other *Counts) {
	c.Hits += other.Hits
	c.Jumps += other.Jumps
	c.Approximate += other.Approximate
	c.Returned += other.Returned
	c.Inflated += other.Inflated
	c.Untimed += other.Untimed
	c.Unfinished += other.Unfinished
}

func (t *Times) merge(other *Times) {
	t.Total += other.Total
	t.Self += other.Self
	t.SelfAtMost = t.SelfAtMost || other.SelfAtMost
}

func (l *Latency[D]) merge(other *Latency[D]) {
	l.Durations.Merge(&other.Durations)
	l.Unreturned.merge(other.Unreturned)
	for _, call := range other.Slowest {
		if l.isSlow(call.Duration, l.keep) {
			*l.insertSlow(call.Duration, l.keep) = call
		}
	}
}

// Merge adds the numbers of another.
func (h *Histogram[N]) Merge(other *Histogram[N]) {
	if other.Count == 0 {
		return
	}
	if h.Count == 0 {
		h.Min, h.firstOctave = other.Min, other.firstOctave
	}
	h.Count += other.Count
	h.Min, h.Max = min(h.Min, other.Min), max(h.Max, other.Max)
	h.Sum += other.Sum
	for i, octave := range other.octaves {
		if octave == nil {
			continue
		}
		own := h.octaveOf(other.firstOctave + i)
		for bucket, count := range octave {
			own[bucket] += count
		}
	}
}
