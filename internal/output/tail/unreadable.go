package tail

import (
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/binary/arch"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/tracefs"
)

// The kernel's text gives no sign of a number that could not be read: it is 0. Behind a pointer that could not be
// read, any value is what an earlier hit left in the buffer. This file works out from the rest of a line, and from
// the probe's definition, which values are real.

// unverified is the status of a value behind a pointer in memory that the probe does not record.
const unverified = "possibly unreadable"

// overlong is the status of a string that may be only the start of one that the kernel could not measure.
const overlong = "possibly truncated"

// pageSize is the least that any machine has. Memory is readable a page at a time, and the first page never is.
const pageSize = 4096

// read is how the kernel comes by one argument.
type read struct {
	loads []load
	// size is the number of bytes read by the last load. It is 0 for a string, whose own fault the kernel reports.
	size uint64
	// bytes says that it is an array of them.
	bytes bool
}

// load is one access to memory.
type load struct {
	displacement int64
	// pointer is the index of the argument that records the address, or -1.
	pointer int
	// safe says that it reads the stack or the probed file, and so cannot fault.
	safe bool
}

// readsOf describes a probe's arguments. The machine is nil if it is not known.
func readsOf(args []tracefs.Arg, machine *arch.Arch) []read {
	reads := make([]read, len(args))
	for i, arg := range args {
		from := fetch.Parse(arg.Fetch)
		if strings.HasPrefix(from.Base, "@") { // itself a load: at an address, or with + in the probed file
			reads[i].loads = []load{{pointer: -1, safe: strings.HasPrefix(from.Base, "@+")}}
		}
		if slot, err := strconv.ParseInt(strings.TrimPrefix(from.Base, "$stack"), 10, 32); err == nil { // a load too
			const widestSlot = 8
			reads[i].loads = []load{{pointer: -1, safe: fetch.WithinStack(slot * widestSlot)}}
		}
		for level, displacement := range from.Loads {
			l := load{displacement: displacement, pointer: indexOfPointer(args, from.Pointer(level))}
			l.safe = level == 0 && isSafeBase(from.Base, l, machine)
			reads[i].loads = append(reads[i].loads, l)
		}
		reads[i].size, reads[i].bytes = sizeOf(arg.Type), strings.HasPrefix(arg.Type, "x8[")
	}
	return reads
}

// isSafeBase takes a frame pointer for one unless it is recorded, as it is when it holds a value of the program's.
func isSafeBase(base string, l load, machine *arch.Arch) bool {
	if base == "$stack" || base == "%sp" || machine != nil && base == machine.SP {
		return fetch.WithinStack(l.displacement)
	}
	recorded := l.pointer >= 0
	return machine != nil && (base == machine.IP || base == machine.FramePointer && !recorded)
}

func indexOfPointer(args []tracefs.Arg, pointer fetch.Expr) int {
	for _, whole := range []string{"x64", "", "u64", "x32"} {
		i := slices.IndexFunc(args, func(arg tracefs.Arg) bool {
			return arg.Type == whole && fetch.Parse(arg.Fetch).String() == pointer.String()
		})
		if i >= 0 {
			return i
		}
	}
	return -1
}

// sizeOf returns the bytes of a type such as s32, x8[16] or b4@2/32.
func sizeOf(typ string) uint64 {
	if strings.Contains(typ, "string") {
		return 0
	}
	element, length, _ := strings.Cut(strings.TrimSuffix(typ, "]"), "[")
	if _, container, isBitField := strings.Cut(element, "/"); isBitField {
		element = container
	}
	bits, err := strconv.ParseUint(strings.TrimLeft(element, "usx"), 10, 8)
	if err != nil {
		bits = 64
	}
	count, err := strconv.ParseUint(length, 10, 8)
	if err != nil {
		count = 1
	}
	return bits / 8 * count
}

// hit is the arguments of one line, with how each was read.
type hit struct {
	reads []read
	args  []events.Arg
}

// statuses returns, for each argument, why it is not to be believed, or "". It returns nil if all are.
func statuses(reads []read, args []events.Arg) []string {
	if len(args) > len(reads) { // a traced string has imitated more
		args = args[:len(reads)]
	}
	h := hit{reads, args}
	var all []string
	for i := range args {
		if status := h.status(i); status != "" {
			if all == nil {
				all = make([]string, len(args))
			}
			all[i] = status
		}
	}
	return all
}

func (h hit) status(i int) string {
	r := h.reads[i]
	if len(r.loads) == 0 || faulted(h.args[i]) {
		return ""
	}
	if status := h.pathStatus(i); status != "" {
		return status
	}
	if r.size == 0 && h.mayBeOverlong(i) {
		return overlong
	}
	last := r.loads[len(r.loads)-1]
	if r.size == 0 || last.safe || !isZero(h.args[i]) {
		return ""
	}
	address, known := h.address(last)
	if known && h.wasRead(address) && h.wasRead(address+r.size-1) {
		return ""
	}
	return value.ZeroOrFault
}

// mayBeOverlong reports a string after which every other has failed. The kernel makes no room for a string of
// 4096 bytes or more. It then fills the room of the strings after it with that one's start, and they fail.
func (h hit) mayBeOverlong(i int) bool {
	tookRoom := false
	for later := i + 1; later < len(h.args); later++ {
		if h.reads[later].size != 0 {
			continue
		}
		if !faulted(h.args[later]) {
			return false
		}
		tookRoom = tookRoom || h.pathStatus(later) != value.NullPointer // a null string had none
	}
	return tookRoom
}

// pathStatus says why the kernel may not have come as far as the argument's own memory.
func (h hit) pathStatus(i int) string {
	loads := h.reads[i].loads
	for level, l := range loads {
		address, known := h.address(l)
		switch {
		case known && address < pageSize && h.status(l.pointer) == "":
			return value.NullPointer
		case known && address < pageSize: // the pointer is null, or could not be read
			return value.Fault
		case !known && level > 0 && !loads[level-1].safe:
			return unverified
		}
	}
	return ""
}

// address returns where a load read, if its pointer is in the line.
func (h hit) address(l load) (address uint64, known bool) {
	if l.pointer < 0 || l.pointer >= len(h.args) {
		return 0, false
	}
	pointer, err := strconv.ParseUint(h.args[l.pointer].Value, 0, 64)
	return pointer + uint64(l.displacement), err == nil
}

// wasRead reports whether some argument shows that the page of an address could be read.
func (h hit) wasRead(address uint64) bool {
	for i, arg := range h.args {
		loads := h.reads[i].loads
		if len(loads) == 0 || faulted(arg) || isZero(arg) {
			continue
		}
		start, known := h.address(loads[len(loads)-1])
		if known && start/pageSize == address/pageSize && h.pathStatus(i) == "" {
			return true
		}
	}
	return false
}

// isZero reports whether a number, or every element of an array, is 0.
func isZero(arg events.Arg) bool { return !arg.Quoted && strings.Trim(arg.Value, "0x{,}") == "" }
