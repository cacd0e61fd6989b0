package ring

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/model"
)

func TestSamplesLeaveTheQueueAsTheyEntered(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	q, err := newReadAhead(&attachment{options: PerfOptions{Sampling: model.Sampling{StackPointer: 1, Insist: true}}})
	check(t, err)
	defer q.close()
	memory := make([]byte, 3*stackSpan)
	var want []model.Sample
	for range 500 {
		memory[random.IntN(len(memory))]++
		sp := random.IntN(2 * stackSpan)
		registers := binary.NativeEndian.AppendUint64(make([]byte, 8), uint64(sp))
		sample := model.Sample{
			Registers: append(registers, memory[:8]...), Stack: slices.Clone(memory[sp:][:random.IntN(MaxStackBytes)]),
		}
		want = append(want, sample)
		q.add(&model.Record{Data: []byte("data"), Sample: &sample}, task{tid: random.Uint32N(40)})
	}
	got := 0
	check(t, q.drain(func(record *model.Record) error {
		if !bytes.Equal(record.Sample.Registers, want[got].Registers) {
			t.Fatalf("the registers of sample %d changed", got)
		}
		if !bytes.Equal(record.Sample.Stack, want[got].Stack) {
			t.Fatalf("the stack of sample %d changed", got)
		}
		got++
		return nil
	}))
	if got != len(want) {
		t.Errorf("got %d samples, want %d", got, len(want))
	}
}

func TestALoopsHitsTakeLittleRoomInTheQueue(t *testing.T) {
	const frames, frameBytes = 16, 64
	var queued batch
	shadow, stack := make([]byte, shortCopyBytes), make([]byte, shortCopyBytes)
	for frame := range frames {
		stack[frame*frameBytes]++
	}
	if size := queued.addChanges(shadow, stack); size != frames*(changeOffset+changeWord) {
		t.Errorf("a word in each of %d frames took %d bytes", frames, size)
	}
	if size := queued.addChanges(shadow, stack); size != 0 {
		t.Errorf("the same stack again took %d bytes", size)
	}
}

func TestLongCopiesPauseOnlyWhileHitsAreFastAndShallow(t *testing.T) {
	var now uint64
	th := thrift{pause: func(bool) error { return nil }}
	hits := func(count int, apart time.Duration, needed int) (paused bool) {
		for range count {
			now += uint64(apart)
			check(t, th.saw(&model.Sample{Needed: needed}, now))
		}
		return th.paused
	}
	if hits(3*pauseAfterHits, time.Millisecond, 100) {
		t.Error("slow hits paused them")
	}
	if !hits(3*pauseAfterHits, time.Microsecond, 100) {
		t.Error("fast hits did not pause them")
	}
	if hits(1000, time.Millisecond, 100) {
		t.Error("they stayed paused once the hits were slow")
	}
	hits(3*pauseAfterHits, time.Microsecond, 100)
	if hits(1, time.Microsecond, shortCopyBytes+1) {
		t.Error("they stayed paused after a deep stack")
	}
	if hits(3*pauseAfterHits, time.Microsecond, 100) {
		t.Error("they were paused again after a deep stack")
	}
}
