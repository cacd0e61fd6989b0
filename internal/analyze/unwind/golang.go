package unwind

import "github.com/uprobe/uprobe/elfsym"

// goRule follows the runtime's own unwinder, in runtime/traceback.go.
func (m *module) goRule(at point) rule {
	frame, ok := m.file.GoFrameAt(elfsym.Address(at.inside()))
	switch {
	case !ok || !fitsInt32(int64(frame.Size)):
		return stopRule(NoTable)
	case frame.Function == "runtime.sigtramp":
		// The runtime's tracebacks end here, but the interrupted code lies beyond.
	case frame.Function == "runtime.goexit":
		return rule{method: stop, status: Whole, origin: planted}
	case frame.Outermost:
		return stopRule(Whole)
	case frame.SwitchesStacks && at.address != uint64(frame.Entry):
		// Such are systemstack, morestack and the two directions of cgo.
		return stopRule(OtherStack)
	}

	// Go preserves no registers across a call.
	machine := m.machine
	r := rule{method: byOffsets, base: machine.sp, offset: int32(frame.Size) + int32(machine.pushed), link: machine.link}
	switch {
	case !machine.hasLinkRegister():
		r.saved = []savedRegister{{machine.link, -int32(machine.pushed)}}
	case frame.Size == 0:
		r.kept = setOf(machine.link)
	default:
		r.saved = []savedRegister{{machine.link, -r.offset}}
	}
	if isInjected(frame.Function) {
		return m.injectedRule(r)
	}
	return r
}

// isInjected recognises the functions that the runtime's signal handler makes the interrupted code seem to call.
func isInjected(function string) bool {
	switch function {
	case "runtime.asyncPreempt", "runtime.sigpanic", "runtime.sigpanic0", "runtime.debugCallV2":
		return true
	}
	return false
}

// injectedRule amends the rule of such a function.
func (m *module) injectedRule(r rule) rule {
	machine := m.machine
	r.interrupts = true
	if !machine.hasLinkRegister() {
		return r
	}
	if len(r.saved) == 0 {
		return stopRule(RegisterLost) // both return addresses would need the link register
	}
	// The handler pushed the link register to make room for the PC (pushCall in runtime/signal_arm64.go).
	const pushed = 16
	r.offset += pushed
	r.link = machine.pc
	r.saved = []savedRegister{{machine.pc, -r.offset}, {machine.link, -pushed}}
	return r
}
