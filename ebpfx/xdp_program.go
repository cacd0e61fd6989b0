package ebpfx

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/linux/bpfsys"
	"github.com/uprobe/uprobe/tracefs"
)

// The value in every XDP map: four 64-bit counters.
const (
	xdpBatches = 8 * iota
	xdpPackets
	xdpDrops
	xdpFlagged
	xdpValueSize
)

// xdpInput is a 32-bit number that a tracepoint provides, as a raw argument and as a field of its record.
type xdpInput struct {
	argument int
	field    string
}

func (in xdpInput) used() bool { return in.field != "" }

// xdpProbe says how one event is counted.
type xdpProbe struct {
	event XDPEvent
	// tracepoints starts with the one that current kernels fire.
	tracepoints []string
	// key chooses among slots counters, and is clamped to the last. With sparse, it is a hash's key instead.
	key    xdpInput
	slots  int
	sparse bool
	// packets and drops are summed. Hits at which flag is not 0 are counted.
	packets, drops, flag xdpInput
	ifindex              string
	// arguments is set where older kernels have more of them, in another order.
	arguments int
}

// xdpProbes follows include/trace/events/xdp.h.
func xdpProbes(cpus int) []xdpProbe {
	const distinctErrnos = 256
	return []xdpProbe{
		{event: XDPRedirect, tracepoints: []string{"xdp_redirect", "xdp_redirect_map"}, ifindex: "ifindex"},
		{
			event: XDPRedirectError, tracepoints: []string{"xdp_redirect_err", "xdp_redirect_map_err"}, ifindex: "ifindex",
			key: xdpInput{3, "err"}, slots: distinctErrnos, sparse: true,
		},
		{
			event: XDPException, tracepoints: []string{"xdp_exception"},
			ifindex: "ifindex", key: xdpInput{2, "act"}, slots: xdpUnknown + 1,
		},
		{
			event: XDPCPUMapEnqueue, tracepoints: []string{"xdp_cpumap_enqueue"}, key: xdpInput{3, "to_cpu"}, slots: cpus,
			packets: xdpInput{1, "processed"}, drops: xdpInput{2, "drops"}, flag: xdpInput{1, "processed"},
		},
		{
			event: XDPCPUMapKthread, tracepoints: []string{"xdp_cpumap_kthread"},
			packets: xdpInput{1, "processed"}, drops: xdpInput{2, "drops"}, flag: xdpInput{3, "sched"},
		},
		{
			event: XDPDevmapXmit, tracepoints: []string{"xdp_devmap_xmit"}, ifindex: "from_ifindex", arguments: 5,
			packets: xdpInput{2, "sent"}, drops: xdpInput{3, "drops"}, flag: xdpInput{4, "err"},
		},
		{
			event: XDPBulkTX, tracepoints: []string{"xdp_bulk_tx"}, ifindex: "ifindex",
			packets: xdpInput{1, "sent"}, drops: xdpInput{2, "drops"}, flag: xdpInput{3, "err"},
		},
	}
}

func (p xdpProbe) mapSpec() MapSpec {
	spec := MapSpec{
		Name: p.tracepoints[0], Type: PerCPUArray, KeySize: 4, ValueSize: xdpValueSize, MaxEntries: uint32(max(p.slots, 1)),
	}
	if p.sparse {
		spec.Type = PerCPUHash
	}
	return spec
}

