package export

import (
	"slices"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/why"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/output/view"
	"github.com/uprobe/uprobe/internal/text"
)

const otherKeysFrame = "[other keys]"

// wallClock is the flame graph of all the time that the slow calls took, for pprof, folded and html.
// A path is a key, a function, the stack below that, and last what the thread did there.
type wallClock struct {
	*view.Explainer
	run   *run
	paths *treeEncoder
	// findings is nil until the run has ended.
	findings []why.Finding
	// states has the state of each frame that ends a path, by its name.
	states map[string]why.State
}

func newWallClock(r *run) (*wallClock, error) {
	explainer, err := view.NewExplainer(r.table, r.progress, view.Options{Min: r.options.Min, By: r.options.Grouping.By})
	if err != nil {
		return nil, err
	}
	paths := &treeEncoder{run: r, tree: aggregate.NewTree(r.table, aggregate.FrameNames{})}
	return &wallClock{Explainer: explainer, run: r, paths: paths, states: map[string]why.State{}}, nil
}

// settle builds the tree, once the run has ended.
func (w *wallClock) settle() {
	w.findings = w.Analysis().Findings()
	for i := range w.findings {
		found := &w.findings[i]
		keys := slices.Clip(w.keyFrames(found))
		for j := range found.Causes {
			share := &found.Causes[j]
			path := w.appendStack(keys, w.run.labels[found.Func], w.run.table.Funcs[found.Func], share.Stack)
			path = append(path, w.stateFrames(share)...)
			w.states[path[len(path)-1].Name] = share.State
			w.paths.tree.AddTime(path, share.Time)
		}
	}
}

func (w *wallClock) label(frame model.Frame) aggregate.Label {
	if w.run.options.Format == Folded {
		return labelByName(frame)
	}
	return labelWithSource(frame)
}

// keyFrames returns a frame for each part of a key, and for a key that is a stack its callers.
func (w *wallClock) keyFrames(found *why.Finding) (path []aggregate.Label) {
	if found.Other {
		return []aggregate.Label{{Name: otherKeysFrame}}
	}
	dimensions := w.Dimensions()
	for i, part := range found.Key.Parts() {
		if dimensions[i].By != aggregate.ByStack {
			path = append(path, aggregate.Label{Name: keyFrame(&dimensions[i], part)})
		}
	}
	if !w.run.options.Grouping.Has(aggregate.ByStack) {
		return path
	}
	stack := w.Analysis().KeyStack(found.Key)
	callers := stack.Frames()
	if len(callers) > 0 && callers[0].Func == w.run.table.Funcs[found.Func].Name {
		callers = callers[1:]
	}
	return w.appendFrames(path, callers, stack.Status())
}

// appendStack appends the traced function, and then the stack, which has that too unless it was left by a tail call.
func (w *wallClock) appendStack(path []aggregate.Label, name string, fn model.Func, stack *model.Stack) []aggregate.Label {
	frames, own := stack.Frames(), model.Frame{Path: fn.Path}
	if last := len(frames) - 1; last >= 0 && frames[last].Func == fn.Name {
		frames, own = frames[:last], frames[last]
	}
	label := w.label(own)
	label.Name = name
	return w.appendFrames(append(path, label), frames, stack.Status())
}

// appendFrames takes them innermost first.
func (w *wallClock) appendFrames(path []aggregate.Label, frames []model.Frame, status model.StackStatus) []aggregate.Label {
	if status != model.StackWhole {
		path = append(path, w.label(model.Frame{Func: aggregate.CutFrame(status)}))
	}
	for _, frame := range slices.Backward(frames) {
		path = append(path, w.label(frame))
	}
	return path
}

// stateFrames returns "[blocked on a lock]" and "[woken by compactor]", or the like.
// They have no ids and no counts, so that the graphs of two runs can be compared.
func (w *wallClock) stateFrames(share *why.Share) []aggregate.Label {
	cause := share.Cause
	cause.Other.Pid, cause.Other.Tid = 0, 0
	if cause.Other.Comm == model.GoroutineComm {
		cause.Other = model.Task{Comm: "a goroutine"}
	}
	words := intervalWords(w.Explainer, cause)
	switch {
	case share.Rest:
		words += ", other causes"
	case share.State == why.OnCPU && share.Samples == 0:
		words += ", not sampled"
	}
	frames := []aggregate.Label{{Name: "[" + words + "]"}}
	if waker := view.WakerWords(&cause); waker != "" {
		frames = append(frames, aggregate.Label{Name: "[" + waker + "]"})
	}
	return frames
}

func (w *wallClock) caveats() []string {
	lines := slices.Concat(w.Warnings(), w.paths.caveats())
	if slices.ContainsFunc(w.findings, func(found why.Finding) bool { return found.Missing.MayBeSlow }) {
		lines = append(lines, "There were too many keys to keep, so some may have more slow calls under "+otherKeysFrame)
	}
	return lines
}

// scope says which calls the graph is of.
func (w *wallClock) scope() string {
	var slow uint64
	var spent time.Duration
	for i := range w.findings {
		slow += w.findings[i].Slow
		spent += w.findings[i].Split.Sum()
	}
	return "the graph is of " + text.Count(slow, "slow call") + ", " + text.Duration(spent) + " in all"
}

func (w *wallClock) finish(end closing) error {
	switch w.run.options.Format {
	case Pprof:
		return w.writeProfile(end)
	case HTML:
		return w.writePage(end)
	default:
		writeFolded(w.run.w, w.paths.tree, closing{}) // lost events are no time
		return nil
	}
}

// writeProfile has a value for each state, besides their sum.
func (w *wallClock) writeProfile(end closing) error {
	tree, wall := w.paths.tree, timeSamples
	wall.name = "wall"
	kinds := []sampleKind{wall}
	for state := range why.State(len(why.Split{})) {
		kinds = append(kinds, sampleKind{state.String(), wall.unit, func(node *aggregate.Node) uint64 {
			if w.states[tree.Labels()[node.Label].Name] != state {
				return 0
			}
			return uint64(node.Self)
		}})
	}
	return writeProfile(w.run, tree, end, kinds, wall)
}
