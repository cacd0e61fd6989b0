package model

const (
	// A stack is written microseconds after its hit, unless the thread is preempted in between.
	stackPatienceNS = 50e6
	maxWaiting      = 4096
	maxStackDepth   = 256
	// userAddressMask drops the signature that arm64 can keep above a saved return address.
	userAddressMask = 1<<48 - 1
)

// stackQueue holds records until their stacks come, and those behind them to keep time order.
type stackQueue struct {
	ring        []waitingRecord
	head, count int
}

type waitingRecord struct {
	Record
	thread int
	stack  []uint64
	ready  bool
	// process, if set, waits here in place of a record.
	process *ProcessEvent
}

func (q *stackQueue) at(i int) *waitingRecord { return &q.ring[(q.head+i)%maxWaiting] }

func (d *Decoder) joinStack(record *Record) error {
	q, event := &d.waiting, d.layout.event(record.Data)
	if event == nil {
		d.stats.Unreadable++
		return nil
	}
	if q.ring == nil {
		q.ring = make([]waitingRecord, maxWaiting)
	}
	// Whatever a thread writes next ends the wait of its last hit.
	thread := d.layout.thread(record.Data)
	for i := q.count - 1; i >= 0; i-- {
		if last := q.at(i); last.thread == thread {
			if event == d.layout.stack && !last.ready {
				last.stack = d.appendAddresses(last.stack, record.Data)
			}
			last.ready = true
			break
		}
	}
	if err := d.Idle(record.Time); err != nil || event == d.layout.stack {
		return err
	}
	next := q.at(q.count)
	data := append(next.Data[:0], record.Data...)
	*next = waitingRecord{Record: *record, thread: thread, stack: next.stack[:0]}
	next.Data = data
	q.count++
	return nil
}

func (d *Decoder) appendAddresses(stack []uint64, data []byte) []uint64 {
	const ftraceDepth = 8 // the length that the format declares; a record from perf may hold more
	callers := d.layout.stack.fields["caller"]
	word := field{callers.offset, 8}
	if callers.size == 4*ftraceDepth {
		word.size = 4
	}
	for ; word.offset+word.size <= len(data) && len(stack) < maxStackDepth; word.offset += word.size {
		address := d.layout.read(data, word)
		if address == 0 || address == 1<<(8*word.size)-1 {
			break
		}
		stack = append(stack, address)
	}
	return stack
}

// Idle passes on the hits whose stacks should have come by now.
func (d *Decoder) Idle(now uint64) error {
	for q := &d.waiting; q.count > 0; {
		if first := q.at(0); !first.ready && q.count < maxWaiting && now < first.Time+stackPatienceNS {
			break
		}
		if err := d.releaseFirst(); err != nil {
			return err
		}
	}
	return nil
}

// Settled returns how far, up to now, every hit has been passed on.
func (d *Decoder) Settled(now uint64) uint64 {
	if d.waiting.count > 0 {
		return min(now, d.waiting.at(0).Time)
	}
	return now
}

// Flush passes on every hit that still waits for its stack.
func (d *Decoder) Flush() error {
	for d.waiting.count > 0 {
		if err := d.releaseFirst(); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) releaseFirst() error {
	q := &d.waiting
	first := q.at(0)
	q.head, q.count = (q.head+1)%maxWaiting, q.count-1
	if q.count == 0 {
		q.head = 0 // keeps to the few buffers that are in cache
	}
	if first.process != nil {
		return d.passProcess(*first.process)
	}
	return d.decode(&first.Record, first.stack)
}

// fetchedWalk stands in for the kernel's walk. A read that faults gives 0, and those after it are meaningless.
func (d *Decoder) fetchedWalk(at *siteLayout) []uint64 {
	if len(at.frames) == 0 {
		d.stats.Stackless++
		return nil
	}
	data, ip := d.hit.Slots.Data, at.event.ip
	if d.hit.Probe.KernelReturn {
		ip = at.event.returnIP
	}
	d.walk = append(d.walk[:0], d.layout.read(data, ip))
	for _, frame := range at.frames {
		address := d.layout.read(data, frame) & userAddressMask
		if address == 0 {
			break
		}
		d.walk = append(d.walk, address)
	}
	return d.walk
}

// nameStack turns the kernel's walk of frame pointers, which starts at the instruction pointer, into the hit's stack.
func (d *Decoder) nameStack(walk []uint64) {
	hit := &d.hit
	own := Frame{walk[0], d.table.Funcs[hit.Probe.Func].Name}
	switch {
	case hit.Probe.KernelReturn: // the thread is already back in the caller
		own.Address = 0
	case hit.Caller.Address == 0:
		if holder := d.frame(walk[0], walk[0]); holder.Name != "" && holder.Name != own.Name {
			hit.Stack = append(hit.Stack, own) // an inlined copy, or a line
			own = holder
		}
		walk = walk[1:]
	default:
		walk = walk[1:]
		// Until the function has pushed its frame, the walk skips its caller.
		if hit.Probe.StackShift == 0 && !hit.Probe.WalkHasCaller || len(walk) == 0 || walk[0] != hit.Caller.Address {
			hit.Stack = append(hit.Stack, own)
			own = hit.Caller
		}
	}
	hit.Stack = append(hit.Stack, own)
	for _, address := range walk {
		hit.Stack = append(hit.Stack, d.returnFrame(address))
	}
}
