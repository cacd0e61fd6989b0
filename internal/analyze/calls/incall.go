package calls

// InCall reports whether a thread has a call open that passed the filter.
func (p *Pairer) InCall(rawTid int) bool {
	t := p.threads[threadKey{task: int64(rawTid)}]
	return t != nil && (t.innermost() != nil || t.parked > 0)
}
