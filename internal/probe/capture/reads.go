package capture

import (
	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/probe/fetch"
)

// Messages are written in place in the ring. A program can be preempted, so a buffer for each CPU would not be safe.

// capture writes one message with the reads of fixed size, and one for each buffer that is not empty.
func (w *writer) capture(c *capture) {
	var fixed []int
	size := 0
	for i, read := range c.reads {
		switch {
		case read.Kind == fetch.Buffer:
			w.buffer(c, i)
		case read.IsCaptured():
			fixed = append(fixed, i)
			size += partHeaderSize + room(read)
		}
	}
	if fixed == nil {
		return
	}
	full := w.label("full")
	w.reserve(size, full)
	at := messageHeaderSize
	for _, i := range fixed {
		w.comment("read %s", c.reads[i].From)
		w.startPart(at, c, i, room(c.reads[i]))
		w.fixed(at, c.reads[i])
		at += partHeaderSize + room(c.reads[i])
	}
	w.submit()
	w.add(asm.Label(full))
}

func room(read fetch.Read) int { return max(read.Size, wordSize) }

// reserve starts a message whose parts take size bytes.
func (w *writer) reserve(size int, full string) {
	reserved := w.label("reserved")
	w.add(asm.MovMap(asm.R1, w.Ring), asm.Mov(asm.R2, messageHeaderSize+size), asm.Mov(asm.R3, 0),
		asm.Call(asm.RingbufReserve), asm.If(asm.R0, asm.Ne, 0, reserved))
	w.add(asm.Store(asm.U64, asm.FP, slotLoaded, 0), asm.MovMap(asm.R1, w.Dropped))
	w.pointTo(asm.R2, asm.FP, slotLoaded)
	w.add(asm.Call(asm.MapLookupElem), asm.If(asm.R0, asm.Eq, 0, full),
		asm.Mov(asm.R1, 1), asm.AtomicAdd(asm.U64, asm.R0, 0, asm.R1), asm.Goto(full))
	w.add(asm.Label(reserved), asm.Mov(message, asm.R0),
		asm.Load(asm.U64, asm.R1, asm.FP, slotTime), asm.Store(asm.U64, message, messageTime, asm.R1),
		asm.Load(asm.U64, asm.R1, asm.FP, slotThread), asm.Store(asm.U64, message, messageThread, asm.R1))
}

// submit ends the message. The reader comes by itself, so the traced program pays for waking it only if the ring fills up.
func (w *writer) submit() {
	quiet := w.label("quiet")
	w.add(asm.MovMap(asm.R1, w.Ring), asm.Mov(asm.R2, unix.BPF_RB_AVAIL_DATA), asm.Call(asm.RingbufQuery),
		asm.Mov(asm.R2, unix.BPF_RB_NO_WAKEUP), asm.If(asm.R0, asm.Lt, w.WakeBytes, quiet),
		asm.Mov(asm.R2, unix.BPF_RB_FORCE_WAKEUP), asm.Label(quiet),
		asm.Mov(asm.R1, message), asm.Call(asm.RingbufSubmit))
}

func (w *writer) startPart(at int, c *capture, read, room int) {
	w.add(asm.Store(asm.U16, message, at+partCapture, c.id), asm.Store(asm.U16, message, at+partRead, read),
		asm.Store(asm.U16, message, at+partRoom, room))
}

// fill reads as many bytes as R2 says from the address in word into a part.
func (w *writer) fill(at int, filled string) {
	w.add(asm.Store(asm.U16, message, at+partCount, asm.R2), asm.Mov(asm.R3, word))
	w.pointTo(asm.R1, message, at+partHeaderSize)
	w.add(asm.Call(asm.ProbeReadUser), asm.If(asm.R0, asm.Eq, 0, filled))
}

// fillOrStop is fill with a second try, up to the end of the first page: a short string may be the last thing mapped.
func (w *writer) fillOrStop(at, room int, filled, failed string) {
	w.fill(at, filled)
	w.add(asm.Mov(asm.R1, word), asm.ALU(asm.R1, asm.And, model.PageSize-1),
		asm.Mov(asm.R2, model.PageSize), asm.ALU(asm.R2, asm.Sub, asm.R1), asm.If(asm.R2, asm.Ge, room, failed),
		asm.Load(asm.U16, asm.R1, message, at+partCount), asm.If(asm.R2, asm.Ge, asm.R1, failed))
	w.fill(at, filled)
	w.add(asm.Label(failed), asm.Store(asm.U16, message, at+partCount, 0), asm.Label(filled))
}

// fixed fills the part of a word or a block.
func (w *writer) fixed(at int, read fetch.Read) {
	filled, failed := w.label("filled"), w.label("failed")
	if len(read.From.Loads) > 0 {
		w.lastAddress(read.From, failed)
		w.add(asm.Mov(asm.R2, room(read)))
		w.fillOrStop(at, room(read), filled, failed)
		return
	}
	w.add(asm.Store(asm.U16, message, at+partCount, 0))
	w.base(read.From, failed)
	w.add(asm.Store(asm.U64, message, at+partHeaderSize, word), asm.Store(asm.U16, message, at+partCount, wordSize),
		asm.Label(failed))
}

// bufferRooms are the sizes of message that a buffer can get, as the verifier allows only constant ones.
var bufferRooms = [...]int{256, 2048, fetch.MaxBuffer}

// buffer writes the message of a read whose length is known only now.
func (w *writer) buffer(c *capture, index int) {
	read, end := c.reads[index], w.label("end")
	extent, fits := read.Extent, w.label("fits")
	w.comment("read up to %d bytes at %s", read.Size, extent.Address)
	w.length(extent.Length, end)
	w.add(asm.If(word, asm.Le, extent.Skip, end), asm.ALU(word, asm.Sub, extent.Skip),
		asm.If(word, asm.Le, read.Size, fits), asm.Mov(word, read.Size), asm.Label(fits),
		asm.Store(asm.U64, asm.FP, slotLength, word))
	w.address(extent.Address, end)
	w.increase(word, extent.Offset+int64(extent.Skip))
	for _, room := range bufferRooms {
		larger, filled, failed := w.label("larger"), w.label("filled"), w.label("failed")
		w.add(asm.Load(asm.U64, asm.R2, asm.FP, slotLength), asm.If(asm.R2, asm.Gt, room, larger))
		w.reserve(partHeaderSize+room, end)
		w.startPart(messageHeaderSize, c, index, room)
		// Older verifiers forget the bound of a number on the stack.
		w.add(asm.Load(asm.U64, asm.R2, asm.FP, slotLength), asm.If(asm.R2, asm.Gt, room, failed))
		w.fillOrStop(messageHeaderSize, room, filled, failed)
		w.submit()
		w.add(asm.Goto(end), asm.Label(larger))
		if room >= read.Size {
			break
		}
	}
	w.add(asm.Label(end))
}