// code counts a hit. The context is in R6, and read puts one of its inputs in R1.
func (p xdpProbe) code(counters *Map, read func(xdpInput) asm.Program) asm.Program {
	const key, zeros = -8, -8 - xdpValueSize
	code := asm.Program{asm.Mov(asm.R1, 0)}
	if p.key.used() {
		code = append(asm.Program{asm.Comment("the key is " + p.key.field)}, read(p.key)...)
		if !p.sparse {
			code = append(code, asm.If(asm.R1, asm.Lt, p.slots, "keyed"), asm.Mov(asm.R1, p.slots-1), asm.Label("keyed"))
		}
	}
	code = slices.Concat(code, asm.Program{asm.Store(asm.U32, asm.FP, key, asm.R1)}, lookup(counters, key))
	if p.sparse {
		code = append(code, asm.If(asm.R0, asm.Ne, 0, "count"), asm.Comment("a new key starts at zero"))
		for at := zeros; at < key; at += 8 {
			code = append(code, asm.Store(asm.U64, asm.FP, at, 0))
		}
		code = slices.Concat(code, withKey(counters, key), address(asm.R3, asm.FP, zeros),
			asm.Program{asm.Mov(asm.R4, updateAbsent), asm.Call(asm.MapUpdateElem)}, lookup(counters, key))
	}
	// The counters are this CPU's own and XDP does not interrupt itself, so plain additions are safe.
	addTo := func(counter int, amount asm.Instruction) asm.Program {
		return asm.Program{asm.Load(asm.U64, asm.R2, asm.R0, counter), amount, asm.Store(asm.U64, asm.R0, counter, asm.R2)}
	}
	one, input := asm.ALU(asm.R2, asm.Add, 1), asm.ALU(asm.R2, asm.Add, asm.R1)
	code = append(code, asm.If(asm.R0, asm.Eq, 0, "done"), asm.Label("count"), asm.Comment("count the hit"))
	code = append(code, addTo(xdpBatches, one)...)
	if p.packets.used() {
		code = slices.Concat(code,
			asm.Program{asm.Comment("add " + p.packets.field + " and " + p.drops.field)},
			read(p.packets), addTo(xdpPackets, input), read(p.drops), addTo(xdpDrops, input),
			asm.Program{asm.Comment("count it again if " + p.flag.field + " is not 0")},
			read(p.flag), asm.Program{asm.If(asm.R1, asm.Eq, 0, "done")}, addTo(xdpFlagged, one),
		)
	}
	return code
}

func (p xdpProbe) attachRaw(o *objects, counters *Map) {
	if o.err == nil && p.arguments != 0 && hasArgument(p.tracepoints[0], p.arguments) {
		fmt.Fprintf(&o.listing, "\n%s has an older layout here, so its record is read instead\n", p.tracepoints[0])
		p.attachOrdinary(o, counters, 0)
		return
	}
	// An int is widened with zeros, so the whole slot can be read in either byte order.
	read := func(in xdpInput) asm.Program {
		return asm.Program{asm.Load(asm.U64, asm.R1, asm.R6, argument(in.argument))}
	}
	program := o.load(p.tracepoints[0], RawTracepoint,
		slices.Concat(asm.Program{asm.Mov(asm.R6, asm.R1)}, p.code(counters, read), finish(0)))
	for _, tracepoint := range p.tracepoints {
		o.attachIfPresent(program, tracepoint)
	}
}

// hasArgument uses the kernel's refusal to attach a program that reads past the last argument.
func hasArgument(tracepoint string, n int) bool {
	var o objects
	o.attach(o.load("read_argument", RawTracepoint,
		asm.Program{asm.Load(asm.U64, asm.R0, asm.R1, argument(n)), asm.Exit()}), tracepoint)
	_ = o.close()
	return o.err == nil
}

// attachOrdinary counts through the events' records, for one interface or, with 0, for all.
func (p xdpProbe) attachOrdinary(o *objects, counters *Map, ifindex int) {
	for _, tracepoint := range p.tracepoints {
		if o.err != nil {
			return
		}
		format, err := xdpFormat(tracepoint)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			o.err = fmt.Errorf("cannot read the format of %s: %w", tracepoint, err)
			return
		}
		read := func(in xdpInput) asm.Program {
			field, found := format.Field(in.field)
			if !found || field.Size != 4 {
				o.err = fmt.Errorf("this kernel's %s has no 4-byte field %q", tracepoint, in.field)
			}
			return asm.Program{asm.Load(asm.U32, asm.R1, asm.R6, field.Offset)}
		}
		code := asm.Program{asm.Mov(asm.R6, asm.R1)}
		if ifindex != 0 {
			code = slices.Concat(code, asm.Program{asm.Comment("skip other interfaces")},
				read(xdpInput{field: p.ifindex}), asm.Program{asm.If(asm.R1, asm.Ne, ifindex, "done")})
		}
		// Returning 0 would hide the event from perf's other users.
		program := o.load(tracepoint, Tracepoint, slices.Concat(code, p.code(counters, read), finish(1)))
		if o.err != nil {
			return
		}
		fd, err := bpfsys.OpenTracepoint(uint64(format.ID), program.FD())
		if err != nil {
			o.err = failed("open a perf event for "+tracepoint, err, toTrace)
			return
		}
		o.addLink(&descriptor{fd}, tracepoint)
	}
}

func xdpFormat(tracepoint string) (*events.Format, error) {
	mount, err := tracefs.Find()
	if err != nil {
		return nil, err
	}
	file, err := os.Open(filepath.Join(mount.Dir(), "events/xdp", tracepoint, "format"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return events.ParseFormat(file)
}
