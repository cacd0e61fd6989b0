package calls

// InCall reports whether a thread has a call open that passed the filter.
func (p *Pairer) InCall(rawTid int) bool { return p.threads[threadKey{task: int64(rawTid)}].inCall() }

// GoroutineInCall is [Pairer.InCall] for a goroutine.
func (p *Pairer) GoroutineInCall(pid int, goroutine uint64) bool {
	return p.threads[threadKey{int64(pid), goroutine}].inCall()
}

func (t *thread) inCall() bool { return t != nil && (t.innermost() != nil || t.parked > 0) }
