package self

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
)

func TestMain(m *testing.M) {
	Dispatch(map[Role]Main{Watchdog: func(args []string) int {
		fmt.Print(args, " on the main thread: ", syscall.Gettid() == os.Getpid())
		return 0
	}})
	os.Exit(m.Run())
}

func TestHelperRunsOnTheMainThread(t *testing.T) {
	out, err := Command(Watchdog, "a", "b").Output()
	if err != nil {
		t.Fatal(err)
	}
	if want := "[a b] on the main thread: true"; string(out) != want {
		t.Errorf("got %q, want %q", out, want)
	}
}

func TestProgramThatDoesNotDispatchIsNotStartedAgain(t *testing.T) {
	dispatched.Store(false)
	defer dispatched.Store(true)
	if CanStartHelpers() {
		t.Error("it claims that it can start helpers")
	}
	if err := Command(Watchdog).Run(); !errors.Is(err, ErrNoHelpers) {
		t.Errorf("got error %v, want %v", err, ErrNoHelpers)
	}
}
