package calls_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	. "github.com/uprobe/uprobe/internal/test/modeltest"
)

// The functions f and g are traced, and u is only jumped to.
const bodyF, bodyG, bodyU = 0x1000, 0x2000, 0x3000

// These are the sites of tailCalls.
const (
	enterF = iota
	resultF
	enterG
	resultG
	retF
	retG
	retU
	jumpFToG
	jumpFToU
	jumpFByPointer
	jumpFBySlot
	jumpGToF
	jumpGToU
	startU
	jumpUPushed
)

const (
	callSite, otherCallSite = 0x9010, 0x9020
	lazyStub                = 0x500
	abroadStart             = 0x7f0000000abc
)

func tailCalls() *model.Table {
	table := Pairs("f", "g")
	for id, body := range map[int]uint64{enterF: bodyF, enterG: bodyG} {
		entry, result := &table.Probes[id], &table.Probes[id+1]
		entry.Body, entry.Result, entry.ReturnAddress = body, id+1, "caller"
		result.Borrows, result.Fields, result.SharedReads = true, nil, []int{0}
	}
	ret := func(body uint64, own int) model.Probe {
		return model.Probe{
			Event: "e", Role: model.RoleRet, Body: body, SP: "sp", ReturnAddress: "caller",
			Result: own, Fields: []string{"n"}, SharedReads: []int{0},
		}
	}
	jump := func(body uint64, to model.Jump) model.Probe {
		return model.Probe{Event: "e", Role: model.RoleJump, Body: body, SP: "sp", ReturnAddress: "caller", Jump: &to}
	}
	table.Probes = append(table.Probes,
		ret(bodyF, resultF), ret(bodyG, resultG), ret(bodyU, 0),
		jump(bodyF, model.Jump{To: bodyG}), jump(bodyF, model.Jump{To: bodyU}), jump(bodyF, model.Jump{Field: "guard"}),
		jump(bodyF, model.Jump{Field: "guard", Unbound: lazyStub, Abroad: []uint64{abroadStart % 4096}}),
		jump(bodyG, model.Jump{To: bodyF}), jump(bodyG, model.Jump{To: bodyU}),
		model.Probe{Event: "e", Role: model.RoleBody, Body: bodyU, SP: "sp", ReturnAddress: "caller"},
		jump(bodyU, model.Jump{To: bodyG, Pushed: true}))
	return table
}

// step is one hit. Its stack pointer is 100 and its return address callSite, unless it says otherwise.
type step struct {
	site           int
	n              int64
	sp, to, caller uint64
}

