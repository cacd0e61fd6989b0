package scheduler

import "maps"

// stackPointers has the latest that was sampled of each thread on a CPU.
type stackPointers map[int32]stackPointer

type stackPointer struct{ sp, time uint64 }

// note takes an observation of any kind. threads are those that are followed.
func (p stackPointers) note(seen *observation, threads map[int32]*thread) {
	isSample := seen.kind == clockSample || seen.kind == cpuSample && threads[seen.tid] != nil
	if !isSample || seen.sp == 0 {
		return
	}
	if len(p) > 2*len(threads) {
		maps.DeleteFunc(p, func(tid int32, _ stackPointer) bool { return threads[tid] == nil })
	}
	p[seen.tid] = stackPointer{seen.sp, seen.time}
}

// StackPointer returns the latest of a thread that has been passed on, and its time. Both are 0 until there is one.
// Only the sink may call it.
func (s *Source) StackPointer(tid int) (sp, time uint64, follows bool) {
	if s.tracker.threads[int32(tid)] == nil || s.events.registers == 0 {
		return 0, 0, false
	}
	latest := s.pointers[int32(tid)]
	return latest.sp, latest.time, true
}
