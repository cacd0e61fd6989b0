package export

import (
	"time"

	"github.com/uprobe/uprobe/internal/analyze/why"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/view"
)

const (
	// maxPageCauses is how many causes are listed for a group or a call. The flame graph has them all.
	maxPageCauses = 12
	// maxStackText bounds the text of a cause's stack.
	maxStackText = 600
)

// These types are what why.js reads. A state is a [why.State], and times are nanoseconds.

type pageWhy struct {
	StateWords [len(why.Split{})]string `json:"stateWords"`
	// FrameStates has the state of each frame that ends a path.
	FrameStates map[string]why.State `json:"frameStates"`
}

type pageFinding struct {
	Title       string        `json:"title"`
	Headline    string        `json:"headline"`
	CalledAs    string        `json:"calledAs,omitempty"`
	Slow        uint64        `json:"slow"`
	Split       why.Split     `json:"split"`
	Others      uint64        `json:"others"`
	OthersSplit why.Split     `json:"othersSplit"`
	Median      time.Duration `json:"median"`
	Shares      []pageShare   `json:"shares"`
}

type pageCause struct {
	State      why.State `json:"state"`
	Words      string    `json:"words"`
	Stack      string    `json:"stack,omitempty"`
	Waker      string    `json:"waker,omitempty"`
	WakerStack string    `json:"wakerStack,omitempty"`
}

type pageShare struct {
	pageCause
	Time  time.Duration `json:"time"`
	Calls uint64        `json:"calls,omitempty"`
	// Under says that the stack is that of a caller, whose many small causes are added up.
	Under bool `json:"under,omitempty"`
}

type pageTimeline struct {
	slowCall
	// Finding is an index into the findings.
	Finding int         `json:"finding"`
	Name    string      `json:"name"`
	Split   why.Split   `json:"split"`
	Shares  []pageShare `json:"shares"`
	// Intervals each have their start within the call, their length, and an index into Causes.
	Intervals [][3]uint64 `json:"intervals"`
	Causes    []pageCause `json:"causes"`
}

func (w *wallClock) writePage(end closing) error {
	data := w.run.pageData(end)
	data.Timed, data.Why = true, &pageWhy{StateWords: w.StateWords(), FrameStates: w.states}
	findings := func(yield func(pageFinding) bool) {
		for i := range w.findings {
			if !yield(w.findingData(&w.findings[i])) {
				return
			}
		}
	}
	timelines := func(yield func(pageTimeline) bool) {
		for i := range w.findings {
			for _, call := range w.findings[i].Calls {
				if !yield(w.timelineData(i, call)) {
					return
				}
			}
		}
	}
	return writePage(w.run, data, w.paths.tree, func() error {
		if err := writeList(w.run, "findings", findings); err != nil {
			return err
		}
		return writeList(w.run, "timelines", timelines)
	})
}

func (w *wallClock) findingData(found *why.Finding) pageFinding {
	data := pageFinding{
		Title: w.Title(found), Headline: w.Headline(found), Slow: found.Slow, Split: found.Split,
		Others: found.Others, OthersSplit: found.OthersSplit, Median: found.Median, Shares: w.sharesData(found.Causes),
	}
	if !found.Other {
		data.CalledAs = stackText(w.Analysis().KeyStack(found.Key))
	}
	return data
}

func (w *wallClock) timelineData(finding int, call *why.Call) pageTimeline {
	data := pageTimeline{
		Finding: finding, Name: w.run.label(&call.Entry), Split: call.Split, Shares: w.sharesData(call.Causes),
		Intervals: [][3]uint64{},
	}
	w.run.describe(&data.slowCall, &call.Call)
	indexes := map[why.Cause]int{}
	for _, interval := range call.Intervals {
		index, known := indexes[interval.Cause]
		if !known {
			index = len(data.Causes)
			indexes[interval.Cause] = index
			data.Causes = append(data.Causes, causeData(&interval.Cause, intervalWords(w.Explainer, interval.Cause)))
		}
		start := interval.Start - min(interval.Start, call.Entry.Time)
		data.Intervals = append(data.Intervals, [3]uint64{start, uint64(interval.Duration()), uint64(index)})
	}
	return data
}

func (w *wallClock) sharesData(causes []why.Share) []pageShare {
	shares := why.Gather(causes, maxPageCauses)
	data := make([]pageShare, min(len(shares), maxPageCauses))
	for i := range data {
		share := &shares[i]
		data[i] = pageShare{pageCause: causeData(&share.Cause, w.GatheredWords(share)), Time: share.Time}
		data[i].Under = share.Places > 0
		if !share.Rest {
			data[i].Calls = share.Calls
		}
	}
	return data
}

func causeData(cause *why.Cause, words string) pageCause {
	return pageCause{
		State: cause.State, Words: words, Stack: stackText(cause.Stack),
		Waker: view.WakerWords(cause), WakerStack: stackText(cause.OtherStack),
	}
}

func stackText(stack *model.Stack) string {
	if stack == nil {
		return ""
	}
	return string(shorten([]byte(view.StackWords(stack)), maxStackText))
}
