package learn

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/probe/fetch"
	"github.com/uprobe/uprobe/internal/run/sample"
	"github.com/uprobe/uprobe/tracefs"
)

// The lesson's stacks are of 64-bit words, and it copies enough of them to reach the sample's Main.
const wordSize, copiedWords = 8, 16

var hexNumber = regexp.MustCompile(`0x[0-9a-f]+`)

func stackLesson(l *lab) []step {
	record := func(name string, explain func(numbers []uint64) string, args ...tracefs.Arg) []command {
		return []command{
			l.define(l.probe(name, sample.Greet, args...)), l.enable(name, true), l.sample("nest"), l.enable(name, false), l.explainLastEvent(explain),
		}
	}
	caller := tracefs.Arg{Name: "ret", Fetch: l.arch.ReturnAddress.String()}
	words := tracefs.Arg{Name: "stack", Fetch: "+0(" + l.arch.SP + ")", Type: fmt.Sprintf("x64[%d]", copiedWords)}
	frame := fetch.Expr{Base: l.arch.FramePointer}
	var chain []tracefs.Arg
	for i := range 3 {
		chain = append(chain, tracefs.Arg{Name: fmt.Sprint("up", i+1), Fetch: frame.Load(wordSize).String()})
		frame = frame.Load(0)
	}
	// The unwinder can open a file that is only in memory just while some process maps it.
	repeating, variables := l.newBackground("repeat"), map[string]string{}
	start := command{typed: "sleep inf | " + repeating.typed() + " & PID=$!", run: func() (string, error) {
		line, err := repeating.start()
		if err == nil {
			variables["PID"] = strconv.Itoa(repeating.cmd.Process.Pid)
		}
		return line, err
	}}
	where := "on top of the stack"
	if l.hasLinkRegister() {
		where = "in the link register"
	}
	return []step{{
		append([]command{l.createInstance()}, record("caller", l.nameAddresses, caller)...),
		"Here Main calls outer, which calls inner, then callGreet, then greet. A stack holds no names, only the addresses at which calls will return, among other data. " +
			"At a function's first instruction the newest is " + where + ", and the symbol table says which function holds it. Unwinding is finding the others.",
	}, {
		record("chain", l.nameAddresses, chain...),
		"Code that is built with frame pointers keeps a linked list: " + l.arch.FramePointer + " points at the caller's saved copy of it, and the next word is a return address. The option userstacktrace follows this list. " +
			"But callGreet is missing, with no sign of it, because greet has not added itself to the list. Most optimized C is built without frame pointers, so its chains skip functions or end in nonsense.",
	}, {
		record("words", l.unwindByTable, caller, words),
		"This way needs no list. The compiler leaves a table that says, for each instruction, how much stack its function is using there. That leads to a return address, which is looked up in turn. " +
			"Go has its own table; C, C++ and Rust have .eh_frame, which survives stripping because exceptions need it. The kernel reads neither, so the stack must be copied out at each hit.",
	}, {
		[]command{start, l.uprobe(variables, "trace", l.program.Path(), sample.Greet, "--stack", "--no-args", "-n", "1", "-p", "$PID")},
		"That is what --stack does. A fetch argument holds at most 64 words, so perf copies the stack and the registers instead. " +
			"The copy makes a hit dearer, and a stack that is deeper than the copy is marked as cut short.",
	}}
}

func (l *lab) hasLinkRegister() bool {
	return len(l.arch.ReturnAddress.Loads) == 0 && l.arch.EntryCFA == 0
}

// explainLastEvent shows the newest event, and what explain makes of the numbers in it. The first is the probed address.
func (l *lab) explainLastEvent(explain func(numbers []uint64) string) command {
	newest := l.read("trace", " | tail -n 1  # annotated", last(1))
	return command{typed: newest.typed, run: func() (string, error) {
		line, err := newest.run()
		var numbers []uint64
		for _, digits := range hexNumber.FindAllString(line, -1) {
			n, _ := strconv.ParseUint(digits, 0, 64) // the kernel prints at most 64 bits
			numbers = append(numbers, n)
		}
		if len(numbers) < 2 {
			return "", errors.Join(errors.New("the probe recorded nothing"), err)
		}
		return line + "\n\n" + explain(numbers), nil
	}}
}

func (l *lab) frameAt(address uint64) (frame elfsym.GoFrame, name string) {
	frame, found := l.sites[sample.Greet].File.GoFrameAt(elfsym.Address(address))
	if !found {
		return frame, "no known function"
	}
	return frame, strings.TrimPrefix(path.Base(frame.Function), "sample.")
}

func (l *lab) nameAddresses(addresses []uint64) string {
	var s strings.Builder
	for _, address := range addresses {
		_, name := l.frameAt(address)
		fmt.Fprintf(&s, "%#x is in %s\n", address, name)
	}
	return s.String()
}

// unwindByTable takes the probed address, its return address and the words of the stack.
func (l *lab) unwindByTable(numbers []uint64) string {
	const frames = 4
	address, firstReturn, stack := numbers[0], numbers[1], numbers[2:]
	var s strings.Builder
	bottom := 0 // the word at which the frame starts
	for range frames {
		frame, name := l.frameAt(address)
		fmt.Fprintf(&s, "%#x is in %-10s using %2d bytes, so ", address, name+",", frame.Size)
		top := bottom + frame.Size/wordSize
		slot, next := top, top+1 // a call pushes the return address before the frame is made
		if l.hasLinkRegister() {
			slot, next = bottom, top // a function that makes calls saves it at the bottom of its frame
		}
		switch {
		case l.hasLinkRegister() && frame.Size == 0:
			address = firstReturn
			s.WriteString("it returns to ret\n")
		case slot < len(stack):
			address = stack[slot]
			fmt.Fprintf(&s, "it returns to stack[%d]\n", slot)
		default:
			return s.String() + "its return address was not copied\n"
		}
		bottom = next
	}
	return s.String() + l.nameAddresses([]uint64{address})
}

func stackExercise(*lab) exercise {
	return exercise{
		task:     "Print the stack as a flame graph takes it. Then draw one, with --format html -o flame.html, for a program of your own.",
		commands: []string{"uprobe count ./sample greet --format folded -- ./sample sample nest"},
	}
}
