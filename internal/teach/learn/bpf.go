package learn

import (
	"fmt"
	"sync"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/run/sample"
)

const execTracepoint = "sched_process_exec"

// bpfLab holds what the lesson has loaded so far.
type bpfLab struct {
	*lab
	counts  *ebpfx.Map
	program *ebpfx.Program
	detach  func() error
	// ids are the shell variables MAP and PROG.
	ids map[string]string
}

func bpfLesson(l *lab) []step {
	for _, feature := range ebpfx.Features() {
		if feature.Missing != "" && feature.Name != "XDP tracepoints" && feature.Name != "BPF ring buffers" && l.unfit == nil {
			l.unfit = fmt.Errorf("%s; %s", feature.Missing, feature.Fix)
		}
	}
	b := &bpfLab{lab: l, ids: map[string]string{}}
	run := l.sample(sample.Greet, "1")
	return []step{{
		[]command{{typed: "# bpf(BPF_MAP_CREATE): no shell command does this", run: b.createMap}, l.uprobe(b.ids, "bpf", "map", "show", "id", "$MAP")},
		"A map is memory that a BPF program shares with user space. This one has a single 8-byte counter for each CPU, so CPUs never contend for it.",
	}, {
		[]command{{typed: "# bpf(BPF_PROG_LOAD), with the program's instructions", run: b.load}},
		"The program puts the key 0 on its stack, asks helper 1 for a pointer to that key's value, and adds one to it. " +
			"Before accepting it, the kernel's verifier follows every path. It would refuse the program without the test for a null pointer.",
	}, {
		[]command{{typed: "# bpf(BPF_RAW_TRACEPOINT_OPEN, \"" + execTracepoint + "\")", run: b.attach}, l.uprobe(b.ids, "bpf", "prog", "show", "id", "$PROG")},
		"The program now runs each time any process starts a new executable. A raw tracepoint is named by a string and passes its arguments as they are, so this needs no tracefs and no BTF.",
	}, {
		[]command{run, run, run, {typed: "# close() the descriptor that attached the program", run: func() (string, error) { return "", b.detach() }}},
		"Each run added one, as did uprobe's own above, and anything else that started on this machine. The program is now detached, so looking at the count no longer changes it.",
	}, {
		[]command{l.uprobe(b.ids, "bpf", "map", "dump", "id", "$MAP"), l.uprobe(b.ids, "bpf", "map", "dump", "id", "$MAP", "--key", "u32", "--value", "u64", "--sum")},
		"The kernel knows only the sizes of keys and values, so the first dump is little-endian bytes. The second reads them as numbers, and adds up the CPUs. " +
			"Only file descriptors hold the map and the program, so they vanish when this lesson ends, however it ends.",
	}}
}

func (b *bpfLab) createMap() (_ string, err error) {
	b.counts, err = ebpfx.NewMap(ebpfx.MapSpec{Name: "execs", Type: ebpfx.PerCPUArray, KeySize: 4, ValueSize: 8, MaxEntries: 1})
	if err != nil {
		return "", err
	}
	b.cleanups = append(b.cleanups, b.counts.Close)
	info, err := b.counts.Info()
	return b.set("MAP", info.ID), err
}

func (b *bpfLab) load() (_ string, err error) {
	code := asm.Program{
		asm.Store(asm.U32, asm.FP, -4, 0),
		asm.MovMap(asm.R1, b.counts),
		asm.Mov(asm.R2, asm.FP),
		asm.ALU(asm.R2, asm.Add, -4),
		asm.Call(asm.MapLookupElem),
		asm.If(asm.R0, asm.Eq, 0, "done"),
		asm.Mov(asm.R1, 1),
		asm.AtomicAdd(asm.U64, asm.R0, 0, asm.R1),
		asm.Label("done"),
		asm.Mov(asm.R0, 0),
		asm.Exit(),
	}
	if b.program, err = ebpfx.Load(ebpfx.ProgramSpec{Name: "count_execs", Type: ebpfx.RawTracepoint, Code: code}); err != nil {
		return "", err
	}
	b.cleanups = append(b.cleanups, b.program.Close)
	info, err := b.program.Info()
	return code.String() + b.set("PROG", info.ID), err
}

func (b *bpfLab) attach() (string, error) {
	link, err := b.program.AttachRawTracepoint(execTracepoint)
	if err == nil {
		b.detach = sync.OnceValue(link.Close)
		b.cleanups = append(b.cleanups, b.detach)
	}
	return "", err
}

func (b *bpfLab) set(variable string, id uint32) (assignment string) {
	b.ids[variable] = fmt.Sprint(id)
	return variable + "=" + b.ids[variable]
}

func bpfExercise(*lab) exercise {
	return exercise{
		task:     "The verb count adds up with a BPF program too. Find the map lookup, the test for a null pointer and the atomic add in its listing.",
		commands: []string{"uprobe count ./sample greet --explain -- ./sample sample greet 3"},
	}
}
