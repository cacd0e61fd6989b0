package aggregate

import "github.com/uprobe/uprobe/internal/model"

const (
	frameIDBytes = 4
	// frameBytes is what a frame takes in a [stackKeys], besides its strings.
	frameBytes = 200
)

// stackKeys packs stacks into parts of keys: a number for each frame, and the status.
//
// Two stacks are the same key when they read alike. So addresses, which differ from process to process, count only
// for frames without a name.
type stackKeys struct {
	frames []model.Frame
	ids    map[model.Frame]uint32
	bytes  int
	// parts holds "" for a stack that did not fit.
	parts model.StackCache[*model.Stack, string]
}

// appendPart reports false if the stack has a frame that is new, and there is no room for it.
func (s *stackKeys) appendPart(dst []byte, stack *model.Stack) (_ []byte, fits bool) {
	if stack == nil {
		return append(dst, byte(Missing)), true
	}
	part, found := s.parts.Get(stack)
	if !found {
		part = s.pack(stack)
		s.parts.Put(stack, part, stack.Size()+len(part))
	}
	return append(dst, part...), part != ""
}

func (s *stackKeys) pack(stack *model.Stack) string {
	part := packing.AppendUint32([]byte{byte(Stack)}, uint32(frameIDBytes*len(stack.Frames())))
	for _, frame := range stack.Frames() {
		id, fits := s.idOf(frame)
		if !fits {
			return ""
		}
		part = packing.AppendUint32(part, id)
	}
	part = packing.AppendUint32(part, uint32(len(stack.Status())))
	return string(append(part, stack.Status()...))
}

func (s *stackKeys) idOf(frame model.Frame) (id uint32, fits bool) {
	if frame.Func != "" {
		frame.Address = 0
	}
	if id, known := s.ids[frame]; known {
		return id, true
	}
	if s.bytes >= maxKeyBytes {
		return 0, false
	}
	if s.ids == nil {
		s.ids = map[model.Frame]uint32{}
	}
	id = uint32(len(s.frames))
	s.frames = append(s.frames, frame)
	s.ids[frame] = id
	s.bytes += frameBytes + len(frame.Func) + len(frame.File)
	return id, true
}

// Stack returns the stack in one of the table's keys, or nil if the key has none.
func (t *Table[D]) Stack(key Key) *model.Stack {
	for _, part := range key.Parts() {
		if part.Kind != Stack {
			continue
		}
		frames := make([]model.Frame, 0, len(part.Text)/frameIDBytes)
		for ids := []byte(part.Text); len(ids) > 0; ids = ids[frameIDBytes:] {
			frames = append(frames, t.stacks.frames[packing.Uint32(ids)])
		}
		return model.NewStack(frames, model.StackStatus(part.Status))
	}
	return nil
}