func TestTailCalls(t *testing.T) {
	for name, c := range map[string]struct {
		steps []step
		want  string
	}{
		"through a function that is not traced": {
			[]step{{site: enterF, n: 1}, {site: jumpFToU}, {site: retU, n: 7}},
			"f1=f7",
		},
		"into one that is": {
			[]step{{site: enterF, n: 1}, {site: jumpFToG}, {site: enterG, n: 2}, {site: jumpGToU}, {site: retU, n: 7}},
			"f1/g2=g7 f1=f7",
		},
		"round a cycle": {
			[]step{{site: enterF, n: 1}, {site: jumpFToG}, {site: enterG, n: 2}, {site: jumpGToF}, {site: enterF, n: 3}, {site: retF, n: 7}},
			"f1/g2/f3=f7 f1/g2=g7 f1=f7",
		},
		"past an entry that the kernel filtered out": {
			[]step{{site: enterF, n: 1}, {site: jumpFToG}, {site: retG, n: 7}},
			"f1=f7",
		},
		"another caller's return": {
			[]step{{site: retU, n: 7}},
			"",
		},
		"a return inside the call": {
			[]step{{site: enterF, n: 1}, {site: jumpFToU}, {site: retU, n: 6, sp: 50}, {site: retU, n: 7}},
			"f1=f7",
		},
		"a return of a function that was not jumped to": {
			[]step{{site: enterF, n: 1}, {site: retU, n: 7}},
			"f1:no_return",
		},
		"a return to another caller after an exception": {
			[]step{{site: enterF, n: 1}, {site: jumpFToU}, {site: retU, n: 7, caller: otherCallSite}},
			"f1:no_return",
		},
		"the same call again after an exception": {
			[]step{{site: enterF, n: 1}, {site: jumpFToG}, {site: enterG, n: 2}, {site: enterF, n: 3}, {site: retF, n: 7}},
			"f1/g2:unwound f1:unwound f3=f7",
		},
		"the callee itself from the same call site after an exception": {
			[]step{{site: enterF, n: 1}, {site: jumpFToU}, {site: startU}, {site: startU}, {site: retU, n: 7}},
			"f1:unwound",
		},
		"a jump that pushes arguments, which the next function pops": {
			[]step{{site: enterF, n: 1}, {site: jumpFToU}, {site: startU}, {site: jumpUPushed, sp: 68}, {site: retG, n: 7, sp: 116}},
			"f1=f7",
		},
		"a return whose entry was not seen": {
			[]step{{site: retG, n: 7}},
			"?g7",
		},
		"a pointer to probed code": {
			[]step{{site: enterF, n: 1}, {site: jumpFByPointer, to: bodyU}, {site: retU, n: 7}},
			"f1=f7",
		},
		"a pointer to other code": {
			[]step{{site: enterG, n: 1}, {site: jumpGToF}, {site: enterF, n: 2}, {site: jumpFByPointer, to: 0x4000}, {site: retU, n: 7}},
			"g1/f2:untimed g1:untimed",
		},
		"a slot that is not bound yet": {
			[]step{{site: enterF, n: 1}, {site: jumpFBySlot, to: lazyStub}, {site: retU, n: 7}},
			"f1=f7",
		},
		"a slot that gets bound to other code": {
			[]step{{site: enterF, n: 1}, {site: jumpFBySlot, to: lazyStub}, {site: enterG, n: 2, caller: otherCallSite}, {site: retG, n: 7}},
			"f1:untimed g2=g7",
		},
		"a slot that another library took": {
			[]step{{site: enterF, n: 1}, {site: jumpFBySlot, to: abroadStart + 16}},
			"f1:untimed",
		},
		"a chain that a coroutine leaves and resumes": {
			[]step{
				{site: enterF, n: 1}, {site: jumpFToG}, {site: enterG, n: 2}, {site: jumpGToU},
				{site: enterG, n: 3, sp: 900}, {site: retG, n: 6, sp: 900},
				{site: retU, n: 7},
			},
			"g3=g6 f1/g2=g7 f1=f7",
		},
		"a callee that pops its argument": {
			[]step{{site: enterF, n: 1}, {site: jumpFToU}, {site: retU, n: 7, sp: 108}},
			"f1=f7",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, tailCalls())
			for _, s := range c.steps {
				r.probe.Guard, r.probe.Caller = s.to, cmp.Or(s.caller, callSite)
				r.fire(s.site, cmp.Or(s.sp, 100), s.n)
			}
			r.want(c.want)
		})
	}
}

func TestRoundsOfALoopAreOneCall(t *testing.T) {
	const loop = 6
	table := ownExits()
	table.Probes[0].HeadsLoop = true
	table.Probes = append(table.Probes, model.Probe{Event: "e", Role: model.RoleLoop, SP: "sp"})
	r := start(t, table)
	r.enter(f, 100, 1)
	r.fire(loop, 100, 0)
	r.enter(f, 50, 2) // from a signal handler, before the jump lands
	r.exit(f, 50, 6)
	r.enter(f, 100, 3)
	r.exit(f, 100, 7)
	r.enter(f, 100, 4)
	r.exit(f, 100, 8)
	r.want("f1/f2=f6 f1=f7 f4=f8")
}

func TestCallsThatAreMostlyTrapsAreInflated(t *testing.T) {
	for _, c := range []struct {
		strangers int
		lasts     time.Duration
		want      bool
	}{{0, 0, false}, {100, 0, true}, {100, time.Millisecond, true}, {100, time.Second, false}} {
		r := start(t, tailCalls())
		var traps uint32
		var inflated bool
		r.onCall = func(call *calls.Call) { traps, inflated = call.Traps, call.Inflated() }
		r.fire(enterF, 100, 1)
		for range c.strangers {
			r.fire(retU, 50, 0)
		}
		r.now += uint64(c.lasts)
		r.fire(jumpFToU, 100, 0)
		r.fire(retU, 100, 7)
		if int(traps) != c.strangers+1 {
			t.Errorf("%+v: counted %d traps", c, traps)
		}
		if inflated != c.want {
			t.Errorf("%+v: inflated is %v", c, inflated)
		}
	}
}
