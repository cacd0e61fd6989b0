package e2e

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// lessonOutputs is what only the kernel can have put in each lesson.
var lessonOutputs = map[int][]string{
	1: {`\|   greet +\|`, `greet: \(0x[0-9a-f]+\)`},
	2: {`(?s)sample-\d+ .*greet: \(0x`, `greet +7\n`},
	3: {`\n   (cc|a0 00 20 d4) `, `stepped +\d{3,} ns a call`},
	4: {`n=2 s="hello"`, `n=1000 s="hello"`, `__data_loc char\[\] s`, `error: Invalid register name`},
	5: {`\) ret=4`, `return to 0x[0-9a-f]{6}\n`, `return to 0x[0-9a-f]{12}\n`, `unexpected return pc`},
	6: {`n = 2\n`, `68 65 6c 6c 6f 00 +"hello`, `overrun: 1\d{3}`, `\[LOST \d+ EVENTS\]`},
	7: {`name count_execs`, `value \(CPU 00\)`},
}

func checkLesson(t *testing.T, number int) {
	t.Helper()
	out := testkit.Uprobe(t, "learn", strconv.Itoa(number)).OK(t).Stdout
	for _, pattern := range lessonOutputs[number] {
		if !regexp.MustCompile(pattern).MatchString(out) {
			t.Errorf("lesson %d lacks %s:\n%s", number, pattern, out)
		}
	}
	if left := leftBy(t, out); len(left) > 0 || strings.Contains(out, "were not run") {
		t.Errorf("lesson %d left %v:\n%s", number, left, out)
	}
}

func TestLiveLessons(t *testing.T) {
	testkit.OnKernels(t, "5.10", "nobtf", "arm64")
	testkit.NeedTracing(t)
	for number := 1; number <= 6; number++ {
		checkLesson(t, number)
	}
}

func TestGuestBPFLesson(t *testing.T) {
	testkit.NeedGuest(t)
	checkLesson(t, 7)
}

func TestLessonsWithoutRoot(t *testing.T) {
	if titles := testkit.UprobeAsUser(t, "learn").OK(t).Stdout; strings.Count(titles, "\n") != len(lessonOutputs) {
		t.Error(titles)
	}
	for number := range lessonOutputs {
		out := testkit.UprobeAsUser(t, "learn", strconv.Itoa(number)).OK(t).Stdout
		wantText(t, out, "  $ $SAMPLE sample ", "were not run")
	}
	wantFailure(t, testkit.Uprobe(t, "learn", "8"), 2, "from 1 to 7")
}
