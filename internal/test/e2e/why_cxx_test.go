package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var causesInCXX = testkit.CXX("testdata/why/causes.cpp", "-O2", "-g", "-pthread")

// The program's customers, each of which is slow for one cause.
const (
	cxxLock = iota + 1
	cxxCondition
	cxxJoin
	cxxSleep
	cxxPipe
	cxxBusy
	cxxRival
)

// Each call is in a new thread, which may not have left its CPU before.
func TestLiveWhyNamesPlantedCausesInCXX(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "6.12")
	const serve, holdUp = "shop::Till::serve", "shop::Till::holdUp"
	program, file := causesInCXX.Copy(t), filepath.Join(t.TempDir(), "why.json")
	args := slices.Concat([]string{"why", program, serve}, whyFlags(file), []string{"--", program}, strings.Fields("1 2 3 4 5 6 7"))
	stdout := testkit.Uprobe(t, args...).OK(t).Stdout
	rows := whyRowsIn(t, file)
	for i := range rows {
		rows[i].Args.Cause = fmt.Sprint(rows[i].Args.Customer)
	}

	for customer, want := range map[int]struct{ reason, at, waker, wakerIn string }{
		cxxLock:      {"lock", "std::lock_guard", "clerk", holdUp},
		cxxCondition: {"condition", "std::condition_variable::wait", "clerk", holdUp},
		cxxJoin:      {"thread", "std::thread::join", "clerk", ""},
		cxxSleep:     {"sleep", "std::this_thread::sleep_for", "[interrupt]", ""},
		cxxPipe:      {"pipe", "read", "clerk", holdUp},
	} {
		call := callFor(t, rows, fmt.Sprint(customer))
		got := call.largest("blocked")
		least := planted
		if customer == cxxSleep { // its time starts on the way to the wait
			least -= call.Runnable + call.CPU
		}
		if got.Time < least || got.Reason != want.reason || len(got.Stack) != 2 ||
			!strings.Contains(got.Stack[0], want.at) || !strings.HasPrefix(got.Stack[1], serve) {
			t.Errorf("customer %d: %+v", customer, call)
		}
		isWaker := func(function string) bool { return strings.HasPrefix(function, want.wakerIn) }
		if testkit.InGuest() && (got.Waker.Comm != want.waker || want.wakerIn != "" && !slices.ContainsFunc(got.Waker.Stack, isWaker)) {
			t.Errorf("customer %d was woken by %+v", customer, got.Waker)
		}
	}

	for _, customer := range []int{cxxBusy, cxxRival} {
		var computed time.Duration
		_, line, _ := strings.Cut(stdout, fmt.Sprintf("clock %d ", customer))
		_, err := fmt.Sscan(line, &computed)
		bpfOK(t, err)
		call := callFor(t, rows, fmt.Sprint(customer))
		const fewSamples = 10 // a guest that its host starves takes few, which may fall anywhere
		got := call.largest("cpu")
		inCrunch := len(got.Stack) == 2 && strings.HasPrefix(got.Stack[0], "shop::crunch")
		if call.CPU+call.Runnable < computed*9/10 || !inCrunch && (got.Samples >= fewSamples || !testkit.InGuest()) {
			t.Errorf("customer %d computed for %v: %+v", customer, computed, call)
		}
		hadTheCPU := func(c whyCause) bool {
			return c.State == "runnable" && c.Time > planted/3 && (!testkit.InGuest() || c.Rival.Comm == "clerk")
		}
		if customer == cxxRival && !slices.ContainsFunc(call.Causes, hadTheCPU) {
			t.Errorf("the clerk is not blamed: %+v", call)
		}
	}
}
