package scheduler

import "testing"

func TestStackPointersComeFromSamplesOnACPUAndGoWithTheirThreads(t *testing.T) {
	threads := map[int32]*thread{1: {}, 2: {}}
	s := Source{events: &eventSet{registers: 1}, tracker: &tracker{threads: threads}, pointers: stackPointers{}}
	s.pointers.note(&observation{kind: clockSample, tid: 1, time: 10, sp: 0x1000}, threads)
	s.pointers.note(&observation{kind: wakerSample, tid: 1, time: 20, sp: 0x2000}, threads)
	for tid := int32(100); tid < 200; tid++ { // none of these is followed any longer
		s.pointers.note(&observation{kind: clockSample, tid: tid, time: 30, sp: 0x3000}, threads)
	}
	if len(s.pointers) > 2*len(threads)+1 {
		t.Errorf("%d are kept", len(s.pointers))
	}
	type answer struct {
		sp, time uint64
		follows  bool
	}
	for tid, want := range map[int]answer{1: {0x1000, 10, true}, 2: {follows: true}, 199: {}} {
		var got answer
		if got.sp, got.time, got.follows = s.StackPointer(tid); got != want {
			t.Errorf("thread %d: %+v", tid, got)
		}
	}
}
