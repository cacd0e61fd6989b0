package goroutines

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/model"
)

const (
	pid                 = 10
	traced, other, gOfM = 0xa, 0xb, 0xc
)

// A script plays a run's part. Its samples hold the names of their functions in place of a stack.
type script struct {
	*Follower
	t       *testing.T
	now     uint64
	inCall  bool
	changes []string
}

func stackOf(names string) *model.Stack {
	var frames []model.Frame
	for name := range strings.FieldsSeq(names) {
		frames = append(frames, model.Frame{Func: name, File: "a.go"})
	}
	return model.NewStack(frames, model.StackWhole)
}

func (s *script) InCall(in int, goroutine uint64) bool {
	return s.inCall && in == pid && goroutine == traced
}

func (*script) Unwind(_ int, _ uint64, sample *model.Sample) *model.Stack {
	return stackOf(string(sample.Stack))
}

func (s *script) Change(c *model.StateChange) error {
	kinds := map[model.ChangeKind]string{
		model.Ran: "ran", model.Preempted: "preempted", model.Blocked: "blocked", model.Woken: "woken",
		model.Gone: "gone", model.Missed: "missed",
	}
	line := fmt.Sprint(kinds[c.Kind], " ", c.Reason, " ", c.Waker.Comm)
	if c.Waker.Goroutine != 0 {
		line += fmt.Sprintf(" %x in %s", c.Waker.Goroutine, c.WakerStack.Frames()[0].Func)
	}
	for _, delay := range c.Delays {
		line += fmt.Sprint(" after ", delay.Duration)
	}
	if c.Pid != pid || c.Goroutine != traced {
		s.t.Errorf("%+v", c)
	}
	s.changes = append(s.changes, strings.Join(strings.Fields(line), " "))
	return nil
}

func (s *script) ok(err error) {
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *script) step(tid int, role model.Role, goroutine uint64, stack string) {
	s.now++
	hit := model.Hit{Probe: &model.Probe{Role: role}, Time: s.now, Pid: pid, Tid: tid}
	hit.Slots.Order, hit.Slots.At = binary.LittleEndian, []int{0, 8}
	hit.Slots.Data = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, goroutine), gOfM)
	s.ok(s.Step(&hit, &model.Sample{Registers: []byte{0}, Stack: []byte(stack)}))
}

func (s *script) thread(tid int, kind model.ChangeKind, reason model.WaitReason) {
	s.now++
	s.ok(s.ThreadChange(&model.StateChange{Kind: kind, Time: s.now, Pid: pid, Tid: tid, Reason: reason}))
}

func TestFollowsAGoroutineThatEntersACallOnThread11(t *testing.T) {
	for name, c := range map[string]struct {
		play func(*script)
		want string
	}{
		"it moves to another thread, and the first one's waits are no longer its own": {func(s *script) {
			s.step(11, model.RolePark, traced, "runtime.gopark runtime.chanrecv main.f")
			s.thread(11, model.Blocked, model.OnLock)
			s.step(12, model.RoleWake, other, "main.send")
			s.step(13, model.RoleWake, other+8, "main.elsewhere")
			s.step(12, model.RoleReady, traced, "")
			s.step(12, model.RoleRun, traced, "")
			s.thread(12, model.Blocked, model.OnDisk)
		}, "blocked channel, woken goroutine b in main.send, ran after 1ns, blocked disk"},
		"a waker counts for one goroutine only": {func(s *script) {
			s.step(11, model.RolePark, traced, "runtime.gopark net.(*conn).Read main.f")
			s.step(12, model.RoleWake, other, "main.send")
			s.step(12, model.RoleReady, other+8, "")
			s.step(12, model.RoleReady, traced, "")
		}, "blocked network, woken [go runtime]"},
		"the scheduler is no goroutine": {func(s *script) {
			s.step(11, model.RoleSuspend, traced, "")
			s.step(12, model.RoleWake, gOfM, "runtime.goready")
			s.step(12, model.RoleReady, traced, "")
		}, "blocked GC, woken [go runtime]"},
		"it finds no processor after a system call": {func(s *script) {
			s.thread(11, model.Blocked, model.OnPipe)
			s.thread(11, model.Ran, "")
			s.step(11, model.RoleYield, traced, "")
			s.thread(11, model.Blocked, model.OnLock)
			s.step(12, model.RoleRun, traced, "")
		}, "blocked pipe, ran, preempted, ran after 2ns"},
		"it leaves unseen": {func(s *script) {
			s.step(11, model.RoleRun, other, "")
			s.thread(11, model.Blocked, model.OnLock)
		}, "missed"},
		"hits are lost": {func(s *script) {
			s.ok(s.Lost(s.now))
			s.thread(11, model.Blocked, model.OnLock)
		}, "missed"},
		"it is parked when one thread exits, and then the process": {func(s *script) {
			s.step(11, model.RolePark, traced, "")
			s.thread(11, model.Gone, "")
			s.step(12, model.RoleReady, traced, "")
			s.thread(pid, model.Gone, "")
		}, "blocked, woken [go runtime], gone"},
		"its call has returned": {func(s *script) {
			s.inCall = false
			s.step(11, model.RolePark, traced, "")
			if len(s.followed)+len(s.onThread) > 0 {
				s.t.Error("it is still followed")
			}
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := &script{t: t}
			s.Follower = NewFollower(s)
			s.ok(s.Enter(&model.Hit{Pid: pid, Tid: 11, Goroutine: traced}))
			s.inCall = true
			c.play(s)
			if got := strings.Join(s.changes[1:], ", "); s.changes[0] != "ran" || got != c.want {
				t.Errorf("got %q, want ran and then %q", s.changes, c.want)
			}
		})
	}
}

func TestReasonsComeFromTheLibraryAlone(t *testing.T) {
	for names, want := range map[string]model.WaitReason{
		"runtime.gopark runtime.semacquire1 sync.(*RWMutex).RLock main.f":           model.OnMutex,
		"runtime.gopark internal/poll.(*fdMutex).rwlock net.(*conn).Write main.f":   model.OnMutex,
		"runtime.gopark runtime.semacquire1 sync.(*WaitGroup).Wait main.f":          model.OnWaitGroup,
		"runtime.gopark sync.runtime_notifyListWait sync.(*Cond).Wait main.f":       model.OnCondition,
		"runtime.gopark runtime.chanrecv runtime.gcStart runtime.mallocgc main.f":   model.OnGC,
		"runtime.gopark runtime.selectgo net/http.(*Transport).getConn net.Dial":    model.OnSelect,
		"runtime.gopark main.parksByLinkname sync.(*Mutex).Lock runtime.gcAnything": "",
	} {
		if got := reasonOf(stackOf(names)); got != want {
			t.Errorf("%s: got %q, want %q", names, got, want)
		}
	}
}
