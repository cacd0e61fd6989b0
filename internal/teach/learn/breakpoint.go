package learn

import (
	"fmt"
	"os"

	"github.com/uprobe/uprobe/internal/run/sample"
)

func breakpointLesson(l *lab) []step {
	waiting := l.newBackground("wait")
	start := command{typed: "sleep inf | " + waiting.typed() + " &", run: waiting.start}

	address, length := l.sites[sample.Greet].Address, l.sites[sample.Greet].Func.Size
	peek := command{
		typed: fmt.Sprintf("dd if=/proc/$!/mem bs=1 skip=$((%s)) count=%d status=none | od -An -tx1", address, length),
		run: func() (string, error) {
			memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", waiting.cmd.Process.Pid))
			if err != nil {
				return "", err
			}
			defer memory.Close()
			code := make([]byte, length)
			_, err = memory.ReadAt(code, int64(address))
			return fmt.Sprintf(" % x", code), err
		},
	}
	breakpoint := "Its first byte is now cc, the int3 instruction."
	if l.arch.FixedWidth {
		breakpoint = "Its first four bytes are now a brk instruction."
	}
	return []step{{
		[]command{start, peek},
		"These are the bytes of greet in a running process. So far they are the file's own page, shared with the page cache.",
	}, {
		[]command{l.createInstance(), l.define(l.probe("greet", sample.Greet)), l.enable("greet", true), peek},
		breakpoint + " The kernel gave the process a private copy of the page, so the file is unchanged. " +
			"On reaching the breakpoint a thread traps, the event is recorded, and the kernel must somehow run the instruction that it replaced.",
	}, {
		[]command{l.enable("greet", false), peek, l.sample("time", "2000")},
		"Disabling put the original back, and an unprobed call costs next to nothing. The two functions do the same work, but start with different instructions.",
	}, {
		[]command{l.define(l.probe("stepped", sample.Stepped)), l.enable("", true), l.sample("time", "2000")},
		"The kernel can emulate the first instruction of greet, as it can any relative jump or call, so that hit takes one trap. " +
			"The other it must copy aside and single-step, which takes a second trap. The verbs trace, count and latency move each probe to an emulated instruction where that is equivalent.",
	}}
}

func breakpointExercise(*lab) exercise {
	return exercise{
		task:     "Ask uprobe where it puts its two probes. Does that of stepped move? Only on arm64 can the kernel emulate its ret.",
		commands: []string{"uprobe count ./sample greet stepped --explain -- ./sample sample time 200 2>&1 | grep -e '^# site' -e ' ns a call' -e '^ *200 '"},
	}
}
